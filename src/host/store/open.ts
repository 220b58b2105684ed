import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { BelayError } from "../../protocol/failure.ts";
import type { Home } from "../home/home.ts";
import { type Lock, tryLock } from "../home/locks.ts";
import { Database } from "./database.ts";
import { MIGRATIONS } from "./migrations.ts";

const SOLE_USE_WAIT_MS = 10_000;

export interface OpenDatabase {
  database: Database;
  /** Shared by every process that uses the home. A migration waits until it can have it alone. */
  lock: Lock;
}

export function openDatabase(home: Home, migrations = MIGRATIONS): OpenDatabase {
  // Processes that start together take turns here, so that one migrates and the others find it done.
  const turn = lockHome(home, "opening", "exclusive");
  try {
    if (readVersion(home, migrations) < migrations.length) migrate(home, migrations);
    return { lock: lockHome(home, "home", "shared"), database: connect(home.databaseFile) };
  } finally {
    turn.release();
  }
}

function lockHome(home: Home, name: string, kind: "exclusive" | "shared"): Lock {
  const lock = tryLock(join(home.locks, `${name}.lock`), kind, SOLE_USE_WAIT_MS);
  if (lock) return lock;

  throw new BelayError({
    layer: "store",
    code: "BUSY",
    message: `The database in ${home.root} must be upgraded, and another Belay process is using it.`,
    hint: "Stop the others, then try again.",
  });
}

/** Opens the file read-only, so that a database from a newer release stays exactly as it is. */
function readVersion(home: Home, migrations: readonly string[]): number {
  if (!existsSync(home.databaseFile)) return 0;

  const database = new Database(home.databaseFile, { readOnly: true });
  try {
    const version = database.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;
    if (version <= migrations.length) return version;

    throw new BelayError({
      layer: "store",
      code: "DATABASE_TOO_NEW",
      message: `${home.databaseFile} is from a newer release of Belay (format ${version}; this one reads up to ${migrations.length}), and has been left as it is.`,
      hint: "Upgrade Belay, or set BELAY_HOME to another folder.",
    });
  } finally {
    database.close();
  }
}

function connect(file: string): Database {
  const database = new Database(file);
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  return database;
}

function migrate(home: Home, migrations: readonly string[]): void {
  const soleUse = lockHome(home, "home", "exclusive");
  const applied = readVersion(home, migrations);
  const database = connect(home.databaseFile);
  try {
    for (const [version, sql] of migrations.entries()) {
      if (version < applied) continue;
      if (applied > 0) {
        mkdirSync(home.backups, { recursive: true });
        database.run("VACUUM INTO ?", join(home.backups, `format-${version}-${Date.now()}.db`));
      }
      database.transaction(() => database.exec(`${sql}; PRAGMA user_version = ${version + 1}`));
    }
  } finally {
    database.close();
    soleUse.release();
  }
}
