import { type ChildProcessWithoutNullStreams, execFileSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import headless from "@xterm/headless";
import type { App } from "./app.ts";
import type { CliOptions, CliProcess } from "./cli.ts";
import { descendantsOf } from "./processes.ts";
import { waitFor } from "./wait.ts";

export const EMPTY_EDITOR = "› Ask, or type";

export const KEY = {
  enter: "\r",
  escape: "\x1b",
  tab: "\t",
  shiftTab: "\x1b[Z",
  up: "\x1b[A",
  down: "\x1b[B",
  ctrl: (letter: string): string => String.fromCharCode(letter.charCodeAt(0) - 96),
  paste: (text: string): string => `\x1b[200~${text}\x1b[201~`,
};

/** Starts a `belay` command on a pseudo-terminal, of 80 by 24 unless it is given a size. */
export function onScreen(app: App, args: string[], options: CliOptions = {}): TerminalScreen & { command: CliProcess } {
  const { size = [80, 24] } = options;
  const command = app.spawn(args, { ...options, size, terminal: true });
  return Object.assign(new TerminalScreen(command.child, size), { command });
}

/** What a person would see of a program that `script` runs on a pseudo-terminal. */
export class TerminalScreen {
  readonly terminal: headless.Terminal;
  bells = 0;
  readonly #child: ChildProcessWithoutNullStreams;

  constructor(child: ChildProcessWithoutNullStreams, [cols, rows]: [number, number]) {
    this.#child = child;
    this.terminal = new headless.Terminal({ cols, rows, scrollback: 50_000, allowProposedApi: true });
    this.terminal.loadAddon(new Unicode11Addon());
    this.terminal.unicode.activeVersion = "11";
    this.terminal.onBell(() => this.bells++);
    this.terminal.onData((answer) => this.type(answer));
    child.stdout.on("data", (output) => this.terminal.write(output));
  }

  /** The rows that show now. */
  get visible(): string {
    return this.#read(this.terminal.buffer.active.baseY);
  }

  /** With the scrollback. */
  get all(): string {
    return this.#read(0);
  }

  type(keys: string): void {
    this.#child.stdin.write(keys);
  }

  /** Types a line into the empty editor, and sends it once it shows there. */
  async send(text: string): Promise<void> {
    const shown = `─\n› ${text.trim()}\n─`;
    await this.see(EMPTY_EDITOR);
    this.type(text);
    await this.see(shown);
    this.type(KEY.enter);
    await waitFor("the editor to empty", () => !this.visible.includes(shown));
  }

  /** Presses a key once a card that shows `wanted` takes keys. */
  async answer(wanted: string | RegExp, key: string): Promise<void> {
    await this.see(wanted);
    await this.see(/─\n›\n─/);
    this.type(key);
  }

  /** Wrapping is off while a frame is being drawn, and half a frame does not count. */
  async see(wanted: string | RegExp): Promise<void> {
    const shows = (text: string): boolean => (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text));
    await waitFor(
      () => `${wanted} in:\n${this.all}`,
      () => this.terminal.modes.wraparoundMode && shows(this.visible),
    );
  }

  resize(columns: number, rows: number): void {
    this.terminal.resize(columns, rows);
    this.stty("cols", String(columns), "rows", String(rows));
  }

  /** Reads or sets the modes of the pseudo-terminal. */
  stty(...args: string[]): string {
    const [program] = descendantsOf(this.#child.pid as number);
    return execFileSync("stty", ["-F", readlinkSync(`/proc/${program?.pid}/fd/0`), ...args], { encoding: "utf8" });
  }

  #read(from: number): string {
    const buffer = this.terminal.buffer.active;
    const rows = Array.from({ length: buffer.length - from }, (_, row) => buffer.getLine(from + row));
    return rows
      .map((row) => row?.translateToString(true).trimEnd())
      .join("\n")
      .trimEnd();
  }
}
