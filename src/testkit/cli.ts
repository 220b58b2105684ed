import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { descendantsOf, type ProcessInfo } from "./processes.ts";
import type { Order } from "./reused-process.ts";
import { waitFor } from "./wait.ts";

export const BELAY_BIN: string = join(import.meta.dirname, "../../bin/belay.js");

const ERASE_LINE = "\r\x1b[2K";

/** What a reused process writes in place of exiting. */
const END_MARK = /\0ended (\d+)\0/;

/** The reused processes that run no command. */
const idle: ChildProcessWithoutNullStreams[] = [];

export interface CliOptions {
  /** Written to stdin, which is then closed. Null leaves it open. On a terminal, the text is piped in. */
  stdin?: string | Buffer | null;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Runs on a pseudo-terminal, whose whole output is then `stdout`. */
  terminal?: boolean;
  /** Of that terminal. */
  size?: [columns: number, rows: number];
  /** On that terminal, an interactive shell runs in its place, in which `belay` starts it. */
  inShell?: boolean;
}

export interface CliResult {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** One run of the built `belay`. */
export class CliProcess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly pid: number;
  stdout = "";
  stderr = "";
  result: CliResult | undefined;
  /** Every descendant that was ever seen, so that clean-up can check that it has gone. */
  readonly seen: ProcessInfo[] = [];

  /** `reuse` runs it in a process that earlier commands have run in, which takes no input and is no terminal. */
  constructor(args: string[], options: CliOptions, reuse = false) {
    this.child = reuse ? orderCommand(args, options) : startCommand(args, options);
    this.pid = this.child.pid as number;

    for (const name of ["stdout", "stderr"] as const) {
      this.child[name].setEncoding("utf8").on("data", (text) => {
        this[name] += text;
        if (reuse) this.#endIfMarked();
      });
      this.child[name].resume();
    }
    this.child.on("error", (error) => {
      this.stderr += error.message;
    });
    this.child.on("close", (code, signal) => {
      this.result = { code, signal, stdout: this.stdout, stderr: this.stderr };
    });
  }

  #endIfMarked(): void {
    const code = END_MARK.exec(this.stderr)?.[1];
    if (!code || !END_MARK.test(this.stdout)) return;

    this.stdout = this.stdout.replace(END_MARK, "");
    this.stderr = this.stderr.replace(END_MARK, "");
    this.result = { code: Number(code), signal: null, stdout: this.stdout, stderr: this.stderr };

    for (const stream of [this.child.stdout, this.child.stderr]) stream.removeAllListeners("data").pause();
    this.child.removeAllListeners("error").removeAllListeners("close");
    idle.push(this.child);
  }

  /** Both streams, without colours, cursor movements and lines that were erased. */
  get text(): string {
    const lines = (this.stdout + this.stderr).split(/\r?\n/);
    return stripVTControlCharacters(lines.map((line) => line.split(ERASE_LINE).at(-1)).join("\n"));
  }

  type(keys: string): void {
    this.child.stdin.write(keys);
  }

  /** Waits until the output holds `wanted` at least `times` times. */
  async waitForOutput(wanted: string | RegExp, times = 1): Promise<void> {
    const what = (): string => `${wanted} in:\n${this.text}`;
    await waitFor(what, () => {
      if (this.text.split(wanted).length > times) return true;
      if (this.result) throw new Error(`belay exited with ${this.result.code} without ${what()}`);
      return false;
    });
  }

  waitForExit(): Promise<CliResult> {
    return waitFor(
      () => `belay to exit. It printed:\n${this.text}`,
      () => this.result,
    );
  }

  descendants(): ProcessInfo[] {
    const found = this.result ? [] : descendantsOf(this.pid);
    this.seen.push(...found);
    return found;
  }

  /** The extensions' Node processes, without the sandbox's own around them. */
  extensionPids(): number[] {
    const isExtensions = ({ args: [program, ...rest] }: ProcessInfo): boolean =>
      !program?.endsWith("bwrap") && rest.some((arg) => arg.endsWith("/extensions/main.js"));
    return this.descendants()
      .filter(isExtensions)
      .map(({ pid }) => pid);
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<CliResult> {
    this.descendants();
    if (!this.result) this.child.kill(signal);
    return this.waitForExit();
  }
}

function startCommand(args: string[], options: CliOptions): ChildProcessWithoutNullStreams {
  const { stdin, cwd, env, terminal } = options;
  const words = [BELAY_BIN, ...args];
  const child = terminal
    ? spawn("script", ["-qefc", shellLine(words, options), "/dev/null"], { cwd, env: { TERM: "xterm", ...env } })
    : spawn(process.execPath, words, { cwd, env, detached: true });

  // It may rightly exit without reading all of its input.
  child.stdin.on("error", () => {});
  if (!terminal && stdin !== null) child.stdin.end(stdin);
  return child;
}

function orderCommand(args: string[], { cwd = "/", env = {} }: CliOptions): ChildProcessWithoutNullStreams {
  const child = idle.pop() ?? startReusedProcess(env);
  if (!child.connected) throw new Error("What an earlier command had left running crashed its process.");

  child.send({ args, cwd, env } satisfies Order);
  return child;
}

/** Its own environment names no test's folders, since it outlives them. It ends with this process. */
function startReusedProcess({ NODE_COMPILE_CACHE, BELAY_BWRAP }: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams {
  return spawn(process.execPath, [join(import.meta.dirname, "reused-process.ts")], {
    cwd: "/",
    env: { HOME: "/nonexistent", NODE_COMPILE_CACHE, BELAY_BWRAP },
    stdio: ["pipe", "pipe", "pipe", "ipc"],
    detached: true,
  }) as ChildProcessWithoutNullStreams;
}

function shellLine(words: string[], { stdin, size: [columns, rows] = [120, 40], inShell }: CliOptions): string {
  const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const command = [process.execPath, ...words].map(quote).join(" ");
  const sizing = `stty cols ${columns} rows ${rows}`;
  if (inShell) {
    const aliasing = quote(`alias belay=${quote(command)}; PS1='$ '`);
    return `${sizing}; PROMPT_COMMAND=${aliasing} exec bash --norc -i`;
  }
  return `${sizing}; ${stdin ? `printf %s ${quote(stdin.toString())} |` : "exec"} ${command}`;
}
