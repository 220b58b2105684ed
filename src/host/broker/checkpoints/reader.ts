import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFile,
  readFileSync,
  readSync,
  type Stats,
} from "node:fs";
import { dirname, sep } from "node:path";
import { promisify } from "node:util";
import { BelayError } from "../../../protocol/failure.ts";
import { isReal, linkTarget, onDisk } from "../../base/byte-paths.ts";
import type { Handle } from "../../sandbox/inspect.ts";
import { codeOf } from "../../tools/files/names.ts";
import { type Copies, LARGE_BYTES } from "./copies.ts";
import { ABSENT, type Entry, type Uncopied, type UncopiedCause } from "./entry.ts";
import { openRegular } from "./large.ts";
import { readMetadata } from "./metadata.ts";

const GONE = new Set(["ENOENT", "ENOTDIR", "ELOOP"]);
const REFUSED = new Set(["EACCES", "EPERM", "ENAMETOOLONG"]);

/** A second write within one tick of the file system's clock can leave the status as it was. */
const TICK_MS = { fine: 50, wholeSeconds: 2100 };

/** Spares the disk a write for each file that is read. Only Linux has it, and only for a file's owner. */
const NO_ACCESS_TIME = constants.O_NOATIME ?? 0;
const OWN_USER = process.geteuid?.();

/** Reads single paths into entries, and keeps a copy of each file. It never follows a link. */
export class Reader {
  readonly copies: Copies;
  readonly maxFileBytes: number;
  /** A file past this size is a large one. It is never in memory whole, and its copy is a file of its own. */
  readonly maxSmallBytes: number;

  constructor(copies: Copies, maxFileBytes: number, maxSmallBytes: number) {
    this.copies = copies;
    this.maxFileBytes = maxFileBytes;
    this.maxSmallBytes = maxSmallBytes;
  }

  /** What is at a real path, ignored or not. Nothing is, if a link has taken the place of one of its folders. */
  async look(path: string): Promise<Entry> {
    if (path.split(sep).some(isOwnData)) return { kind: "uncopied", cause: "repository", stamp: "" };

    try {
      return isReal(dirname(path)) ? await this.read(path, lstatSync(onDisk(path))) : ABSENT;
    } catch (error) {
      return entryAfter(error);
    }
  }

  /** Throws what the file system throws: see `entryAfter`. */
  async read(path: string, stats: Stats): Promise<Entry> {
    const mode = stats.mode & 0o7777;
    if (stats.isDirectory())
      return { kind: "folder", mode, modifiedMs: stats.mtimeMs, metadata: readMetadata(path, stats) };
    if (stats.isSymbolicLink()) return { kind: "link", target: linkTarget(path), modifiedMs: stats.mtimeMs };
    if (!stats.isFile()) return { kind: "uncopied", cause: "special", stamp: String(stats.ino) };
    if (stats.size > this.maxSmallBytes) {
      using handle = stats.size <= this.maxFileBytes ? openRegular(path) : undefined;
      const entry = handle && (await this.readLarge(handle));
      return entry ? { ...entry, metadata: readMetadata(path, stats) } : uncopied("oversized", stats);
    }

    const facts = factsOf(stats);
    const bytes = await readRegular(path, this.maxSmallBytes, stats.uid === OWN_USER ? NO_ACCESS_TIME : 0);
    if (!bytes) return uncopied("unreadable", stats);

    const metadata = readMetadata(path, stats);
    return { kind: "file", mode, hash: await this.copies.save(bytes), ...facts, metadata };
  }

  /** Gives nothing if the disk has no room for it, or it is being written. */
  async readLarge(handle: Handle): Promise<Entry | undefined> {
    const stats = fstatSync(handle.fd);
    const facts = factsOf(stats);
    try {
      const hash = await this.copies.large.save(handle);
      return hash === undefined ? undefined : { kind: "file", mode: stats.mode & 0o7777, hash, ...facts };
    } catch (error) {
      if (error instanceof BelayError || codeOf(error) === "ENOSPC") return undefined;
      throw error;
    }
  }
}

/** Gives nothing if the path has meanwhile become something else, or leads elsewhere. */
export async function readRegular(path: string, maxBytes: number, flags = 0): Promise<Buffer | undefined> {
  const descriptor = openSync(onDisk(path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK | flags);
  try {
    const stats = fstatSync(descriptor);
    const isInPlace = process.platform === "linux" ? linkTarget(`/proc/self/fd/${descriptor}`) === path : isReal(path);
    if (!stats.isFile() || stats.size > maxBytes || !isInPlace) return undefined;
    if (stats.size >= LARGE_BYTES) return await promisify(readFile)(descriptor);

    // Asking for a byte more shows in the same call that the file ends where its status says.
    const room = Buffer.allocUnsafe(stats.size + 1);
    const read = readSync(descriptor, room, 0, room.length, 0);
    return read === stats.size ? room.subarray(0, read) : readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** What an error says about a path. One that says nothing, such as a disk's failure, is thrown again. */
export function entryAfter(error: unknown, stats?: Stats): Entry {
  const code = codeOf(error) ?? "";
  if (GONE.has(code)) return ABSENT;
  if (REFUSED.has(code)) return { kind: "uncopied", cause: "unreadable", stamp: stats ? stampOf(stats) : "" };
  throw error;
}

export function uncopied(cause: UncopiedCause, stats: Stats): Uncopied {
  return { kind: "uncopied", cause, stamp: stampOf(stats) };
}

export function stampOf({ ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}

function factsOf(stats: Stats): { stamp?: string; unsettled?: string; shared?: true } {
  const shared = stats.nlink > 1 || undefined;
  return isSettled(stats) ? { stamp: stampOf(stats), shared } : { unsettled: stampOf(stats), shared };
}

/** A file's stamp, settled or not. */
export function statusOf(entry: Entry): string | undefined {
  return entry.kind === "file" ? (entry.stamp ?? entry.unsettled) : undefined;
}

export function timeOf(entry: Entry): number | undefined {
  if (entry.kind === "folder" || entry.kind === "link") return entry.modifiedMs;
  const time = statusOf(entry)?.split(" ")[2];
  return time ? Number(time) : undefined;
}

export function sizeIn(stamp: string): number {
  return Number.parseInt(stamp.slice(stamp.indexOf(" ")), 10);
}

/** Whether any change from now on is sure to change the stamp. Ask before reading what the stamp is to stand for. */
export function isSettled({ ctimeMs }: Stats, nowMs: number = Date.now()): boolean {
  return nowMs - ctimeMs > (ctimeMs % 10 === 0 ? TICK_MS.wholeSeconds : TICK_MS.fine);
}

/** What a move leaves of a stamp. */
export function lastingPart(stamp: string): string {
  return stamp.split(" ", 3).join(" ");
}

/** A repository's or an agent's. */
export function isOwnData(name: string): boolean {
  return /^\.(git|aionrs)$/i.test(name);
}
