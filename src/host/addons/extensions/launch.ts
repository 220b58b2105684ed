import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Rule } from "../../../protocol/config.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Decision } from "../../../protocol/permission.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import { verifyExtensionsProgram } from "../../base/manifest.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import type { RunHosts } from "../../broker/hosts.ts";
import { decideByRules, namedServices } from "../../broker/policy/hosts.ts";
import type { Mask } from "../../sandbox/access.ts";
import { type Boundary, drawBoundary, hiddenPaths } from "../../sandbox/boundary/boundary.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { watchMounts, watchNewSockets } from "../../sandbox/lost-mounts.ts";
import type { HostGate } from "../../sandbox/network/route.ts";
import { watchServer } from "../../sandbox/protected-files/servers.ts";
import type { Command, Sandbox } from "../../sandbox/sandbox.ts";
import { describeRefusal } from "../../tools/gate.ts";
import type { HostNeed } from "../../tools/tool.ts";
import { type ExtensionHome, findHome } from "./homes.ts";
import { type Installed, PI_FOLDER, SHARED_DATA } from "./installed.ts";
import { ExtensionProcess, exitFailure } from "./process.ts";

/** Left alone, V8 doubles its room for new objects as the turns go by, until that is most of the process's memory. */
const NODE_OPTION = "--max-semi-space-size=8";

export interface LaunchParts {
  home: Home;
  distFolder: string;
  sandbox: Sandbox;
  log: Log;
}

/** Where a set of extensions is to run. */
export interface Placement extends ExtensionHome {
  boundary: Boundary;
  /** The rules that judge hosts, or the conversation that does. */
  hosts: Rule[] | RunHosts;
  /** Only a process that sees no workspace and no model may add to the compiled code that later ones run. */
  compiles: boolean;
}

/** For a process that is started only to see what the extensions offer. */
export function placeAlone(home: Home, extensions: Installed[], rules: Rule[], workspace?: string): Placement {
  const keeps = findHome(home, extensions, workspace);
  const { data } = keeps;
  mkdirSync(data.workspace, { recursive: true });

  const extra = { workspace: workspace ?? data.workspace };
  const drawn = drawBoundary(home, { id: SHARED_DATA as ConversationId, extra }, { rules });
  const boundary = narrowBoundary(home, { ...drawn, own: data }, keeps, extensions);
  return { ...keeps, boundary, hosts: rules, compiles: workspace === undefined };
}

/**
 * The extensions' part of a conversation's boundary: its folders, to read only, and its `/tmp`. They get a lasting home
 * in place of the conversation's, and what the person has granted them in place of what was lent to the agent.
 */
export function narrowBoundary(home: Home, whole: Boundary, keeps: ExtensionHome, all: Installed[]): Boundary {
  const { data, compiledFolder, settings } = keeps;
  const { own, folders, readOnly } = whole;
  const writable = all.flatMap((extension) => extension.writable);
  const kept = [data.root, compiledFolder, ...(settings ? [settings.folder] : [])];
  const inHome = [...folders, own.scratch, ...kept].filter((folder) => isWithin(home.root, folder));
  // The root names the `localhost`. Where the extensions reach more hosts than commands do, the two must not meet.
  const root = all.some(({ config }) => config.network) ? join(own.root, SHARED_DATA) : own.root;

  return {
    ...whole,
    own: { ...own, root, home: data.home, cache: data.cache, packages: data.packages },
    writable: readOnly ? [] : writable,
    lent: [...inHome, ...all.flatMap((extension) => extension.readable), ...writable, ...ownResources(home)],
    variables: [],
  };
}

/**
 * Adapters for MCP start the servers that a folder names, and do not ask whether it is trusted. Trust covers only
 * `.mcp.json`, so they never get Pi's own file.
 */
export function withoutUntrustedServers(boundary: Boundary, extensions: Installed[], trusted = false): Boundary {
  if (!extensions.some(({ name, packageName }) => /mcp/i.test(`${name} ${packageName}`))) return boundary;

  const files = ["./.pi/mcp.json", ...(trusted ? [] : ["./.mcp.json"])];
  const denials = files.map((match) => ({ tool: "read", match, decision: "deny" as const }));
  return { ...boundary, denials: [...boundary.denials, ...denials] };
}

