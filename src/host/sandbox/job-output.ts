import { TerminalText } from "../../protocol/terminal-text.ts";

/** How much of a job's output is kept: its start, which often has the address or the first error, and its end. */
export const KEPT_CHARACTERS = { start: 20_000, end: 180_000 };

/** Output without end in bounded memory, as a terminal would show it. */
export class JobOutput {
  readonly #terminal = new TerminalText();
  #start = "";
  #end = "";
  #dropped = 0;

  get text(): string {
    const later = this.#end + this.#terminal.rest;
    const room = KEPT_CHARACTERS.start - this.#start.length + KEPT_CHARACTERS.end;
    const dropped = this.#dropped + Math.max(later.length - room, 0);
    const gap = dropped > 0 ? `\n[${dropped} characters were not kept]\n` : "";
    return (this.#start + gap + later.slice(-room)).toWellFormed();
  }

  write(piece: string): void {
    const settled = this.#terminal.write(piece);
    const room = KEPT_CHARACTERS.start - this.#start.length;
    this.#start += settled.slice(0, room);
    this.#end += settled.slice(room);
    if (this.#end.length <= 2 * KEPT_CHARACTERS.end) return;

    this.#dropped += this.#end.length - KEPT_CHARACTERS.end;
    this.#end = this.#end.slice(-KEPT_CHARACTERS.end);
  }
}
