/** How far back a command can still write over its output. */
const HELD_CHARACTERS = 16_000;
const MOST_LINES_UP = 200;
/** The cursor goes no further to the right of the text, and an unfinished sequence is waited for no longer. */
const WIDEST = 500;
const LONGEST_SEQUENCE = 4000;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are the subject
/** A control sequence, a string such as a title or a link, a short escape, or a character that moves the cursor. */
const CONTROL = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b\n]*|\x1b[ -/]*([0-~])|[\r\b\x07]/g;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*|[ -/]*)$/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: they are the subject

/** What a terminal would show of this output, without colours. */
export function asShown(output: string): string {
  const text = new TerminalText();
  return text.write(output) + text.rest;
}

/**
 * Follows a command's output as a terminal of endless width would, in bounded memory. A cleared screen stays in the
 * text, as it does in a terminal's history, since it may hold the only word of an error.
 */
export class TerminalText {
  /** Whether any text has been replaced or erased. */
  hasOverwritten = false;

  #settled = "";
  /** The whole lines above the cursor that it can still reach. */
  #above = "";
  #line = "";
  /** The nearest last. */
  #below: string[] = [];
  #column = 0;
  /** A saved place, seen from the cursor. One that is too far up cannot be gone back to. */
  #saved = { up: Infinity, column: 0 };
  #unfinished = "";

  /** What follows all that `write` has returned. It may yet change. */
  get rest(): string {
    const lines = [this.#line, ...this.#below.toReversed()];
    const used = lines.slice(0, lines.findLastIndex(Boolean) + 2);
    return (this.#above + used.join("\n")).toWellFormed();
  }

  /** Returns the text that nothing can change any more. */
  write(piece: string): string {
    const whole = this.#unfinished + piece;
    this.#unfinished = UNFINISHED.exec(whole.slice(-LONGEST_SEQUENCE))?.[0] ?? "";
    const output = whole.slice(0, whole.length - this.#unfinished.length);

    let from = 0;
    for (const { 0: control, 1: parameters, 2: final, 3: short, index } of output.matchAll(CONTROL)) {
      this.#print(output.slice(from, index));
      from = index + control.length;

      if (final) this.#obey(final, Number.parseInt(parameters ?? "", 10) || 0);
      else if (control === "\r") this.#column = 0;
      else if (control === "\b") this.#obey("D", 1);
      else if (short) this.#obey({ 7: "s", 8: "u", M: "A", c: "H" }[short] ?? "", 0);
    }
    this.#print(output.slice(from));

    const settled = this.#settled;
    this.#settled = "";
    return settled.toWellFormed();
  }

  #print(text: string): void {
    let from = 0;
    for (let end = text.indexOf("\n"); end !== -1; end = text.indexOf("\n", from)) {
      this.#put(text.slice(from, end));
      const isAtBottom = this.#below.length === 0;
      this.#above += `${this.#line}\n`;
      this.#line = this.#below.pop() ?? "";
      this.#column = 0;
      this.#saved.up++;

      // Lines that cover nothing are taken all at once.
      from = (isAtBottom ? text.lastIndexOf("\n") : end) + 1;
      const lines = text.slice(end + 1, from);
      this.#above += lines;
      if (this.#saved.up < MOST_LINES_UP) this.#saved.up += lines.split("\n", MOST_LINES_UP).length - 1;
    }
    this.#put(text.slice(from));

    if (this.#above.length > 2 * HELD_CHARACTERS) {
      const cut = this.#above.indexOf("\n", this.#above.length - HELD_CHARACTERS) + 1;
      this.#settled += this.#above.slice(0, cut);
      this.#above = this.#above.slice(cut);
    }
  }

  #put(text: string): void {
    if (text === "") return;

    const [line, column] = [this.#line, this.#column];
    this.#column += text.length;
    if (column >= line.length) this.#line = line.padEnd(column) + text;
    else this.#replaceLine(line.slice(0, column) + text + line.slice(this.#column));

    if (this.#column < HELD_CHARACTERS) return;
    this.#settled += this.#above + this.#line;
    [this.#above, this.#line, this.#column] = ["", "", 0];
  }

  #replaceLine(line: string): void {
    this.hasOverwritten ||= line !== this.#line;
    this.#line = line;
  }

  /** By the last character of a control sequence. Colours and modes change no text. */
  #obey(command: string, value: number): void {
    const count = Math.max(value, 1);
    const moveTo = (column: number): void => {
      this.#column = Math.max(0, Math.min(column, Math.max(this.#line.length, WIDEST)));
    };

    if (command === "A" || command === "F") this.#moveUp(count);
    if (command === "B" || command === "E") this.#moveUp(-count);
    if (command === "E" || command === "F") moveTo(0);
    if (command === "C") moveTo(this.#column + count);
    if (command === "D") moveTo(this.#column - count);
    if (command === "G") moveTo(count - 1);
    if (command === "K" || (command === "J" && value === 0)) this.#erase(value, command === "J");
    if (command === "H" || command === "f" || (command === "J" && value === 2)) this.#startScreen();
    if (command === "s") this.#saved = { up: 0, column: this.#column };
    if (command === "u" && this.#saved.up < MOST_LINES_UP) {
      this.#moveUp(this.#saved.up);
      moveTo(this.#saved.column);
    }
  }

  #moveUp(lines: number): void {
    for (let left = lines; left > 0 && this.#above !== "" && this.#below.length < MOST_LINES_UP; left--) {
      const start = this.#above.slice(0, -1).lastIndexOf("\n") + 1;
      this.#below.push(this.#line);
      this.#line = this.#above.slice(start, -1);
      this.#above = this.#above.slice(0, start);
      this.#saved.up--;
    }
    for (let left = -lines; left > 0 && this.#below.length > 0; left--) {
      this.#above += `${this.#line}\n`;
      this.#line = this.#below.pop() ?? "";
      this.#saved.up++;
    }
  }

  /** 0 is from the cursor on, 1 up to it, and 2 the whole line. */
  #erase(part: number, alsoBelow: boolean): void {
    const [line, column] = [this.#line, this.#column];
    if (part === 1) this.#replaceLine((" ".repeat(column + 1) + line.slice(column + 1)).trimEnd());
    else this.#replaceLine(part === 0 ? line.slice(0, column) : "");
    if (alsoBelow && this.#below.splice(0).some(Boolean)) this.hasOverwritten = true;
  }

  #startScreen(): void {
    this.#moveUp(-MOST_LINES_UP);
    this.#settled += this.#above + (this.#line === "" ? "" : `${this.#line}\n`);
    [this.#above, this.#line, this.#column] = ["", "", 0];
  }
}
