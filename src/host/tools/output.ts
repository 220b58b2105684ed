import { lstatSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { messageOf } from "../../protocol/failure.ts";
import type { TerminalText } from "../../protocol/terminal-text.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Outcome } from "./tool.ts";

/** The most that the model gets from one call, not counting a notice of what was cut. */
export const MAX_LINES = 2000;
export const MAX_BYTES = 50 * 1024;
/** The most that is kept on disk from one call. */
export const MAX_SAVED_BYTES = 256 * 1024 * 1024;

/** What one conversation keeps from earlier calls. */
export const MAX_KEPT_BYTES = 1024 ** 3;
export const MAX_KEPT_FILES = 1000;

/** In tokens. From here on, every call may return `MAX_BYTES`. */
const LARGE_WINDOW = 100_000;
/** Code and data take more tokens than prose does. */
const BYTES_PER_TOKEN = 3;
/** Room for the notice of what was cut, which names a file. */
const NOTICE_BYTES = 200;
const MIN_BYTES = 200;

const NEWLINE = 0x0a;
/** With `keep: "ends"`, the start's share. Results and errors mostly come last. */
const HEAD_SHARE = 0.25;

export interface OutputOptions {
  /** `boundary.own.output`. */
  folder: string;
  /** `execution.id`. */
  id: string;
  /** `execution.maxBytes`. */
  maxBytes?: number;
  /** What the model sees of long output: its start, or its start and its end. */
  keep: "head" | "ends";
  maxSavedBytes?: number;
  /** A command's output passes through it before it is measured, cut and saved. */
  terminal?: TerminalText;
}

export type CutOutput = Pick<Outcome, "text" | "outputFile">;

/** A call's share of what its batch may return: together, about a quarter of a window that is not large. */
export function outputBudget(contextWindow: number, calls: number): number {
  if (contextWindow >= LARGE_WINDOW) return MAX_BYTES;

  const share = Math.floor(((contextWindow / 4) * BYTES_PER_TOKEN) / calls) - NOTICE_BYTES;
  return Math.min(Math.max(share, MIN_BYTES), MAX_BYTES);
}

/** For output that is already in memory. */
export function cutOutput(text: string, options: OutputOptions): Promise<CutOutput> {
  const output = new Output(options);
  output.write(text);
  return output.result();
}

/**
 * Takes output of any length in bounded memory, provided that the writer heeds back-pressure, as `pipe` does. Pipe
 * with `{ end: false }`, then call `result`. Trouble with the disk is told in the result and is never an error.
 */
export class Output extends Writable {
  readonly #options: OutputOptions;
  readonly #path: string;
  readonly #maxBytes: number;
  readonly #decoder = new StringDecoder();
  #head: Buffer = Buffer.alloc(0);
  #tail: Buffer = Buffer.alloc(0);
  #bytes = 0;
  #newlines = 0;
  #file: FileHandle | undefined;
  #savedBytes = 0;
  /** Why saving has stopped. */
  #unsaved: string | undefined;

  constructor(options: OutputOptions) {
    super();
    this.#options = options;
    this.#maxBytes = options.maxBytes ?? MAX_BYTES;
    this.#path = join(options.folder, `${options.id}.txt`);
  }

  /** Ends the stream, and gives what the model gets. */
  async result(): Promise<CutOutput> {
    if (!this.writableEnded) this.end();
    await finished(this);
    if (!this.#isLong()) return { text: this.#head.toString() };

    const share = this.#options.keep === "head" ? 1 : HEAD_SHARE;
    const head = startOf(this.#head, Math.floor(this.#maxBytes * share), MAX_LINES * share);
    const tail = endOf(this.#tail, Math.floor(this.#maxBytes * (1 - share)), MAX_LINES * (1 - share));
    const cutBytes = this.#bytes - head.length - tail.length;
    const firstCutLine = countNewlines(head) + 1;
    const notice = `[Cut here: ${cutBytes} bytes from line ${firstCutLine} on, of ${this.#lines()} lines in all. ${this.#whereabouts()}]`;

    const text = `${head}${head.at(-1) === NEWLINE ? "" : "\n"}${notice}${tail.length > 0 ? `\n${tail}` : ""}`;
    return this.#savedBytes > 0 ? { text, outputFile: this.#path } : { text };
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error) => void): void {
    const { terminal } = this.#options;
    const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
    this.#take(terminal ? Buffer.from(terminal.write(this.#decoder.write(bytes))) : bytes).then(() => done(), done);
  }

  override _final(done: (error?: Error) => void): void {
    const { terminal } = this.#options;
    const rest = terminal ? terminal.write(this.#decoder.end()) + terminal.rest : "";
    this.#take(Buffer.from(rest)).then(() => done(), done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    Promise.resolve(this.#file?.close())
      .catch((cause: unknown) => {
        this.#unsaved ??= messageOf(cause);
      })
      .then(() => done(error));
  }

  async #take(chunk: Buffer): Promise<void> {
    const held = this.#isLong() ? undefined : this.#head;

    if (this.#head.length <= MAX_BYTES) this.#head = Buffer.concat([this.#head, chunk.subarray(0, MAX_BYTES + 1)]);
    this.#tail = Buffer.concat([this.#tail, chunk.subarray(-MAX_BYTES)]).subarray(-MAX_BYTES);
    this.#bytes += chunk.length;
    this.#newlines += countNewlines(chunk);

    if (this.#isLong() && this.#unsaved === undefined) await this.#save(held ? Buffer.concat([held, chunk]) : chunk);
  }

  async #save(bytes: Buffer): Promise<void> {
    const { folder, maxSavedBytes = MAX_SAVED_BYTES } = this.#options;
    const fitting = bytes.subarray(0, maxSavedBytes - this.#savedBytes);
    try {
      if (!this.#file) {
        await makeRoom(folder);
        this.#file = await open(this.#path, "wx", 0o600);
      }
      await this.#file.writeFile(fitting);
      this.#savedBytes += fitting.length;
      if (fitting.length < bytes.length) this.#unsaved = "that is the limit for one call";
    } catch (error) {
      this.#unsaved = messageOf(error);
    }
  }

  #lines(): number {
    return this.#newlines + (this.#bytes > 0 && this.#tail.at(-1) !== NEWLINE ? 1 : 0);
  }

  #isLong(): boolean {
    return this.#bytes > this.#maxBytes || this.#lines() > MAX_LINES;
  }

  #whereabouts(): string {
    if (this.#unsaved === undefined) return `The whole output is in ${this.#path}`;
    if (this.#savedBytes === 0) return `The whole output could not be saved: ${this.#unsaved}`;
    return `Only the first ${this.#savedBytes} bytes were saved (${this.#unsaved}), in ${this.#path}`;
  }
}

/** The start of UTF-8 text within both limits. It ends with a whole line, unless that would waste half the room. */
export function startOf(bytes: Buffer, maxBytes: number, maxLines = Infinity): Buffer {
  let end = 0;
  for (let lines = 0; lines < maxLines; lines++) {
    const next = bytes.indexOf(NEWLINE, end) + 1 || bytes.length;
    if (next === end) break;
    if (next > maxBytes) return bytes.subarray(0, end > maxBytes / 2 ? end : characterEdge(bytes, maxBytes, -1));
    end = next;
  }
  return bytes.subarray(0, end);
}

function endOf(bytes: Buffer, maxBytes: number, maxLines: number): Buffer {
  const earliest = bytes.length - maxBytes;
  let start = bytes.length;
  for (let lines = 0; lines < maxLines && start > 0; lines++) {
    const previous = bytes.subarray(0, start - 1).lastIndexOf(NEWLINE) + 1;
    if (previous < earliest) {
      return bytes.subarray(bytes.length - start > maxBytes / 2 ? start : characterEdge(bytes, earliest, 1));
    }
    start = previous;
  }
  return bytes.subarray(start);
}

/** Steps off the continuation bytes of a character, of which there are at most three. */
function characterEdge(bytes: Buffer, index: number, step: 1 | -1): number {
  let edge = index;
  while (Math.abs(edge - index) < 3 && ((bytes[edge] ?? 0) & 0xc0) === 0x80) edge += step;
  return edge;
}

function countNewlines(bytes: Buffer): number {
  let count = 0;
  for (let index = 0; index < bytes.length; index++) {
    if (bytes[index] === NEWLINE) count++;
  }
  return count;
}

/** Readies a conversation's output folder for one more file. Past the limits, the oldest files go. */
export async function makeRoom(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });

  const files = [];
  for (const name of await readdir(folder)) {
    await yieldToEventLoop();
    const path = join(folder, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isFile()) files.push({ path, size: stats.size, changedAt: stats.mtimeMs });
  }

  let bytes = 0;
  for (const [index, { path, size }] of files.sort((one, other) => other.changedAt - one.changedAt).entries()) {
    bytes += size;
    if (bytes > MAX_KEPT_BYTES || index >= MAX_KEPT_FILES) await rm(path, { force: true });
  }
}
