import { mkdirSync, mkdtempSync, readdirSync, readlinkSync, symlinkSync, unlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { MacOSSandboxParams } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { isWithin, realPath } from "../base/paths.ts";
import { type Access, decideAccess } from "./access.ts";
import { closesHome } from "./boundary/boundary.ts";
import { isSystem } from "./boundary/system.ts";
import { confinedEnvironment, workerEnvironment } from "./environment.ts";
import { ancestors, attempt, inspect, outermost } from "./inspect.ts";
import { type Link, proxyVariables } from "./network/link.ts";
import { probe, startAsGroup, startProcess } from "./processes.ts";
import { type Command, makeOwnFolders, type Sandbox } from "./sandbox.ts";

/** For the part of a command line that runs before the sandbox holds. */
const SYSTEM_PATH = "/usr/bin:/bin";
const DEVICES = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd", "/dev/dtracehelper"];
const PEOPLES_FILES = ["/Users", "/Volumes", "/private/tmp", "/private/var/folders"];

type Policy = Omit<MacOSSandboxParams, "binShell">;

/**
 * Gives what turns a policy into a command line. The library's `SandboxManager` has one policy for a whole process, and
 * each command here has its own. So this takes the stateless function beneath it, and the library's version is pinned.
 */
export async function loadSeatbelt(): Promise<(policy: Policy) => string> {
  const library = await import("@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js");
  return (policy) => `exec ${library.wrapCommandWithSandboxMacOS({ ...policy, binShell: "/bin/bash" })}`;
}

/** Rejects if Seatbelt does not work here, as inside another sandbox. */
export async function openSeatbelt(host: NodeJS.ProcessEnv): Promise<Sandbox> {
  const wrap = await loadSeatbelt();
  const trial = wrap({ ...workerPolicy([], host), command: ":" });
  const { code, failure } = await probe("/bin/sh", ["-c", trial], { PATH: SYSTEM_PATH });
  if (code !== 0) throw new Error(failure);

  return {
    status: { kind: "seatbelt" },

    async startCommand(command) {
      makeOwnFolders(command);
      const access = await decideAccess(command);
      const env = confinedEnvironment(host, command, linkHome(command, access));
      const line = wrap({ ...commandPolicy(command, access), setEnvVars: { PATH: env.PATH ?? SYSTEM_PATH } });
      const outside = {
        ...env,
        ...proxyVariables(command.link, env),
        PATH: SYSTEM_PATH,
        TMP: command.boundary.own.scratch,
      };
      return { ...(await startAsGroup(["/bin/sh", "-c", line], command, outside, host)), access };
    },

    startWorker(script, readable) {
      const node = realPath(process.execPath);
      const visible = [node, join(dirname(dirname(node)), "lib"), script, ...readable];
      const line = wrap({ ...workerPolicy(visible, host), command: 'exec "$WORKER_NODE" "$WORKER_SCRIPT"' });
      const env = {
        ...workerEnvironment(host, "/var/empty"),
        PATH: SYSTEM_PATH,
        WORKER_NODE: node,
        WORKER_SCRIPT: script,
      };
      return startProcess("/bin/sh", ["-c", line], { cwd: "/", env });
    },
  };
}

/** Seatbelt cannot show one folder in place of another, so `HOME` names the private one, and links there lead to what is lent. */
export function linkHome(
  { boundary, channels, keepsHome }: Command,
  { readable, writable, substitutes }: Access,
): string {
  const { own, userHome } = boundary;
  const home = channels && !keepsHome ? mkdtempSync(join(own.cache, "home-")) : own.home;
  const sources = new Map([
    ...[...readable, ...writable].filter((path) => !isWithin(own.root, path)).map((path) => [path, path] as const),
    ...substitutes.map(({ path, source }) => [path, source] as const),
  ]);

  for (const path of outermost([...sources.keys()].filter((path) => path !== userHome && isWithin(userHome, path)))) {
    const link = join(home, path.slice(userHome.length));
    const source = sources.get(path) ?? path;
    if (attempt(() => readlinkSync(link)) === source) continue;

    // No link that a command left is followed. What else it has put in the place stays.
    const inTheWay = [...ancestors(link), link].find((step) => isWithin(home, step) && inspect(step)?.isSymbolicLink());
    if (inTheWay) unlinkSync(inTheWay);
    attempt(() => {
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(source, link);
    });
  }
  return home;
}

/** Paths go in as literals, since a folder's name may look like a pattern. */
export function commandPolicy({ boundary, link, script }: Command, access: Access): Policy {
  const { guarded, denied, substitutes } = access;
  const { own, hidden, userHome } = boundary;
  const caches = substitutes.filter(({ kind }) => kind === "cache").map(({ source }) => source);
  const writable = [...access.writable, own.home, ...caches];
  const secrets = hidden.filter((path) => writable.some((folder) => isWithin(folder, path)));

  const closed = [
    ...(closesHome(boundary) ? [userHome] : []),
    ...closedFolders([...boundary.folders, ...boundary.lent]),
    ...hidden,
    ...denied,
  ];
  const opened = [...writable, ...access.readable, ...substitutes.map(({ source }) => source)].filter(
    (path) => closed.some((place) => isWithin(place, path)) && !denied.some((place) => isWithin(place, path)),
  );

  return {
    // The library points TMPDIR at a folder of its own.
    command: `export TMPDIR="$TMP"; ${script}`,
    ...networkPolicy(link),
    allowGitConfig: true,
    readConfig: {
      denyOnly: [],
      literalDenyOnly: closed,
      literalAllowWithinDeny: opened,
    },
    writeConfig: {
      allowOnly: DEVICES,
      literalAllowOnly: writable,
      denyWithinAllow: [],
      literalDenyWithinAllow: [...guarded, ...secrets, ...denied],
    },
  };
}

/** All at the top that is neither the system's nor lent. In `/private` lie `/etc`, `/var` and `/tmp`. */
function closedFolders(lent: string[]): string[] {
  return ["/", "/private"]
    .flatMap((folder) => attempt(() => readdirSync(folder).map((name) => join(folder, name))) ?? [])
    .filter((path) => path !== "/private" && !isSystem(path) && !inspect(path)?.isSymbolicLink())
    .filter((path) => !lent.some((folder) => isWithin(folder, path)));
}

/** macOS has one `localhost` for all. A process gets its proxy's port and the named ones, and may listen only with all. */
function networkPolicy(link?: Link): Pick<Policy, "needsNetworkRestriction" | "allowLocalBinding" | "allowLocalPorts"> {
  const ports = link?.localPorts ?? [];
  return {
    needsNetworkRestriction: true,
    allowLocalBinding: ports === "all",
    allowLocalPorts: link && ports !== "all" ? [Number(link.proxy.port), ...ports] : [],
  };
}

function workerPolicy(visible: string[], { HOME, BELAY_HOME }: NodeJS.ProcessEnv): Omit<Policy, "command"> {
  const homes = [HOME, BELAY_HOME].flatMap((path) => (path ? [realPath(resolve(path))] : []));
  const closed = [...homes, ...closedFolders([]).filter((path) => !isWithin(path, realPath(process.execPath)))];
  return {
    ...networkPolicy(),
    readConfig: { denyOnly: PEOPLES_FILES, literalDenyOnly: closed, literalAllowWithinDeny: visible },
    writeConfig: { allowOnly: DEVICES, denyWithinAllow: [] },
  };
}
