import { once } from "node:events";
import { PassThrough } from "node:stream";
import { makeOwnFolders } from "./access.ts";
import { commandEnvironment, type Environment, workerEnvironment } from "./environment.ts";
import { startGroup, startProcess } from "./processes.ts";
import { systemProgram } from "./programs.ts";
import { type Command, channelStdio, channelsOf, type RunningCommand, type Sandbox } from "./sandbox.ts";

export function unconfinedSandbox(reason: string, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: { kind: "none", reason },

    async startCommand(command) {
      makeOwnFolders(command);
      const program = [systemProgram("bash", host), "--norc", "-c", command.script, "bash"];
      return startAsGroup(program, command, commandEnvironment(host, command), host);
    },

    // It dies with the host only in that its stdin closes.
    startWorker: (script) =>
      startProcess(process.execPath, [script], { cwd: "/", env: workerEnvironment(host, "/nonexistent") }),
  };
}

export async function startAsGroup(
  program: string[],
  { boundary, channels }: Command,
  env: Environment,
  host: NodeJS.ProcessEnv,
): Promise<RunningCommand> {
  const more = channelStdio(channels);
  const { child, leftBehind, stop } = startGroup(program, {
    kind: "command",
    cwd: boundary.workspace,
    env,
    host,
    more,
  });
  await once(child, "spawn");

  const output = child.stdout.pipe(new PassThrough(), { end: false });
  const ended = child.ended.finally(() => output.end());
  return { output, channels: channelsOf(child), ended, leftBehind, stop };
}
