import type { Database } from "./database.ts";

export interface Blob {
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
