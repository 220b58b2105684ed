import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { readlinkSync } from "node:fs";
import { constants } from "node:os";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { currentView, type View } from "../base/view.ts";
import type { Environment } from "./environment.ts";
import { attempt } from "./inspect.ts";
import { systemProgram } from "./programs.ts";
import type { Command, RunningCommand } from "./sandbox.ts";

const PROBE_TIMEOUT_MS = 10_000;
const TAIL_BYTES = 16_384;
/** As a shell reports a program that could not be started. */
export const NOT_STARTED = 127;
/** How long a process that left its group may hold the pipes open after the group has ended. */
const DRAIN_MS = 1000;

/** A child of the host. `kill` ends its process group, and may be called twice or after the end. */
export interface Child extends ChildProcessWithoutNullStreams {
  /** The exit code, or 128 plus a signal's number. Never rejects. */
  exited: Promise<number>;
  /** The same, once its output has been read too. */
  ended: Promise<number>;
  /** The end of its stderr, or why it could not be started. */
  stderrTail(): string;
}

type Stdio = "pipe" | "ignore" | "ipc" | number;

interface ProcessOptions {
  env: NodeJS.ProcessEnv;
  cwd?: string;
  /** Three pipes by default. A stream that is no pipe is null. */
  stdio?: Stdio[];
  /** Kills it. */
  signal?: AbortSignal;
  killSignal?: NodeJS.Signals;
  /** It joins a network by the words of a `Namespace`, which take it into the current view too. */
  entersView?: boolean;
}

/** Every child of the host starts here. It leads a group of its own, so that Ctrl+C in a terminal is for the host alone. */
export function startProcess(program: string, args: string[], options: ProcessOptions): Child {
  const { env, stdio, signal, killSignal = "SIGKILL", entersView } = options;
  const view = currentView();
  const enter = view?.enter() ?? [];
  const isTakenIn = view !== undefined && enter.length > 0 && !entersView;
  const [first = program, ...words] = [...(isTakenIn ? [...enter, "--wd=.", "--"] : []), program, ...args];
  const cwd = isTakenIn ? folderInView(view, options.cwd) : options.cwd;
  const child = spawn(first, words, { env, cwd, stdio, detached: true, windowsHide: true });

  let failure = "";
  const exited = new Promise<number>((resolve) => {
    child.on("exit", (code, killedBy) => resolve(killedBy ? 128 + constants.signals[killedBy] : (code ?? 1)));
    child.on("error", ({ message }) => {
      failure = message;
      resolve(NOT_STARTED);
    });
  });
  const ended = new Promise((resolve) => child.on("close", resolve)).then(() => exited);

  // A pipe breaks only when the process ends, which its exit explains. With no descriptors left, there are none.
  for (const pipe of child.stdio ?? []) pipe?.on("error", () => {});
  const tail = keepTail(child.stderr);

  function kill(): boolean {
    const { pid, exitCode, signalCode } = child;
    if (pid === undefined || exitCode !== null || signalCode !== null) return false;
    return attempt(() => process.kill(process.platform === "win32" ? pid : -pid, killSignal)) ?? false;
  }

  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);
  void exited.then(() => signal?.removeEventListener("abort", kill));

  view?.track({ exited, kill });

  const stderrTail = (): string => failure || tail();
  return Object.assign(child as ChildProcessWithoutNullStreams, { exited, ended, stderrTail, kill });
}

/** A folder that is held open stays the one that it is, if that is the draft's. */
function folderInView(view: View, cwd = "/"): string {
  const descriptor = /^\/proc\/self\/fd\/(\d+)$/.exec(cwd)?.[1];
  if (descriptor === undefined) return view.root + cwd;
  return view.holds(descriptor) ? cwd : view.root + readlinkSync(cwd);
}

