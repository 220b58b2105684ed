import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { makeOwnFolders } from "./access.ts";
import { commandEnvironment, type Environment, workerEnvironment } from "./environment.ts";
import { exitCode } from "./exit.ts";
import { systemProgram } from "./programs.ts";
import type { RunningCommand, Sandbox } from "./sandbox.ts";

/** How long a process that left the group may hold the output open after the command has ended. */
const DRAIN_MS = 1000;

/**
 * Runs its arguments as a process group, and kills the group when they end or when stdin closes, as it does on Stop
 * and when the host dies. `cat` makes the output a real pipe, so that `echo > /dev/stderr` works.
 */
const SUPERVISOR = `
exec 3<&0 </dev/null
exec > >(exec "$0" 3<&-)
set -m
"$@" 2>&1 3<&- &
group=$!
set +m
{ read -r -u 3; kill -KILL -- "-$group"; } >/dev/null &
wait "$group"
code=$?
kill -KILL -- "-$group" "$!"
exit "$code"`;

export function unconfinedSandbox(reason: string, host: NodeJS.ProcessEnv): Sandbox {
  return {
    status: { kind: "none", reason },

    async startCommand(command) {
      makeOwnFolders(command);
      const program = [systemProgram("bash", host), "--norc", "-c", command.script, "bash"];
      return startGroup(program, command.boundary.workspace, commandEnvironment(host, command), host);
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
  cwd: string,
  env: Environment,
  host: NodeJS.ProcessEnv,
): Promise<RunningCommand> {
  const supervisor = ["--norc", "-c", SUPERVISOR, systemProgram("cat", host), ...program];
  const child = spawn(systemProgram("bash", host), supervisor, {
    cwd,
    env,
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const exited = exitCode(child);
  const drained = new Promise((resolve) => child.on("close", resolve));
  await once(child, "spawn");

  const output = child.stdout.pipe(new PassThrough(), { end: false });
  return {
    output,
    ended: exited.then(async (code) => {
      // On a busy host the timer can fire before waiting output is read, so reading gets one more turn.
      const timer = setTimeout(() => setImmediate(() => child.stdout.destroy()), DRAIN_MS);
      await drained;
      clearTimeout(timer);
      output.end();
      return code;
    }),
    stop: () => void child.stdin.destroy(),
  };
}
