import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { Database } from "../../store/database.ts";
import { codeOf } from "../../tools/files/names.ts";
import { Copies } from "./copies.ts";
import type { Entry } from "./entry.ts";
import { type SetRow, SetRows } from "./sets.ts";

const VERSION = 1;

const SCHEMA = `
  CREATE TABLE blobs (hash TEXT PRIMARY KEY, compressed INTEGER NOT NULL, data BLOB NOT NULL);
  CREATE TABLE collection (generation INTEGER NOT NULL, kept_bytes INTEGER NOT NULL);
  INSERT INTO collection VALUES (0, 0);
  CREATE TABLE folders (path TEXT PRIMARY KEY, entry TEXT NOT NULL);

  CREATE TABLE sets (
    id TEXT PRIMARY KEY,
    conversation_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    workspace TEXT NOT NULL,
    folders TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'open'
  );
  CREATE INDEX sets_by_conversation ON sets (conversation_id, seq);

  CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    set_id TEXT NOT NULL REFERENCES sets ON DELETE CASCADE,
    reach TEXT NOT NULL,
    opening TEXT,
    newest_at_end INTEGER
  );
  CREATE INDEX calls_by_set ON calls (set_id);
  CREATE INDEX open_calls ON calls (id) WHERE newest_at_end IS NULL;

  CREATE TABLE changes (
    call_id INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
    path TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    doubtful INTEGER NOT NULL,
    PRIMARY KEY (call_id, path)
  ) WITHOUT ROWID;
  CREATE INDEX changes_by_path ON changes (path);

  CREATE TABLE gaps (
    set_id TEXT NOT NULL REFERENCES sets ON DELETE CASCADE,
    path TEXT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (set_id, path, cause)
  ) WITHOUT ROWID;
  PRAGMA user_version = ${VERSION}`;

const MAX_ATTEMPTS = 5;
/** Of the cap. The room that is left keeps collections rare. */
const KEPT_SHARE = 0.8;
const GROWTH_SHARE = 0.1;
/** What the database spends on a row besides its content, roughly. */
const ROW_BYTES = 200;

