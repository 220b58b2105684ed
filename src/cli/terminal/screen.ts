import { paint } from "./output.ts";
import { shorten } from "./text.ts";

const ERASE_LINE = "\r\x1b[2K";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";

/** Keeps a streamed reply, lines of progress and a passing status from running into each other. Takes safe text. */
export class Screen {
  readonly canErase = process.stderr.isTTY && process.env.TERM !== "dumb";
  #replyIsMidLine = false;
  #showsStatus = false;
  #held: (() => void)[] | undefined;

  reply(text: string): void {
    this.#write(() => {
      process.stdout.write(text);
      this.#replyIsMidLine = !text.endsWith("\n");
    });
  }

  progress(lines: string): void {
    this.#write(() => {
      this.#endReplyLine();
      process.stderr.write(`${lines}\n`);
    });
  }

  /** One line that the next output replaces. */
  status(text: string): void {
    if (!this.canErase || this.#held) return;

    this.settle();
    const line = paint("dim", shorten(text, (process.stderr.columns || 80) - 1));
    process.stderr.write(`${WRAP_OFF}${line}${WRAP_ON}`);
    this.#showsStatus = true;
  }

  /** Leaves the cursor at the start of an empty line. */
  settle(): void {
    this.#write(() => this.#endReplyLine());
  }

  /** Keeps other output back while a question is open. */
  async hold<Result>(ask: () => Promise<Result>): Promise<Result> {
    this.settle();
    const held: (() => void)[] = [];
    this.#held = held;
    try {
      return await ask();
    } finally {
      this.#held = undefined;
      for (const write of held) write();
    }
  }

  #write(write: () => void): void {
    if (this.#held) {
      this.#held.push(write);
      return;
    }

    if (this.#showsStatus) process.stderr.write(ERASE_LINE);
    this.#showsStatus = false;
    write();
  }

  #endReplyLine(): void {
    if (this.#replyIsMidLine) process.stdout.write("\n");
    this.#replyIsMidLine = false;
  }
}
