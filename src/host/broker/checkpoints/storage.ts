import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { BelayError } from "../../../protocol/failure.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { Database } from "../../store/database.ts";
import { emptyLog, freeBytes, shrink } from "../../store/space.ts";
import { codeOf } from "../../tools/files/names.ts";
import { Copies } from "./copies.ts";
import type { Entry } from "./entry.ts";
import { chooseKept } from "./retention.ts";
import { SetRows } from "./sets.ts";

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
/** A collection works for one and rests for the other. A checkpoint that it has spoilt waits until it has ended. */
const COLLECTING_MS = { work: 30, rest: 10, quiet: 150, longest: 120_000 };
const PAGE_BYTES = 16384;
/** Less is not worth a collection. */
const MIN_GARBAGE_BYTES = 1024 * 1024;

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
      const message = say("changes.newerRelease", { file });
      throw new BelayError({ layer: "store", code: "DATABASE_TOO_NEW", message });
    }
    if (version() === 0) database.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL`);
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
  /** How many checkpoints this process has recorded. */
  #captures = 0;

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
    const storedBytes = this.copies.storedBytes();
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      if (attempt > 0) await this.#awaitCollection();
      const [generation, losses] = [this.#generation(), this.copies.losses];
      try {
        const result = await read();
        this.copies.flush();
        const recorded = this.database.transaction(() => {
          if (this.#generation() !== generation || this.copies.losses !== losses) return false;
          record(result);
          this.#captures++;
          return true;
        });
        if (recorded) return result;
      } catch (error) {
        if (this.#generation() !== generation) continue;

        // The first failure is the one to report.
        if (this.copies.storedBytes() - storedBytes > MIN_GARBAGE_BYTES) await this.#collect(Infinity).catch(() => {});
        throw error;
      }
    }
    throw new PhrasedError(say("changes.alwaysClearing"));
  }

  /** What is needed whatever the cap, and whichever sets are dropped. */
  pinned(): Entry[] {
    return [];
  }

  /** Makes what is committed survive a power cut, unless another process is reading just now. */
  sync(): void {
    this.database.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  async keepWithin(maxBytes: number): Promise<void> {
    const sql = `SELECT (page_count - freelist_count) * page_size AS bytes
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;
    const inDatabase = this.database.get<{ bytes: number }>(sql)?.bytes ?? 0;
    const used = [...this.copies.large.sizes().values()].reduce((sum, bytes) => sum + bytes, inDatabase);
    if (used > maxBytes) await this.#collect(maxBytes);
  }

  async forget(conversationId: string): Promise<void> {
    if (this.sets.select(conversationId, { fromSeq: 0 }).length === 0) return;

    this.database.run("DELETE FROM sets WHERE conversation_id = ?", conversationId);
    await this.#collect(Infinity);
  }

  async #awaitCollection(): Promise<void> {
    const deadline = performance.now() + COLLECTING_MS.longest;
    for (let seen: number | undefined; seen !== this.#generation() && performance.now() < deadline; ) {
      seen = this.#generation();
      await setTimeout(COLLECTING_MS.quiet);
    }
  }

  /** In steps, which keep no one waiting for long, and which even a full disk's log has room for. */
  async #collect(maxBytes: number): Promise<void> {
    const { database } = this;
    let garbage: [hash: string, bytes: number][] = [];
    let seen: string | undefined;

    do {
      if (seen) await setTimeout(COLLECTING_MS.rest);
      database.transaction(() => {
        // What has been recorded meanwhile, here or in another process, may need some of them again.
        const state = `${database.invalidations()} ${this.#captures}`;
        if (seen !== state) garbage = this.#findGarbage(maxBytes);
        seen = state;
        if (garbage.length > 0) database.run("UPDATE collection SET generation = generation + 1");

        const deadline = performance.now() + COLLECTING_MS.work;
        let room = freeBytes(dirname(database.file)) / 4;
        for (
          let next = garbage.pop();
          next;
          next = room > 0 && performance.now() < deadline ? garbage.pop() : undefined
        ) {
          const [hash, bytes] = next;
          database.run("DELETE FROM blobs WHERE hash = ?", hash);
          room -= PAGE_BYTES + Math.min(bytes, PAGE_BYTES);
        }
      });
      emptyLog(database);
    } while (garbage.length > 0);
    await shrink(database);
  }

  /** Drops the sets, scans and large copies that are not kept, and gives the blobs that nothing needs any more. */
  #findGarbage(maxBytes: number): [hash: string, bytes: number][] {
    const { database, sets, copies } = this;
    const rows = database.all<{ hash: string; size: number }>("SELECT hash, length(data) AS size FROM blobs");
    const blobs = rows.map(({ hash, size }): [string, number] => [hash, size]);
    const large = copies.large.sizes();
    const kept = chooseKept(this, new Map([...blobs, ...large]), maxBytes);

    for (const { id } of sets.newestFirst()) if (!kept.sets.has(id)) sets.drop(id);
    const sql = "DELETE FROM folders WHERE path NOT IN (SELECT value FROM json_each(?))";
    database.run(sql, JSON.stringify([...kept.scans]));

    const unneeded = [...large.keys()].filter((hash) => !kept.hashes.has(hash));
    if (unneeded.length > 0) database.run("UPDATE collection SET generation = generation + 1");
    for (const hash of unneeded) copies.large.remove(hash);
    return blobs.filter(([hash]) => !kept.hashes.has(hash));
  }

  /** Grows whenever copies are removed. */
  #generation(): number {
    return this.database.get<{ generation: number }>("SELECT generation FROM collection")?.generation ?? 0;
  }
}
