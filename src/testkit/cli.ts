import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { descendantsOf, type ProcessInfo } from "./processes.ts";
import { waitFor } from "./wait.ts";

export const BELAY_BIN: string = join(import.meta.dirname, "../../bin/belay.js");

const ERASE_LINE = "\r\x1b[2K";

export interface CliOptions {
  /** Written to stdin, which is then closed. Null leaves it open. On a terminal, the text is piped in. */
  stdin?: string | Buffer | null;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Runs on a pseudo-terminal, whose whole output is then `stdout`. */
  terminal?: boolean;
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

  constructor(args: string[], { stdin, cwd, env, terminal }: CliOptions) {
    const words = [BELAY_BIN, ...args];
    this.child = terminal
      ? spawn("script", ["-qefc", shellLine(words, stdin), "/dev/null"], { cwd, env: { TERM: "xterm", ...env } })
      : spawn(process.execPath, words, { cwd, env, detached: true });
    this.pid = this.child.pid as number;

    this.child.stdout.setEncoding("utf8").on("data", (text) => {
      this.stdout += text;
    });
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.stderr += text;
    });
    this.child.on("error", (error) => {
      this.stderr += error.message;
    });
    this.child.on("close", (code, signal) => {
      this.result = { code, signal, stdout: this.stdout, stderr: this.stderr };
    });

    // It may rightly exit without reading all of its input.
    this.child.stdin.on("error", () => {});
    if (!terminal && stdin !== null) this.child.stdin.end(stdin);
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

  /** The workers' Node processes, without the sandbox's own around them. */
  extensionPids(): number[] {
    const isExtensions = ({ args: [program, ...rest] }: ProcessInfo): boolean =>
      !program?.endsWith("bwrap") && rest.some((arg) => arg.endsWith("/extensions/main.js"));
    return this.descendants()
      .filter(isExtensions)
      .map(({ pid }) => pid);
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<CliResult> {
    this.descendants();
    this.child.kill(signal);
    return this.waitForExit();
  }
}

function shellLine(words: string[], stdin: CliOptions["stdin"]): string {
  const quote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const command = [process.execPath, ...words].map(quote).join(" ");
  return `stty cols 120 rows 40; ${stdin ? `printf %s ${quote(stdin.toString())} |` : "exec"} ${command}`;
}
