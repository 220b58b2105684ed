import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { TerminalText } from "../../protocol/terminal-text.ts";

/** How much of a job's output is kept: its start, which often has the address or the first error, and its end. */
const KEPT_CHARACTERS = { start: 20_000, end: 180_000 };
const SAVE_INTERVAL_MS = 1000;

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

export function outputFileOf(folder: string, jobId: string): string {
  return join(folder, `${jobId}.txt`);
}

/** Also keeps its text in a file, which a crash leaves whole and at most a second behind. */
export class SavedOutput extends JobOutput {
  /** The last try to write the file failed. */
  hasFailed = false;
  readonly path: string;
  readonly #withholds: () => Promise<string | undefined>;
  #saving = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #savedAt = -Infinity;

  /** The model can read the file, so `withholds` may give a text to stand there instead. */
  constructor(path: string, withholds: () => Promise<string | undefined>) {
    super();
    this.#withholds = withholds;
    this.path = path;
  }

  override write(piece: string): void {
    super.write(piece);
    const waitMs = Math.max(this.#savedAt + SAVE_INTERVAL_MS - performance.now(), 0);
    this.#timer ??= setTimeout(() => this.save(), waitMs);
  }

  /** Never rejects. */
  save(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#savedAt = performance.now();

    this.#saving = this.#saving.then(async () => {
      try {
        // Not its parents, which would bring back a conversation's folder that another process has deleted.
        await mkdir(dirname(this.path), { mode: 0o700 }).catch(() => {});
        const { text } = this;
        await writeFile(`${this.path}.part`, (await this.#withholds()) ?? text, { mode: 0o600 });
        await rename(`${this.path}.part`, this.path);
        this.hasFailed = false;
      } catch {
        this.hasFailed = true;
      }
    });
    return this.#saving;
  }
}
