import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { LogRecord } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";
import { currentLog, rotatedLogs } from "./files.ts";

export interface LogQuery {
  /** A correlation, run or conversation id, or the start of one. */
  id?: string;
  /** Only warnings and errors. */
  problems?: boolean;
  /** The latest this many. */
  limit?: number;
}

/** Oldest first, over the rotated files too. It never reads captured content. */
export function readLog(home: Pick<Home, "logs">, { id = "", problems, limit = 1000 }: LogQuery = {}): LogRecord[] {
  const records: LogRecord[] = [];

  for (const bytes of readFiles(home)) {
    if (!bytes.includes(id)) continue;

    for (const line of bytes.toString().split("\n").reverse()) {
      const record = line.includes(id) ? parseRecord(line) : undefined;
      if (!record || (problems && record.level === "info") || (id && idsIn(record, id).length === 0)) continue;
      if (records.push(record) === limit) break;
    }
    if (records.length === limit) break;
  }

  // Processes write in batches, so their records are not quite in order.
  return records.reverse().sort((one, other) => Date.parse(one.time) - Date.parse(other.time));
}

/** Those of the record's ids that begin with `start`. */
export function idsIn({ correlationId, runId, conversationId }: LogRecord, start: string): string[] {
  return [correlationId, runId, conversationId].filter(
    (id): id is string => typeof id === "string" && id.startsWith(start),
  );
}

/** The latest first. The others are listed only after the first is read, so a rotation in between hides nothing. */
function* readFiles(home: Pick<Home, "logs">): Generator<Buffer> {
  const seen = new Set<bigint>();

  function* read(file: string): Generator<Buffer> {
    let descriptor: number | undefined;
    try {
      descriptor = openSync(file, "r");
      const { ino } = fstatSync(descriptor, { bigint: true });
      if (!seen.has(ino)) yield readFileSync(descriptor);
      seen.add(ino);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  }

  yield* read(currentLog(home));
  for (const file of rotatedLogs(home)) yield* read(file);
}

/** Skips a line that a full disk cut short, and one of an earlier release, which was not screened. */
function parseRecord(line: string): LogRecord | undefined {
  try {
    return LogRecord.safeParse(JSON.parse(line)).data;
  } catch {
    return undefined;
  }
}
