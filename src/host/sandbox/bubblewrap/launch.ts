import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type Duplex, PassThrough, type Readable } from "node:stream";
import { attempt } from "../inspect.ts";
import { type Child, startProcess, THROUGH_PIPE } from "../processes.ts";
import { type Command, channelStdio, channelsOf, type RunningCommand, startFailure } from "../sandbox.ts";

/** The shell becomes bubblewrap, which must be the host's own child to die with it. */
const OUTSIDE = `exec "$@" ${THROUGH_PIPE}`;

/**
 * This shell is the sandbox's first process, so the kernel ends all others with it. Bubblewrap's own would be bound to
 * the host's life only after the command has started, and could miss a host that died in between.
 *
 * The first line on 4 says that the sandbox stands: if the host died while it was being built, that fails and nothing
 * runs. A second says that the command left processes behind, other than a helper that was just ending, as git's do.
 */
const INSIDE = `
echo >&4 || exit
(exec "$0" --norc -c "$1" bash 2>&1 4>&-)
code=$?
kill -0 -1 && { sleep 0.05; kill -0 -1; } && echo >&4
exit $code`;

export const FIRST_HELD_FD = 7;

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
  { script, channels }: Command,
): Promise<RunningCommand> {
  const { bwrap, bash, cat } = programs;
  const inside = [bwrap, "--args", "3", "--as-pid-1", "--", "/bin/sh", "-c", INSIDE, bash, script];
  const child = startProcess(bash, ["--norc", "-c", OUTSIDE, cat, ...inside], {
    cwd: "/",
    env: {},
    stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", ...channelStdio(channels), ...held],
  });
  await once(child, "spawn");

  const [, stdout, , optionPipe, ready] = child.stdio as unknown as Pipes;
  const output = stdout.pipe(new PassThrough());
  optionPipe.end(options.map((option) => `${option}\0`).join("")).resume();

  const started = new Promise<boolean>((resolve) => {
    ready.on("data", () => resolve(true)).on("close", () => resolve(false));
  });
  let reports = 0;
  ready.on("data", (lines: Buffer) => {
    reports += lines.length;
  });
  const reported = new Promise((resolve) => ready.on("close", resolve));

  if (!(await started)) {
    const code = await child.ended;
    throw startFailure(child.stderrTail().trim() || `bubblewrap exited with code ${code}.`);
  }

  return {
    output,
    channels: channelsOf(child),
    ended: child.exited,
    leftBehind: reported.then(() => reports > 1),
    stop: () => stop(child),
  };
}

type Pipes = [null, Readable, Readable, Duplex, Readable];

/**
 * Kills the sandbox's first process, which finishes dying only after all the others, and bubblewrap then exits. Its pid
 * is not taken from `--info-fd`: a write to a host that has died would leave that process waiting for ever.
 */
function stop(bwrap: Child): void {
  if (bwrap.exitCode !== null || bwrap.signalCode !== null) return;

  const children = attempt(() => readFileSync(`/proc/${bwrap.pid}/task/${bwrap.pid}/children`, "utf8"));
  if (children === undefined) bwrap.kill();
  for (const pid of children?.match(/\d+/g) ?? []) {
    if (isFirstInNamespace(pid)) attempt(() => process.kill(Number(pid), "SIGKILL"));
  }
}

function isFirstInNamespace(pid: string): boolean {
  return /^NSpid:.*\s1$/m.test(attempt(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "");
}