/** The person's skills and templates, which some extensions build on. */
function ownResources(home: Home): string[] {
  const isSafe = (path: string): boolean =>
    !hiddenPaths(home).some((one) => isWithin(path, one) || isWithin(one, path));

  return ["skills", "prompts"].flatMap((name) => {
    const real = attempt(() => realPath(join(home.root, name)));
    return real && inspect(real) && (real === join(home.root, name) || isSafe(real)) ? real : [];
  });
}

/** It ends if one of the `masks` is lost, as when an editor replaces the file under it. */
export async function launch(
  { distFolder, sandbox, log }: LaunchParts,
  extensions: Installed[],
  { boundary, data, compiledFolder, hosts, compiles }: Placement,
  masks: Mask[] = [],
): Promise<ExtensionProcess> {
  const { script, folder } = await verifyExtensionsProgram(realPath(distFolder));
  mkdirSync(compiledFolder, { recursive: true, mode: 0o700 });

  let started: ExtensionProcess | undefined;
  const isOpen = extensions.some(({ config }) => config.network);
  const gate = hostGate(hosts, isOpen, (decision) => started?.watchdog.paused(() => decision) ?? decision);
  const readOnly = [folder, ...extensions.flatMap(({ readable }) => readable)];

  const command: Command = {
    script: `exec <&5 2>&6 5<&- 6>&-; exec ${quoteWords([realPath(process.execPath), NODE_OPTION, script])}`,
    boundary: { ...boundary, lent: [...boundary.lent, folder] },
    network: isOpen || !Array.isArray(hosts) ? gate : false,
    granted: [data.home, ...(compiles ? [compiledFolder] : [])],
    agentSettings: readOnly.filter((path) => !boundary.writable.includes(path)),
    env: {
      PI_OFFLINE: "1",
      // By its real path, so that a file which an extension names there is one that the person can open.
      PI_CODING_AGENT_DIR: join(data.home, PI_FOLDER),
      ...(sandbox.status.kind === "none" && { HOME: data.home, USERPROFILE: data.home }),
    },
    channels: true,
    keepsHome: true,
  };
  const running = await sandbox.startCommand(command);
  started = new ExtensionProcess(running, extensions, log);
  watchNewSockets(command, running, (cause) => void started.kill(exitFailure(say("extensions.exposed", { cause }))));

  const watching = watchMounts(
    masks.flatMap(({ path, access }) => (access === "read" && !path.includes("/node_modules/") ? path : [])),
    (path) => void started.kill(exitFailure(say("extensions.maskLost", { path }))),
  );
  void started.exited.then(() => watching[Symbol.dispose]());

  if (boundary.writable.length > 0) {
    const guarding = watchServer(boundary, running.access?.guarded ?? [], () => {
      started.isOutdated = true;
    });
    void started.exited.then(() => guarding[Symbol.dispose]());
  }
  return started;
}

/** Hosts are judged as a command's are. The grant of the network (`isOpen`) allows the public ones unasked. */
function hostGate(
  hosts: Placement["hosts"],
  isOpen: boolean,
  waitFor: (decision: Promise<Decision>) => Promise<Decision>,
): HostGate {
  const isAlone = Array.isArray(hosts);
  const decide = async (need: HostNeed): Promise<Decision> =>
    isAlone ? decideByRules(need, hosts) : hosts.decide(need, say("extensions.anExtension"));

  return {
    services: isAlone ? namedServices(hosts, new Set()) : hosts.services(),
    mentioned: [],
    async judge(request) {
      const approved = isOpen && placeOf(request.host) === "public";
      const decided = waitFor(decide({ kind: "host", ...request, command: "", approved }));
      const decision = await decided.catch(() => ({ allowed: false, by: "unattended" }) as const);
      return decision.allowed ? undefined : describeRefusal(request, decision);
    },
    record: (contacts) => void (isAlone || hosts.record(contacts)),
    // The log has the reason, and so has the result of every command.
    unavailable() {},
  };
}