/** Copies and the records that name them share one file, so that a transaction covers both. */
export function openCheckpointDatabase(file: string): Database {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  try {
    // A file that exists is not opened: closing it would release the locks that SQLite holds on it in this process.
    closeSync(openSync(file, "wx", 0o600));
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }

  const database = new Database(file);
  const version = (): number => database.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;

  try {
    if (version() > VERSION) {
      const message = `${file} was written by a newer release of Belay.`;
      throw new BelayError({ layer: "store", code: "DATABASE_TOO_NEW", message });
    }
    if (version() === 0) database.exec("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
    database.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
      PRAGMA journal_size_limit = 8000000; PRAGMA cache_size = -8000`);
    database.transaction(() => version() === 0 && database.exec(SCHEMA));
  } catch (error) {
    database.close();
    throw error;
  }
  return database;
}

/** The checkpoints' own database. */
export class CheckpointStorage {
  readonly database: Database;
  readonly sets: SetRows;
  readonly copies: Copies;

  constructor(file: string) {
    this.database = openCheckpointDatabase(file);
    this.sets = new SetRows(this.database);
    this.copies = new Copies(this.database);
  }

  /**
   * Reads files, then records the result in one transaction. Until then nothing names the new copies, and a collection
   * in any process may remove them; the reading is repeated if there was one.
   */
  async capture<Result>(read: () => Promise<Result>, record: (result: Result) => void): Promise<Result> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { generation } = this.#collection();
      const isIntact = (): boolean => this.#collection().generation === generation;

      try {
        const result = await read();
        this.copies.flush();
        const recorded = this.database.transaction(() => {
          if (!isIntact()) return false;
          record(result);
          return true;
        });
        if (recorded) return result;
      } catch (error) {
        if (isIntact()) throw error;
      }
    }
    throw new Error("Old checkpoints were being cleared away the whole time.");
  }

  /** Makes what is committed survive a power cut, unless another process is reading just now. */
  sync(): void {
    this.database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  /** A store whose newest set alone fills the cap is not collected over and over in vain. */
  keepWithin(maxBytes: number): void {
    const used = this.#usedBytes();
    if (used <= maxBytes || used <= this.#collection().keptBytes + maxBytes * GROWTH_SHARE) return;
    this.database.transaction(() => this.#collect(maxBytes));
  }

  forget(conversationId: string): void {
    if (this.sets.select(conversationId, { fromSeq: 0 }).length === 0) return;

    this.database.transaction(() => {
      this.database.run("DELETE FROM sets WHERE conversation_id = ?", conversationId);
      this.#collect(Infinity);
    });
    this.sync();
  }

  /** Keeps the newest sets that fit, and any that are still open, and removes every copy that those do not need. */
  #collect(maxBytes: number): void {
    const { database, sets, copies } = this;
    const blobs = database.all<{ hash: string; size: number }>("SELECT hash, length(data) AS size FROM blobs");
    const sizes = new Map(blobs.map(({ hash, size }) => [hash, size]));
    const needed = new Set<string>();
    const folders = new Set<string>();
    let bytes = 0;

    function mark(entry: Entry, found: Set<string>): void {
      const hash = entry.kind === "file" ? entry.hash : entry.kind === "folder" ? entry.tree : undefined;
      // A file can have the very content of a listing, so listings are told apart while marking.
      const key = `${entry.kind} ${hash}`;
      if (!hash || needed.has(key) || found.has(key)) return;

      found.add(key);
      bytes += (sizes.get(hash) ?? 0) + ROW_BYTES;
      for (const child of copies.treeOf(entry).entries.values()) mark(child, found);
    }

    function markSet(set: SetRow): Set<string> {
      const found = new Set<string>();
      for (const { before, after } of sets.changes(set.id)) {
        bytes += 2 * ROW_BYTES;
        for (const entry of [before, after]) if (entry.kind === "file") mark(entry, found);
      }
      for (const { opening } of sets.openCalls(set.id)) {
        for (const [, entry] of opening?.before ?? []) mark(entry, found);
      }
      for (const folder of JSON.parse(set.folders) as string[]) mark(copies.latestScan(folder), found);
      return found;
    }

    const isFull = (): boolean => bytes > maxBytes * KEPT_SHARE;
    for (const [age, set] of sets.newestFirst().entries()) {
      const mustStay = age === 0 || set.state === "open";
      const found = mustStay || !isFull() ? markSet(set) : [];
      if (!mustStay && isFull()) {
        sets.drop(set.id);
        continue;
      }
      for (const key of found) needed.add(key);
      for (const folder of JSON.parse(set.folders) as string[]) folders.add(folder);
    }

    const garbage = [...sizes.keys()].filter((hash) => !needed.has(`file ${hash}`) && !needed.has(`folder ${hash}`));
    for (const hash of garbage) database.run("DELETE FROM blobs WHERE hash = ?", hash);
    database.run(
      "DELETE FROM folders WHERE path NOT IN (SELECT value FROM json_each(?))",
      JSON.stringify([...folders]),
    );

    const sql = "UPDATE collection SET generation = generation + ?, kept_bytes = ?";
    database.run(sql, Math.sign(garbage.length), this.#usedBytes());
    database.exec("PRAGMA incremental_vacuum");
  }

  #usedBytes(): number {
    const sql = `SELECT (page_count - freelist_count) * page_size AS bytes
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
    return this.database.get<{ bytes: number }>(sql)?.bytes ?? 0;
  }

  /** `generation` grows whenever blobs are removed. `keptBytes` is what was in use after the latest collection. */
  #collection(): { generation: number; keptBytes: number } {
    const sql = "SELECT generation, kept_bytes AS keptBytes FROM collection";
    return this.database.get(sql) ?? { generation: 0, keptBytes: 0 };
  }
}
