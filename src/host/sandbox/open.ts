import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { causeOf } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { inView } from "../base/view.ts";
import { tryBubblewrap } from "./bubblewrap/bubblewrap.ts";
import { commandEnvironment, plainProxies, workerEnvironment } from "./environment.ts";
import { attempt } from "./inspect.ts";
import { proxyVariables } from "./network/link.ts";
import type { NetworkParts, Networks } from "./network/networks.ts";
import { startAsGroup, startProcess } from "./processes.ts";
import { findOnPath, pathFolders, systemProgram } from "./programs.ts";
import { type Command, makeOwnFolders, type RunningCommand, type Sandbox, startFailure } from "./sandbox.ts";

const APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const INSTALL = say("sandbox.installBubblewrap");
const LOAD_PROFILE =
  "sudo apt-get install apparmor-profiles && " +
  "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor";

/** Chooses once. A sandbox that breaks later makes commands fail; they never fall back to running unconfined. */
export async function openSandbox(parts: Omit<NetworkParts, "sandbox">): Promise<Sandbox> {
  const { env, log } = parts;
  const chosen = await choose(env);
  if (chosen.status.kind === "none") log.warn({ reason: chosen.status.reason }, "no sandbox");

  const sandbox: Sandbox = {
    ...chosen,
    startCommand: (command) => (command.outside ? startUnconfined(command, env) : chosen.startCommand(command)),
    // It serves every conversation.
    startWorker: (...order) => inView(undefined, () => chosen.startWorker(...order)),
  };
  let networks: Promise<Networks> | undefined;
  function loadNetworks(): Promise<Networks> {
    networks ??= import("./network/networks.ts").then(({ Networks }) => new Networks({ ...parts, sandbox }));
    return networks;
  }

  async function connectAndStart(command: Command): Promise<RunningCommand> {
    const gate = command.network;
    if (!gate || (gate.idle && !networks)) return sandbox.startCommand(command);
    return (await loadNetworks()).start(command, gate);
  }

  return {
    ...sandbox,
    async startCommand(command) {
      const { view, isOfDraft } = command.boundary;
      if (isOfDraft && !view) throw startFailure(say("sandbox.draftNotOpen"));
      return inView(view, () => connectAndStart(command));
    },
  };
}

async function choose(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  if (process.platform === "linux") return openBubblewrap(env);
  if (process.platform === "darwin") return openMacSandbox(env);
  return unconfinedSandbox(say("sandbox.unsupportedSystem"), env);
}

async function openMacSandbox(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  try {
    const { openSeatbelt } = await import("./seatbelt.ts");
    return await openSeatbelt(env);
  } catch (error) {
    const remedy = say("sandbox.installOptional");
    return unconfinedSandbox(say("sandbox.seatbeltFails", { cause: causeOf(error), remedy }), env);
  }
}

async function openBubblewrap(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  // AppArmor knows a program by its path, so a copy that comes earlier on PATH may be refused where the system's works.
  const system = pathFolders(env).filter((folder) => folder === "/usr/bin");
  const bwrap = env.BELAY_BWRAP ? resolve(env.BELAY_BWRAP) : findOnPath("bwrap", env, system);
  if (!bwrap) {
    return unconfinedSandbox(say("sandbox.noBubblewrap", { install: INSTALL }), env);
  }

  const tried = await tryBubblewrap(bwrap, env);
  if (typeof tried !== "string") return tried;

  const isRestricted = attempt(() => readFileSync(APPARMOR_SWITCH, "utf8").trim()) === "1";
  const remedy = bubblewrapRemedy(bwrap, tried, isRestricted);
  return unconfinedSandbox(say("sandbox.bubblewrapFails", { bwrap, tried, remedy }), env);
}

/** `isRestricted`: AppArmor keeps user namespaces from the programs that it has no profile for, as on Ubuntu 24.04. */
export function bubblewrapRemedy(bwrap: string, fault: string, isRestricted: boolean): Text {
  if (/ENOENT|EACCES/.test(fault)) return say("sandbox.setBwrap");
  if (!isRestricted) return say("sandbox.needsNamespaces");
  if (bwrap === "/usr/bin/bwrap") return say("sandbox.needsProfile", { profile: LOAD_PROFILE });
  return say("sandbox.onlySystemBwrap", { install: INSTALL, profile: LOAD_PROFILE });
}

function unconfinedSandbox(reason: Text, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: worded({ kind: "none", reason }),

    startCommand: (command) => startUnconfined(command, host),

    // It dies with the host only in that its stdin closes.
    startWorker: (script) =>
      startProcess(process.execPath, [script], { cwd: "/", env: workerEnvironment(host, "/nonexistent") }),
  };
}

async function startUnconfined(command: Command, host: NodeJS.ProcessEnv): Promise<RunningCommand> {
  makeOwnFolders(command);
  const program = [systemProgram("bash", host), "--norc", "-c", command.script, "bash"];
  const env = { ...plainProxies(host), ...commandEnvironment(host, command) };
  return startAsGroup(program, command, { ...env, ...proxyVariables(command.link, env) }, host);
}