/** Runs a program to its end. Never rejects. */
export async function runProcess(
  program: string,
  args: string[],
  options: Omit<ProcessOptions, "stdio">,
): Promise<{ code: number; output: string; failure: string }> {
  const child = startProcess(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const [output, code] = await Promise.all([text(child.stdout).catch(() => ""), child.ended]);
  return { code, output, failure: child.stderrTail().trim() || `it ended with code ${code}` };
}

/** Runs a program that should end at once, to see what works here. */
export function probe(program: string, args: string[], env: NodeJS.ProcessEnv = {}): ReturnType<typeof runProcess> {
  return runProcess(program, args, { cwd: "/", env, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
}

/** Reads a stream, and keeps its end. */
export function keepTail(stream: Readable | null, bytes = TAIL_BYTES): () => string {
  let tail = Buffer.alloc(0);
  stream?.on("data", (chunk: Buffer | string) => {
    tail = Buffer.concat([tail, Buffer.from(chunk)]).subarray(-bytes);
  });
  return () => tail.toString();
}

/** A process group outside bubblewrap, which ends with its first process, with `stop` or with the host. */
export interface Group {
  child: Child;
  /** Whether processes were still running when the first one ended. Never rejects. */
  leftBehind: Promise<boolean>;
  stop(): void;
}

interface GroupOptions extends Pick<ProcessOptions, "env" | "cwd"> {
  /** Where to look for bash. */
  host: NodeJS.ProcessEnv;
  /**
   * A `command` has no stdin, and its stderr joins its stdout. A `server` has three pipes, and before it is killed it
   * gets a moment to notice the end of its input, and another to heed SIGTERM.
   */
  kind: "command" | "server";
  /** Descriptors 5 to 8. */
  more?: Stdio[];
}

/**
 * Node gives a child sockets, on which `echo > /dev/stderr` fails, so `cat` puts a real pipe in between. Its path is the
 * shell's `$0`.
 */
export const THROUGH_PIPE = '> >(exec "$0" 2>&- 3>&- 4>&- 5>&- 6>&-)';
const GRACE = 'command -p sleep 0.3; kill -TERM -- "-$group"; command -p sleep 1.5';

/**
 * It kills the group when 3 closes, as it does when the host dies. A line on 4 says that something was left to kill.
 * Its own stderr is closed before the program starts, since bash reports there a program that a signal has ended.
 */
function supervisor(kind: GroupOptions["kind"]): string {
  return `
${kind === "command" ? `exec </dev/null ${THROUGH_PIPE}; exec 2>&1` : ""}
exec 9>&2 2>/dev/null
set -m
{ set +m; exec -- "$@"; } <&0 2>&9 3<&- 4>&- 9>&- &
group=$!
exec </dev/null >/dev/null 9>&-
{
  set +m
  read -r -u 3
  ${kind === "server" ? GRACE : ""}
  kill -KILL -- "-$group"
} 4>&- &
set +m
wait "$group"
code=$?
kill -KILL -- "-$group" && echo >&4
kill -KILL -- "-$!"
wait "$!"
exit "$code"`;
}

export function startGroup(program: string[], { host, kind, more = [], ...place }: GroupOptions): Group {
  const name = kind === "command" ? systemProgram("cat", host) : "belay";
  const child = startProcess(systemProgram("bash", host), ["--norc", "-c", supervisor(kind), name, ...program], {
    ...place,
    stdio: ["pipe", "pipe", "pipe", "pipe", "pipe", ...more],
  });

  void child.exited.then(async () => {
    // On a busy host the timer can fire before waiting output is read, so reading gets one more turn.
    const timer = setTimeout(() => setImmediate(closePipes, child), DRAIN_MS);
    await child.ended;
    clearTimeout(timer);
  });

  return {
    child,
    leftBehind: text(child.stdio[4] as Readable).then(Boolean, () => false),
    stop() {
      child.stdin.end();
      child.stdio[3]?.destroy();
    },
  };
}

export function closePipes(child: Child): void {
  for (const pipe of child.stdio) pipe?.destroy();
}

/** Starts a command outside bubblewrap. */
export async function startAsGroup(
  program: string[],
  { boundary, channels }: Command,
  env: Environment,
  host: NodeJS.ProcessEnv,
): Promise<RunningCommand> {
  const options = { cwd: boundary.workspace, env, host, more: channelStdio(channels) };
  const { child, leftBehind, stop } = startGroup(program, { kind: "command", ...options });
  await once(child, "spawn");

  const output = child.stdout.pipe(new PassThrough(), { end: false });
  const ended = child.ended.finally(() => output.end());
  return { output, channels: channelsOf(child), ended, leftBehind, stop };
}

/** Descriptors 5 and 6 of a command. */
export function channelStdio(wanted: boolean | undefined): Stdio[] {
  return wanted ? ["pipe", "pipe"] : ["ignore", "ignore"];
}

export function channelsOf(child: Child): RunningCommand["channels"] {
  const [input, errors] = child.stdio.slice(5) as [Writable | null, Readable | null];
  return input && errors ? { input, errors } : undefined;
}
