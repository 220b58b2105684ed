import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface, type Interface } from "node:readline";
import { descendantsOf } from "../../src/testkit/processes.ts";

const EXIT_LIMIT_MS = 5000;
const KEPT_ERROR_CHARS = 2000;

/** A product's process. Nothing here polls, so a clock stops when the thing happens. */
export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  readonly lines: Interface;
  readonly #closed: Promise<unknown>;
  #errors = "";

  constructor([program, ...args]: [string, ...string[]], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    this.child = spawn(program, args, options);
    this.lines = createInterface(this.child.stdout);
    this.#closed = once(this.child, "close");
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#errors = (this.#errors + text).slice(-KEPT_ERROR_CHARS);
    });
  }

  /** The first match in what it prints from now on. */
  printed(pattern: RegExp): Promise<string> {
    return new Promise((resolve, reject) => {
      const listen = (line: string): void => {
        const [match] = pattern.exec(line) ?? [];
        if (!match) return;
        this.lines.off("line", listen);
        resolve(match);
      };
      this.lines.on("line", listen);
      this.#closed.then(() => reject(this.#failure()), reject);
    });
  }

  /** Gives it no input, and resolves with all that it printed once it has exited with success. */
  async output(): Promise<string> {
    const lines: string[] = [];
    this.lines.on("line", (line) => lines.push(line));
    this.child.stdin.end();
    await this.#closed;
    if (this.child.exitCode !== 0) throw this.#failure();
    return lines.join("\n");
  }

  /** The proportional set size of it and its descendants: a page that several processes share is divided among them. */
  megabytes(): number {
    const pid = this.child.pid as number;
    const kilobytes = [pid, ...descendantsOf(pid).map((descendant) => descendant.pid)]
      .map((member) => Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${member}/smaps_rollup`, "utf8"))?.[1]))
      .reduce((sum, size) => sum + size);
    return kilobytes / 1024;
  }

  /** Gently at first, so that it can write its caches. */
  async end(): Promise<void> {
    const timer = setTimeout(() => this.child.kill("SIGKILL"), EXIT_LIMIT_MS);
    this.child.kill("SIGTERM");
    await this.#closed.finally(() => clearTimeout(timer));
  }

  #failure(): Error {
    const { spawnargs, exitCode, signalCode } = this.child;
    return new Error(`${spawnargs.join(" ")} ended with ${exitCode ?? signalCode}: ${this.#errors}`);
  }
}
