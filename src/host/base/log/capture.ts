import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Capture } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import type { Fields } from "../redact.ts";

const HOUR_MS = 3_600_000;
const MAX_FILE_BYTES = 64 * 2 ** 20;

/** Content that the person has asked to keep for a while. Every process of the home goes by the same deadline. */
export interface CaptureFolder {
  /** Deletes what was captured, if its time is up. */
  state(): Capture;
  /** Null stops it and deletes it. */
  set(hours: number | null): Capture;
  /** `make` is called only while capture is on. It never throws. */
  write(make: () => Fields): void;
  /** The records that have this conversation, run or correlation id. */
  read(id: string): Fields[];
  forget(id: ConversationId): void;
}

export function openCapture({ logs }: Pick<Home, "logs">): CaptureFolder {
  const folder = join(logs, "capture");
  const deadlineFile = join(folder, "until");
  const fileOf = (id: unknown): string => join(folder, `${/^[\da-f-]{36}$/.test(String(id)) ? id : "host"}.jsonl`);
  /** An agent's last words can come after its conversation is gone. */
  const forgotten = new Set<unknown>();

  function clear(): Capture {
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    return { until: null };
  }

  function state(): Capture {
    if (!existsSync(folder)) return { until: null };
    // An empty folder is one that is being made.
    if (!existsSync(deadlineFile)) return listFiles().length > 0 ? clear() : { until: null };

    const until = Date.parse(readFileSync(deadlineFile, "utf8").trim());
    return until > Date.now() ? { until } : clear();
  }

  function listFiles(): string[] {
    return readdirSync(folder)
      .filter((name) => name.endsWith(".jsonl"))
      .map((name) => join(folder, name));
  }

  return {
    state,

    set(hours) {
      if (hours === null) return clear();

      // What has expired must not get a new lease.
      state();
      const until = Date.now() + Math.round(hours * HOUR_MS);
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      writeFileAtomic.sync(deadlineFile, `${new Date(until).toISOString()}\n`, { mode: 0o600 });
      return { until };
    },

    write(make) {
      try {
        if (state().until === null) return;

        const record = make();
        if (forgotten.has(record.conversationId)) return;

        const file = fileOf(record.conversationId);
        const bytes = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
        if (bytes >= MAX_FILE_BYTES) return;

        const lines = [JSON.stringify(record)];
        if (bytes + Buffer.byteLength(lines[0] ?? "") >= MAX_FILE_BYTES) {
          lines.push(JSON.stringify({ ...record, event: "capture.full", content: undefined }));
        }
        appendFileSync(file, `${lines.join("\n")}\n`, { mode: 0o600 });
      } catch {
        // Like the log, it must never fail a turn.
      }
    },

    read(id) {
      if (state().until === null) return [];

      return listFiles()
        .flatMap((file) => readFileSync(file, "utf8").split("\n"))
        .flatMap((line) => (line.includes(id) ? parseLine(line) : []))
        .filter(({ conversationId, runId, correlationId }) => [conversationId, runId, correlationId].includes(id));
    },

    forget(id) {
      if (existsSync(folder)) forgotten.add(id);
      rmSync(fileOf(id), { force: true });
    },
  };
}

function parseLine(line: string): Fields[] {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}
