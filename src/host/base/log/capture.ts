import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Capture } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import type { Fields } from "../redact.ts";
import { parseLine, sizeOf } from "./files.ts";

const HOUR_MS = 3_600_000;
const MAX_FILE_BYTES = 64 * 2 ** 20;

/** Content that the person has asked to keep for a while. Every process of the home goes by the same deadline. */
export class CaptureFolder {
  readonly #folder: string;
  readonly #deadlineFile: string;
  /** An agent's last words can come after its conversation is gone. */
  readonly #forgotten = new Set<unknown>();

  constructor({ logs }: Pick<Home, "logs">) {
    this.#folder = join(logs, "capture");
    this.#deadlineFile = join(this.#folder, "until");
  }

  /** Deletes what was captured, if its time is up. */
  state(): Capture {
    if (!existsSync(this.#folder)) return { until: null };
    // An empty folder is one that is being made.
    if (!existsSync(this.#deadlineFile)) return this.#listFiles().length > 0 ? this.set(null) : { until: null };

    const until = Date.parse(readFileSync(this.#deadlineFile, "utf8").trim());
    return until > Date.now() ? { until } : this.set(null);
  }

  /** Null stops it and deletes it. */
  set(hours: number | null): Capture {
    if (hours === null) {
      rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
      return { until: null };
    }

    // What has expired must not get a new lease.
    this.state();
    const until = Date.now() + Math.round(hours * HOUR_MS);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileAtomic.sync(this.#deadlineFile, `${new Date(until).toISOString()}\n`, { mode: 0o600 });
    return { until };
  }

  /** `make` is called only while capture is on. */
  write(make: () => Fields): void {
    try {
      if (this.state().until === null) return;

      const record = make();
      const file = this.#fileOf(record.conversationId);
      const room = MAX_FILE_BYTES - sizeOf(file);
      if (room <= 0 || this.#forgotten.has(record.conversationId)) return;

      let lines = JSON.stringify(record);
      if (Buffer.byteLength(lines) >= room) {
        lines += `\n${JSON.stringify({ ...record, event: "capture.full", content: undefined })}`;
      }
      appendFileSync(file, `${lines}\n`, { mode: 0o600 });
    } catch {
      // Like the log, it must never fail a turn.
    }
  }

  /** The records that have this conversation, run or correlation id. */
  read(id: string): Fields[] {
    if (this.state().until === null) return [];

    return this.#listFiles()
      .flatMap((file) => readFileSync(file, "utf8").split("\n"))
      .flatMap<Fields>((line) => (line.includes(id) && parseLine(line)) || [])
      .filter(({ conversationId, runId, correlationId }) => [conversationId, runId, correlationId].includes(id));
  }

  forget(id: ConversationId): void {
    if (existsSync(this.#folder)) this.#forgotten.add(id);
    rmSync(this.#fileOf(id), { force: true });
  }

  #fileOf(id: unknown): string {
    return join(this.#folder, `${/^[\da-f-]{36}$/.test(String(id)) ? id : "host"}.jsonl`);
  }

  #listFiles(): string[] {
    return readdirSync(this.#folder).flatMap((name) => (name.endsWith(".jsonl") ? join(this.#folder, name) : []));
  }
}
