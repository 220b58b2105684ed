import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type Duplex, PassThrough, type Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { exitCode } from "../exit.ts";
import { attempt } from "../inspect.ts";
import { type RunningCommand, startFailure } from "../sandbox.ts";

/**
 * Node gives a child sockets, on which `echo > /dev/stderr` fails, so `cat` puts a real pipe in between. The shell
 * then becomes bubblewrap, which must be the host's own child to die with it.
 */
const OUTSIDE = 'exec "$@" > >(exec "$0" 2>&- 3>&- 4>&- 5>&-)';

/**
 * The first line on 5 says that the sandbox stands: if the host died while it was being built, that fails and nothing
 * runs. A second says that the command left processes behind, other than a helper that was just ending, as git's do.
 * The trap is for a command that runs `pkill -f`.
 */
const INSIDE = `
echo >&5 || exit
trap : HUP INT TERM
(exec "$0" --norc -c "$1" bash 2>&1 5>&-)
code=$?
kill -0 -1 && { sleep 0.05; kill -0 -1; } && echo >&5
exit $code`;

export const FIRST_HELD_FD = 6;

export interface Programs {
  bwrap: string;
  bash: string;
  cat: string;
}

/** Runs a script under bubblewrap. The options travel through a pipe, so that `ps` does not show the environment. */
export async function launch(
  programs: Programs,
  options: string[],
  held: number[],
  script: string,
): Promise<RunningCommand> {
  const { bwrap, bash, cat } = programs;
  const inside = [bwrap, "--args", "3", "--info-fd", "4", "--", "/bin/sh", "-c", INSIDE, bash, script];
  const child = spawn(bash, ["--norc", "-c", OUTSIDE, cat, ...inside], {
    cwd: "/",
    env: {},
    // Ctrl+C in the terminal is for the host, which then stops the command and says so.
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", "pipe", ...held],
  });
  const exited = exitCode(child);
  await once(child, "spawn");

  const [, stdout, stderr, optionPipe, info, ready] = child.stdio as unknown as Pipes;
  const output = stdout.pipe(new PassThrough());
  const complaint = text(stderr).catch(() => "");
  // A bubblewrap that exits before it reads its options says why on stderr.
  optionPipe.on("error", () => {});
  optionPipe.end(options.map((option) => `${option}\0`).join("")).resume();

  const started = new Promise<boolean>((resolve) => {
    ready.on("data", () => resolve(true)).on("close", () => resolve(false));
  });
  let reports = 0;
  ready.on("data", (lines: Buffer) => {
    reports += lines.length;
  });
  const reported = new Promise((resolve) => ready.on("close", resolve));

  const init = Number(/"child-pid": *(\d+)/.exec(await text(info))?.[1]);
  if (!(await started)) {
    const code = await exited;
    throw startFailure((await complaint).trim() || `bubblewrap exited with code ${code}.`);
  }

  return {
    output,
    ended: exited.then(async (code) => {
      // The kernel lets a namespace's first process finish dying only after all the others have.
      killIfAlive(init);
      while (isAlive(init)) await delay(1);
      return code;
    }),
    leftBehind: reported.then(() => reports > 1),
    stop: () => void child.kill("SIGKILL"),
  };
}

type Pipes = [null, Readable, Readable, Duplex, Readable, Readable];

function isAlive(pid: number): boolean {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  return stat !== undefined && !/\) [ZX] [^)]*$/.test(stat);
}

/** It is bound to die with bubblewrap, but only from a moment after its start. */
function killIfAlive(pid: number): void {
  if (isAlive(pid)) attempt(() => process.kill(pid, "SIGKILL"));
}
