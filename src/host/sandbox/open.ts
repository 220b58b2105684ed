import { resolve } from "node:path";
import { messageOf } from "../../protocol/failure.ts";
import { bubblewrapSandbox, probeBubblewrap } from "./bubblewrap/bubblewrap.ts";
import { commandEnvironment, plainProxies, workerEnvironment } from "./environment.ts";
import { proxyVariables } from "./network/link.ts";
import type { NetworkParts, Networks } from "./network/networks.ts";
import { startAsGroup, startProcess } from "./processes.ts";
import { findOnPath, systemProgram } from "./programs.ts";
import { type Command, makeOwnFolders, type RunningCommand, type Sandbox } from "./sandbox.ts";

/** Chooses once. A sandbox that breaks later makes commands fail; they never fall back to running unconfined. */
export async function openSandbox(parts: Omit<NetworkParts, "sandbox">): Promise<Sandbox> {
  const { env, log } = parts;
  const chosen = await choose(env);
  if (chosen.status.kind === "none") log.warn({ reason: chosen.status.reason }, "no sandbox");

  const sandbox: Sandbox = {
    ...chosen,
    startCommand: (command) => (command.outside ? startUnconfined(command, env) : chosen.startCommand(command)),
  };
  let networks: Promise<Networks> | undefined;

  return {
    ...sandbox,
    async startCommand(command) {
      const gate = command.network;
      if (!gate || (gate.idle && !networks)) return sandbox.startCommand(command);

      networks ??= import("./network/networks.ts").then(({ Networks }) => new Networks({ ...parts, sandbox }));
      return (await networks).start(command, gate);
    },
  };
}

async function choose(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  if (process.platform === "linux") return openBubblewrap(env);
  if (process.platform === "darwin") return openMacSandbox(env);
  return unconfinedSandbox("Belay has no sandbox for this system. On Windows, run it in WSL 2 to get one.", env);
}

async function openMacSandbox(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  try {
    const { openSeatbelt } = await import("./seatbelt.ts");
    return await openSeatbelt(env);
  } catch (error) {
    const remedy = "Install Belay with its optional dependencies, and start it outside any other sandbox.";
    return unconfinedSandbox(`The macOS sandbox does not work here: ${messageOf(error)}. ${remedy}`, env);
  }
}

async function openBubblewrap(env: NodeJS.ProcessEnv): Promise<Sandbox> {
  const bwrap = env.BELAY_BWRAP ? resolve(env.BELAY_BWRAP) : findOnPath("bwrap", env);
  if (!bwrap) {
    const remedy = "Install your system's bubblewrap package, or set BELAY_BWRAP to the path of bwrap.";
    return unconfinedSandbox(`bubblewrap is not installed. ${remedy}`, env);
  }

  const fault = await probeBubblewrap(bwrap);
  if (!fault) return bubblewrapSandbox(bwrap, env);

  const remedy = /ENOENT|EACCES/.test(fault)
    ? "Set BELAY_BWRAP to the path of bwrap, or unset it."
    : "It needs user namespaces: allow them with sysctl, in AppArmor (Ubuntu 24.04) or in the container's settings.";
  return unconfinedSandbox(`bubblewrap (${bwrap}) does not work here: ${fault}. ${remedy}`, env);
}

function unconfinedSandbox(reason: string, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: { kind: "none", reason },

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
