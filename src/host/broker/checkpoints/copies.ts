import { hash as digest, subtle } from "node:crypto";
import { promisify } from "node:util";
import { zstdCompress, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { BelayError } from "../../../protocol/failure.ts";
import type { Database } from "../../store/database.ts";
import type { Entry } from "./entry.ts";

/** From this size on, work is done off the main thread. */
export const LARGE_BYTES = 512 * 1024;
/** Smaller files are most of a project's files and few of its bytes, and each would pay for a compressor's start. */
const MIN_COMPRESSED_BYTES = 4096;
const BATCH = { bytes: 5_000_000, count: 4000 };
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

/** Contents and listings, each kept once under its hash. */
export class Copies {
  readonly #rows: BlobRows;
  readonly #pending = new Map<string, Blob>();
  #pendingBytes = 0;
  readonly #trees = new Map<string, Tree>();
  #cachedEntries = 0;

  constructor(rows: BlobRows) {
    this.#rows = rows;
  }

  /** It is stored by the next `flush` at the latest. */
  async save(bytes: Buffer): Promise<string> {
    const large = bytes.length >= LARGE_BYTES;
    const hash = large
      ? Buffer.from(await subtle.digest("SHA-256", bytes as Buffer<ArrayBuffer>)).toString("base64url")
      : hashOf(bytes);
    const small = bytes.length < MIN_COMPRESSED_BYTES;
    if (this.#pending.has(hash) || (!small && this.#rows.has(hash))) return hash;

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

    this.#rows.insert(this.#pending);
    this.#pending.clear();
    this.#pendingBytes = 0;
  }

  read(hash: string): Buffer {
    const blob = this.#pending.get(hash) ?? this.#rows.get(hash);
    const bytes = blob && (blob.compressed ? zstdDecompressSync(blob.data) : Buffer.from(blob.data));
    if (bytes && hashOf(bytes) === hash) return bytes;
    throw new BelayError({ layer: "store", code: "COPY_LOST", message: "A stored copy is missing or damaged." });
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

export function hashOf(content: Buffer | string): string {
  return digest("sha256", content, "base64url");
}

interface Blob {
  compressed: number;
  data: Uint8Array;
}

/** Contents by their hash, and each folder's latest scan. */
export class BlobRows {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  has(hash: string): boolean {
    return this.#database.get("SELECT 1 FROM blobs WHERE hash = ?", hash) !== undefined;
  }

  get(hash: string): Blob | undefined {
    return this.#database.get("SELECT compressed, data FROM blobs WHERE hash = ?", hash);
  }

  insert(blobs: Map<string, Blob>): void {
    this.#database.transaction(() => {
      for (const [hash, { compressed, data }] of blobs) {
        this.#database.run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", hash, compressed, data);
      }
    });
  }

  sizes(): Map<string, number> {
    const rows = this.#database.all<{ hash: string; size: number }>("SELECT hash, length(data) AS size FROM blobs");
    return new Map(rows.map(({ hash, size }) => [hash, size]));
  }

  usedBytes(): number {
    const sql = `SELECT (page_count - freelist_count) * page_size AS bytes
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
    return this.#database.get<{ bytes: number }>(sql)?.bytes ?? 0;
  }

  /** `generation` grows whenever blobs are removed. `keptBytes` is what was in use after the latest collection. */
  collection(): { generation: number; keptBytes: number } {
    const sql = "SELECT generation, kept_bytes AS keptBytes FROM collection";
    return this.#database.get(sql) ?? { generation: 0, keptBytes: 0 };
  }

  /** Removes these blobs, and the scans of all folders but those named. */
  sweep(hashes: string[], keptFolders: string[]): void {
    for (const hash of hashes) this.#database.run("DELETE FROM blobs WHERE hash = ?", hash);
    const folders = JSON.stringify(keptFolders);
    this.#database.run("DELETE FROM folders WHERE path NOT IN (SELECT value FROM json_each(?))", folders);

    const sql = "UPDATE collection SET generation = generation + ?, kept_bytes = ?";
    this.#database.run(sql, Math.sign(hashes.length), this.usedBytes());
    this.#database.exec("PRAGMA incremental_vacuum");
  }

  /** Makes what is committed survive a power cut, unless another process is reading just now. */
  flush(): void {
    this.#database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  latestScan(folder: string): string | undefined {
    return this.#database.get<{ entry: string }>("SELECT entry FROM folders WHERE path = ?", folder)?.entry;
  }

  setLatestScan(folder: string, entry: string): void {
    const sql = "INSERT INTO folders VALUES (?1, ?2) ON CONFLICT DO UPDATE SET entry = ?2 WHERE entry != ?2";
    this.#database.run(sql, folder, entry);
  }
}
