import {
  appendFileSync,
  closeSync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { format, join, parse } from "node:path";
import { LogRecord } from "../../../protocol/traces.ts";
import type { Home } from "../home.ts";

const LIMITS: RotationLimits = { fileBytes: 5 * 2 ** 20, keptBytes: 30 * 2 ** 20 };

export function currentLog({ logs }: Pick<Home, "logs">): string {
  return join(logs, "belay.log");
}

export function appendToLog(home: Pick<Home, "logs">, lines: string, limits = LIMITS): void {
  appendRotating(currentLog(home), lines, limits);
}

interface RotationLimits {
  fileBytes: number;
  /** Of the rotated files together. */
  keptBytes: number;
}

/**
 * Any number of processes may do this at once, with no lock. Each text is one append to a file that is opened afresh,
 * and a full file is renamed to a name that nobody else takes. Two that rotate together only leave one file short.
 */
export function appendRotating(file: string, text: string, { fileBytes, keptBytes }: RotationLimits): void {
  if (sizeOf(file) >= fileBytes) rotate(file, keptBytes);
  appendFileSync(file, text, { mode: 0o600 });
}

/** The latest first. */
export function listRotated(file: string): string[] {
  const { dir, name, ext } = parse(file);
  const rotated = new RegExp(`^${RegExp.escape(name)}\\.\\d{13}-[\\da-f]+${RegExp.escape(ext)}$`);
  return readdirSync(dir)
    .filter((found) => rotated.test(found))
    .sort()
    .reverse()
    .map((found) => join(dir, found));
}

function rotate(file: string, keptBytes: number): void {
  const { dir, name, ext } = parse(file);
  try {
    renameSync(file, format({ dir, name: `${name}.${Date.now()}-${crypto.randomUUID().slice(0, 8)}`, ext }));
  } catch {
    // Another process was first, or holds the file open on Windows. The next append looks again.
    return;
  }

  let newerBytes = 0;
  for (const older of listRotated(file)) {
    const bytes = sizeOf(older);
    if (newerBytes >= keptBytes) rmSync(older, { force: true });
    newerBytes += bytes;
  }
}

export function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}

interface LogQuery {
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
      // A line of an earlier release, which was not screened, does not fit the schema.
      const record = line.includes(id) ? LogRecord.safeParse(parseLine(line)).data : undefined;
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
  for (const file of listRotated(currentLog(home))) yield* read(file);
}

/** Nothing, for a line that a full disk cut short. */
export function parseLine(line: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
