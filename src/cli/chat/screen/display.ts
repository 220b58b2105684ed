import {
  CURSOR_MARKER,
  ProcessTerminal,
  setCapabilities,
  TuiMainScreen,
  truncateToWidth,
  visibleWidth,
} from "@earendil-works/pi-tui";
import { aroundSuspension } from "../../suspend.ts";
import { prose } from "../../terminal/text.ts";

export interface Frame {
  /** Printed once, above the rest. From then on they are the terminal's, to wrap, scroll and keep. */
  final: string[];
  /** Redrawn in place. Those that the screen has no room for are dropped from the top. */
  live: string[];
  /** The live lines take the terminal's second screen, which leaves no trace. */
  fillsScreen?: boolean;
}

const ERASE_LINE = "\r\x1b[2K";
/** From the second column, since tmux saves a screen that is erased from its corner in the scrollback. */
const ERASE_BELOW = `${ERASE_LINE}\x1b[C\x1b[J\r`;
const [WRAP_OFF, WRAP_ON] = ["\x1b[?7l", "\x1b[?7h"];
const [SECOND_SCREEN, FIRST_SCREEN] = ["\x1b[?1049h\x1b[H", "\x1b[?1049l"];
const [HOLD, SHOW] = ["\x1b[?2026h\x1b[?25l", "\x1b[?2026l"];

// biome-ignore lint/suspicious/noControlCharactersInRegex: the library's marks for the cursor
const MARKS = /\x1b_[^\x07]*\x07/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: colours and weights
const STYLES = /(\x1b\[[\d;]*m)/;

/** The live lines as they stand on one of the terminal's two screens. */
interface Drawn {
  lines: string[];
  width: number;
  cursor: { row: number; column: number };
}

const NOTHING: Drawn = { lines: [], width: 0, cursor: { row: 0, column: 0 } };

/**
 * The library's input and timing, with drawing of its own. The library redraws a whole document, and erases the
 * scrollback when a line above the screen or the size changes. This never goes above its live lines.
 */
export class Display extends TuiMainScreen {
  readonly #draw: (width: number, height: number) => Frame;
  #drawn = NOTHING;
  /** The first screen, while the second shows. */
  #covered: Drawn | undefined;

  constructor(draw: (width: number, height: number) => Frame) {
    super(new ProcessTerminal());
    this.#draw = draw;
    this.stopped = true;
    // A link shows its address, so that a model cannot hide one behind other words.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });

    // A terminal that has gone away is reported by SIGHUP.
    process.stdin.on("error", () => {});
    process.on("exit", () => this.stop());
    aroundSuspension(() => this.lend());

    // A warning from elsewhere in the process would land in the editor, and shift every later frame.
    const { write } = process.stderr;
    process.stderr.write = (...output: unknown[]): boolean => {
      if (!this.stopped) {
        this.#clear();
        this.requestRender();
      }
      return Reflect.apply(write, process.stderr, output);
    };
  }

  /** Gives the terminal back as it was, until the result is disposed of. */
  lend(): Disposable {
    const wasShowing = !this.stopped;
    this.stop();
    return { [Symbol.dispose]: () => wasShowing && this.start() };
  }

  /** It draws at once. The library would go on waiting for a frame that was asked for while it stood still. */
  override start(): void {
    if (this.stopped) super.start();
    this.renderNow();
  }

  override stop(): void {
    if (this.stopped) return;
    try {
      super.stop();
    } catch {
      // The terminal has been closed.
    }
  }

  ring(): void {
    this.terminal.write("\x07");
  }

  protected override beforeTerminalStop(): void {
    this.#clear();
  }

  #clear(): void {
    this.terminal.write(this.#switchScreen(false) + this.#erase());
  }

  protected override doRender(): void {
    if (this.stopped) return;

    const { columns: width, rows: height } = this.terminal;
    const { final, live, fillsScreen = false } = this.#draw(width, height);
    const shown = live.slice(-height);
    const row = shown.findIndex((line) => line.includes(CURSOR_MARKER));
    const column = Math.min(visibleWidth(shown[row]?.split(CURSOR_MARKER)[0] ?? ""), width - 1);

    let output = "";
    if (final.length > 0) {
      output += this.#switchScreen(false) + this.#erase() + final.map((line) => `${disarm(line)}\r\n`).join("");
    }
    output += this.#switchScreen(fillsScreen);
    if (width !== this.#drawn.width || this.#drawn.lines.length > height) output += this.#erase();

    const lines = shown.map((line) => truncateToWidth(disarm(line).replaceAll("\t", "    "), width, "…"));
    output += this.#update({ lines, width, cursor: { row: row < 0 ? lines.length - 1 : row, column } });
    this.terminal.write(`${HOLD}${output}${row < 0 ? "" : "\x1b[?25h"}${SHOW}`);
  }

  /** Wrapping is off, so that a character which the terminal draws wider than expected cannot shift the rows. */
  #update(next: Drawn): string {
    const { lines: old, cursor } = this.#drawn;
    let row = cursor.row;
    const moveTo = (wanted: number): string => {
      const [from, to] = [row, wanted];
      row = wanted;
      return to < from ? `\x1b[${from - to}A` : "\n".repeat(to - from);
    };

    let output = WRAP_OFF;
    for (const [index, line] of next.lines.entries()) {
      if (line !== old[index]) output += moveTo(index) + ERASE_LINE + line;
    }
    if (old.length > next.lines.length) output += moveTo(next.lines.length) + ERASE_BELOW;

    this.#drawn = next;
    return `${output}${moveTo(Math.max(next.cursor.row, 0))}\x1b[${next.cursor.column + 1}G${WRAP_ON}`;
  }

  /** A terminal that has become narrower has wrapped the lines above the cursor. */
  #erase(): string {
    const { lines, width, cursor } = this.#drawn;
    const { columns } = this.terminal;
    const rowsOf = (line: string): number => (columns < width ? Math.ceil(visibleWidth(line) / columns) || 1 : 1);
    const up = lines.slice(0, cursor.row).reduce((sum, line) => sum + rowsOf(line), 0);
    const rows = up + Math.floor(cursor.column / columns);

    this.#drawn = NOTHING;
    if (this.#covered) return `\x1b[H${ERASE_BELOW}`;
    return lines.length === 0 ? "" : `${rows > 0 ? `\x1b[${rows}A` : ""}${ERASE_BELOW}`;
  }

  #switchScreen(toSecond: boolean): string {
    if (toSecond === (this.#covered !== undefined)) return "";

    [this.#drawn, this.#covered] = toSecond ? [NOTHING, this.#drawn] : [this.#covered ?? NOTHING, undefined];
    return toSecond ? SECOND_SCREEN : FIRST_SCREEN;
  }
}

/** Foreign text is made safe where it is drawn. This is the second guard: nothing but a style gets through. */
function disarm(line: string): string {
  const parts = line.replace(MARKS, "").split(STYLES);
  const safe = parts.map((part, index) => (index % 2 === 1 ? part : prose(part).replaceAll("\n", " "))).join("");
  return safe.trimEnd() + (parts.length > 1 ? "\x1b[0m" : "");
}
