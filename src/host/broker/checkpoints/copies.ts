import { hash as digest, subtle } from "node:crypto";
import { statSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { promisify } from "node:util";
import { zstdCompress, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { Queries } from "../../store/database.ts";
import { requireRoom } from "../../store/space.ts";
import { ABSENT, type Entry } from "./entry.ts";
import { copyLost, LargeCopies } from "./large.ts";

/** The first release's scans lack metadata, which a rewind would then take from the files. They are made anew. */
const SCAN_FORMAT = 2;
/** From this size on, work is done off the main thread. */
export const LARGE_BYTES = 512 * 1024;
/** Smaller files are most of a project's files and few of its bytes, and each would pay for a compressor's start. */
const MIN_COMPRESSED_BYTES = 4096;
const BATCH = { bytes: 5_000_000, count: 4000 };
/** So little may come out of the headroom, and work on small files goes on. */
const UNCHECKED_BYTES = 128 * 1024;
const MAX_CACHED_ENTRIES = 250_000;

/** A scanned folder. The latest is also the cache that spares a scan from reading files that have not changed. */
export interface Tree {
  /** Identifies the ignore rules under which it was made. */
  rules: string;
  entries: Map<string, Entry>;
  /** Kept in memory only. */
  listing?: Listing;
}

/** Every name in a folder. It need not be read again while the folder has this stamp. */
export interface Listing {
  stamp: string | undefined;
  names: string[];
}

interface Blob {
  compressed: number;
  data: Uint8Array;
}

/** Contents and listings, each kept once under its hash, and each folder's latest scan. */
export class Copies extends Queries {
  readonly large: LargeCopies = new LargeCopies(join(dirname(this.database.file), "large"));
  /** Grows whenever saved contents could not be stored. */
  losses = 0;
  #flushedBytes = 0;
  readonly #pending = new Map<string, Blob>();
  #pendingBytes = 0;
  readonly #trees = new Map<string, Tree>();
  #cachedEntries = 0;

  /** It is stored by the next `flush` at the latest. */
  async save(bytes: Buffer): Promise<string> {
    const large = bytes.length >= LARGE_BYTES;
    const hash = large
      ? Buffer.from(await subtle.digest("SHA-256", bytes as Buffer<ArrayBuffer>)).toString("base64url")
      : hashOf(bytes);
    const small = bytes.length < MIN_COMPRESSED_BYTES;
    if (small ? this.#pending.has(hash) : this.has(hash)) return hash;

    let packed = bytes;
    if (!small) packed = large ? await promisify(zstdCompress)(bytes) : zstdCompressSync(bytes);

    const blob = packed.length < bytes.length ? { compressed: 1, data: packed } : { compressed: 0, data: bytes };
    this.#pending.set(hash, blob);
    this.#pendingBytes += blob.data.length;
    if (this.#pendingBytes > BATCH.bytes || this.#pending.size > BATCH.count) this.flush();
    return hash;
  }

  /** Never call it inside a transaction: a rollback would lose what other scans have saved. */
  flush(): void {
    if (this.#pending.size === 0) return;

    try {
      if (this.#pendingBytes > UNCHECKED_BYTES) {
        // All that is in the log is written once more, into the database.
        const logBytes = statSync(`${this.database.file}-wal`, { throwIfNoEntry: false })?.size ?? 0;
        requireRoom(dirname(this.database.file), 2 * this.#pendingBytes + logBytes);
      }
      this.database.transaction(() => {
        for (const [hash, { compressed, data }] of this.#pending) {
          this.database.run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", hash, compressed, data);
        }
      });
      this.#flushedBytes += this.#pendingBytes;
    } catch (error) {
      this.losses++;
      throw error;
    } finally {
      this.#pending.clear();
      this.#pendingBytes = 0;
    }
  }

  /** How much this process has stored. */
  storedBytes(): number {
    return this.#flushedBytes + this.large.storedBytes;
  }

  has(hash: string): boolean {
    return this.#pending.has(hash) || this.database.get("SELECT 1 FROM blobs WHERE hash = ?", hash) !== undefined;
  }

  read(hash: string): Buffer {
    const blob =
      this.#pending.get(hash) ?? this.database.get<Blob>("SELECT compressed, data FROM blobs WHERE hash = ?", hash);
    const bytes = blob && (blob.compressed ? zstdDecompressSync(blob.data) : Buffer.from(blob.data));
    if (bytes && hashOf(bytes) === hash) return bytes;
    throw copyLost();
  }

  async saveTree(tree: Tree): Promise<string> {
    const hash = await this.save(Buffer.from(JSON.stringify([tree.rules, [...tree.entries]])));
    this.#remember(hash, tree);
    return hash;
  }

  /** Empty for anything but a scanned folder. */
  treeOf(entry: Entry): Tree {
    if (entry.kind !== "folder" || !entry.tree) return { rules: "", entries: new Map() };

    let tree = this.#trees.get(entry.tree);
    if (!tree) {
      const [rules, entries] = JSON.parse(this.read(entry.tree).toString());
      tree = { rules, entries: new Map(entries) };
    }
    this.#remember(entry.tree, tree);
    return tree;
  }

  latestScan(folder: string): Entry {
    const row = this.database.get<{ entry: string }>("SELECT entry FROM folders WHERE path = ?", folder);
    const { format, ...entry } = JSON.parse(row?.entry ?? "{}");
    return format === SCAN_FORMAT ? entry : ABSENT;
  }

  latestScans(): Map<string, Entry> {
    const rows = this.database.all<{ path: string; entry: string }>("SELECT path, entry FROM folders");
    return new Map(rows.map(({ path, entry }) => [path, JSON.parse(entry)]));
  }

  setLatestScan(folder: string, entry: Entry): void {
    const sql = "INSERT INTO folders VALUES (?1, ?2) ON CONFLICT DO UPDATE SET entry = ?2 WHERE entry != ?2";
    this.database.run(sql, folder, JSON.stringify({ ...entry, format: SCAN_FORMAT }));
  }

  #remember(hash: string, tree: Tree): void {
    if (!this.#trees.delete(hash)) this.#cachedEntries += tree.entries.size + 1;
    this.#trees.set(hash, tree);
    if (this.#cachedEntries <= MAX_CACHED_ENTRIES) return;

    for (const [oldest, { entries }] of this.#trees) {
      if (this.#cachedEntries <= MAX_CACHED_ENTRIES / 2) break;
      this.#trees.delete(oldest);
      this.#cachedEntries -= entries.size + 1;
    }
  }
}

/** `path` is from the scanned folder. */
export function entryAt(copies: Copies, scanned: Entry, path: string): Entry {
  const names = path.replaceAll(sep, "/").split("/").filter(Boolean);
  return names.reduce((entry, name) => copies.treeOf(entry).entries.get(name) ?? ABSENT, scanned);
}

export function hashOf(content: Buffer | string): string {
  return digest("sha256", content, "base64url");
}
