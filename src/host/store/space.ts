import { randomBytes } from "node:crypto";
import { existsSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { BelayError } from "../../protocol/failure.ts";
import { say } from "../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Home } from "../base/home.ts";
import type { Database } from "./database.ts";

const MEGABYTE = 1024 * 1024;
const MAX_HEADROOM_BYTES = 256 * MEGABYTE;
const MAX_RESERVE_BYTES = 4 * MEGABYTE;
const MAX_STEP_BYTES = 8 * MEGABYTE;
/** Rewriting a database blocks its users, for about a second at this size. */
const MAX_REWRITTEN_BYTES = 128 * MEGABYTE;

export function freeBytes(folder: string): number {
  return measure(folder).free;
}

/** Throws unless the disk can take this much, and still has room for the conversations and the person's own work. */
export function requireRoom(folder: string, bytes: number): void {
  const { free, total } = measure(folder);
  const headroom = Math.min(MAX_HEADROOM_BYTES, total / 5);
  if (total === 0 || free - bytes >= headroom) return;

  const message = say("system.diskNearlyFull", { folder, headroom: Math.ceil(headroom / MEGABYTE) });
  throw new BelayError({ layer: "store", code: "DISK_FULL", message, hint: say("system.freeAndContinue") });
}

/** Deleting rows takes room before it gives any, so a file holds some back. */
export function keepReserve({ root, reserveFile }: Home): void {
  if (statSync(reserveFile, { throwIfNoEntry: false })?.size) return;

  const { free, total } = measure(root);
  const bytes = Math.floor(Math.min(MAX_RESERVE_BYTES, total / 8));
  try {
    // A file system that compresses would store zeros in no room at all.
    if (free > 2 * bytes) writeFileSync(reserveFile, randomBytes(bytes), { mode: 0o600 });
  } catch {
    // A quota can be used up on a disk that has room. The next start tries again.
    rmSync(reserveFile, { force: true });
  }
}

/** Call it before a delete. */
export function releaseReserveIfFull({ root, reserveFile }: Home): void {
  if (existsSync(reserveFile) && freeBytes(root) < MAX_RESERVE_BYTES) rmSync(reserveFile, { force: true });
}

/** Gives a database's free pages back to the disk, in steps that even a nearly full one has room for. */
export async function shrink(database: Database): Promise<void> {
  const read = (name: string): number => database.get<Record<string, number>>(`PRAGMA ${name}`)?.[name] ?? 0;
  const folder = dirname(database.file);
  const pageBytes = read("page_size");

  // One from the first release can only be rewritten whole. From then on it can go in steps too.
  if (read("auto_vacuum") === 0) {
    const [free, used] = [read("freelist_count"), read("page_count") - read("freelist_count")];
    const isWorthIt = free > used / 4 && used * pageBytes < Math.min(MAX_REWRITTEN_BYTES, freeBytes(folder) / 3);
    if (isWorthIt) database.exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
  }

  while (read("auto_vacuum") !== 0 && read("freelist_count") > 0) {
    const pages = Math.ceil(Math.min(MAX_STEP_BYTES, freeBytes(folder) / 4 + 1) / pageBytes);
    database.transaction(() => database.exec(`PRAGMA incremental_vacuum(${pages})`));
    emptyLog(database);
    await yieldToEventLoop();
  }
  emptyLog(database);
}

/** Moves the write-ahead log into the database and cuts it off, as far as that can be done just now. */
export function emptyLog(database: Database): void {
  const { timeout = 0 } = database.get<{ timeout: number }>("PRAGMA busy_timeout") ?? {};
  try {
    database.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
  } catch (error) {
    // The log stays valid, and a later step may make the room.
    if (!(error instanceof BelayError && error.failure.code === "DISK_FULL")) throw error;
  } finally {
    database.exec(`PRAGMA busy_timeout = ${timeout}`);
  }
}

/** Some file systems report no size at all. */
function measure(folder: string): { free: number; total: number } {
  const { bavail, blocks, bsize } = statfsSync(folder);
  return { free: blocks === 0 ? Number.MAX_SAFE_INTEGER : bavail * bsize, total: blocks * bsize };
}
