import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { Database } from "../../store/database.ts";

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

/** Copies and the records that name them share one file, so that a transaction covers both. */
export function openCheckpointDatabase(file: string): Database {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const database = createPrivately(file);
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

/** A file that exists is not opened: closing it would release the locks that SQLite holds on it in this process. */
function createPrivately(file: string): Database {
  try {
    closeSync(openSync(file, "wx", 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  return new Database(file);
}
