import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { makeOwnFolders } from "./access.ts";
import { channelStdio, channelsOf } from "./channels.ts";
import { commandEnvironment, type Environment, workerEnvironment } from "./environment.ts";
import { exitCode } from "./exit.ts";
import { systemProgram } from "./programs.ts";
import type { Command, RunningCommand, Sandbox } from "./sandbox.ts";

/** How long a process that left the group may hold the output open after the command has ended. */
const DRAIN_MS = 1000;

/**
 * Runs its arguments as a process group, and kills the group when they end or when stdin closes, as it does on Stop
 * and when the host dies. `cat` makes the output a real pipe, so that `echo > /dev/stderr` works. A line on 4
 * says that something was left to kill.
 */
const SUPERVISOR = `
exec 3<&0 </dev/null
exec > >(exec "$0" 3<&- 4>&-)
set -m
"$@" 2>&1 3<&- 4>&- &
group=$!
set +m
{ read -r -u 3; kill -KILL -- "-$group"; } >/dev/null 4>&- &
wait "$group"
code=$?
kill -KILL -- "-$group" && echo >&4
kill -KILL "$!"
exit "$code"`;

export function unconfinedSandbox(reason: string, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: { kind: "none", reason },

    async startCommand(command) {
      makeOwnFolders(command);
      const program = [systemProgram("bash", host), "--norc", "-c", command.script, "bash"];
      return startGroup(program, command, commandEnvironment(host, command), host);
    },

    startWorker: (script) => startPlainWorker(script, host),
  };
}

/** It dies with the host only in that its stdin closes. */
function startPlainWorker(script: string, host: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams {
  return spawn(process.execPath, [script], {
    cwd: "/",
    env: workerEnvironment(host, "/nonexistent"),
    detached: true,
    windowsHide: true,
  });
}

export async function startGroup(
  program: string[],
  { boundary, channels }: Command,
  env: Environment,
  host: NodeJS.ProcessEnv,
): Promise<RunningCommand> {
  const supervisor = ["--norc", "-c", SUPERVISOR, systemProgram("cat", host), ...program];
  const child = spawn(systemProgram("bash", host), supervisor, {
    cwd: boundary.workspace,
    env,
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "pipe", "ignore", "ignore", "pipe", ...channelStdio(channels)],
  });
  const exited = exitCode(child);
  const drained = new Promise((resolve) => child.on("close", resolve));
  await once(child, "spawn");

  const [stdin, stdout, , , report] = child.stdio as unknown as [Writable, Readable, null, null, Readable];
  const output = stdout.pipe(new PassThrough(), { end: false });
  return {
    output,
    channels: channelsOf(child),
    ended: exited.then(async (code) => {
      // On a busy host the timer can fire before waiting output is read, so reading gets one more turn.
      const timer = setTimeout(() => setImmediate(() => stdout.destroy()), DRAIN_MS);
      await drained;
      clearTimeout(timer);
      output.end();
      return code;
    }),
    leftBehind: text(report).then(Boolean, () => false),
    stop: () => void stdin.destroy(),
  };
}
