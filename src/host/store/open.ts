import { chmodSync, existsSync, rmSync, statSync } from "node:fs";
import { BelayError } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Home } from "../base/home.ts";
import { lockForOpening, shareHome, takeSoleUse } from "../base/locks.ts";
import { listBackups, restoreAdvice, takeBackup } from "./backups.ts";
import { createPrivate, DATABASE_SUFFIXES, Database, damaged, mark, publish } from "./database.ts";
import { MIGRATIONS } from "./migrations.ts";
import { followMovedHome } from "./relocation.ts";
import { keepReserve } from "./space.ts";

const OWN_TABLES = ["events", "conversations", "messages", "effects"];

/** Until it is closed, it holds a lock that all users of the home share. A migration or a restore needs that alone. */
export function openDatabase(home: Home, migrations = MIGRATIONS): Database {
  const advise = (): Text => restoreAdvice(home);

  // Processes that start together take turns here, so that one migrates and the others find it done.
  using _opening = lockForOpening(home);
  if (isUnused(home)) create(home, migrations);

  keepPrivate(home);
  const format = readFormat(home.databaseFile, migrations.length, advise);
  mark(home.usedMarker);
  if (existsSync(home.suspectMarker)) clearSuspicion(home, advise);

  if (format < migrations.length) {
    using _soleUse = takeSoleUse(home, "upgraded");
    takeBackup(home, "upgrade");
    applyMigrations(home.databaseFile, migrations, format);
  }

  const database = new Database(home.databaseFile, { advise, onDamage: () => mark(home.suspectMarker) });
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  try {
    followMovedHome(home, database);
    database.lock = shareHome(home);
    keepReserve(home);
  } catch (error) {
    database.close();
    throw error;
  }
  return database;
}

export function isUnused(home: Home): boolean {
  const traces = [home.databaseFile, `${home.databaseFile}-wal`, home.usedMarker];
  return !traces.some(existsSync) && listBackups(home).length === 0;
}

/** Under another name first, so that a crash here leaves nothing that could be taken for a damaged database. */
function create(home: Home, migrations: readonly string[]): void {
  createPrivate(home.draftDatabaseFile);
  applyMigrations(home.draftDatabaseFile, migrations, 0);
  publish(home.draftDatabaseFile, home.databaseFile);
}

function keepPrivate({ databaseFile }: Home): void {
  for (const file of DATABASE_SUFFIXES.map((suffix) => databaseFile + suffix)) {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (stats?.isFile() && stats.mode & 0o077) chmodSync(file, stats.mode & 0o700);
  }
}

/** Reading all of the file is too slow for every start, so it is done only once something has found damage. */
function clearSuspicion(home: Home, advise: () => Text): void {
  using database = new Database(home.databaseFile, { readOnly: true, advise });
  database.checkWhole();
  rmSync(home.suspectMarker, { force: true });
}

/**
 * How many migrations the file has had. Throws for one that this release cannot use, which stays exactly as it is,
 * since it is only opened for reading. It looks at the first pages alone, so it is quick at any size.
 */
export function readFormat(file: string, newest: number, advise: () => Text): number {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw damaged(file, say("system.missing"), advise());
  if (!stats.isFile()) throw damaged(file, say("system.notAFile"), advise());
  // SQLite would take an empty file for a new database, and delete its write-ahead log.
  if (stats.size === 0) throw damaged(file, say("system.emptyFile"), advise());

  using database = new Database(file, { readOnly: true, advise });
  const tables = database.all<{ name: string }>("SELECT name FROM sqlite_schema").map(({ name }) => name);
  const format = database.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;
  const own = OWN_TABLES.filter((table) => tables.includes(table));

  if (format > newest && (own.length > 0 || tables.length === 0)) {
    const message = say("system.newerFormat", { file, format, newest });
    const hint = say("system.upgrade");
    throw new BelayError({ layer: "store", code: "DATABASE_TOO_NEW", message, hint });
  }
  if (format < 1 || own.length < OWN_TABLES.length) throw damaged(file, say("system.foreign"), advise());

  // SQLite notices missing pages, but pads a part of one with zeros. With a log, the page may be whole in there.
  const pageSize = database.get<{ page_size: number }>("PRAGMA page_size")?.page_size ?? 1;
  const hasLog = Boolean(statSync(`${file}-wal`, { throwIfNoEntry: false })?.size);
  if (!hasLog && stats.size % pageSize !== 0) throw damaged(file, say("system.cutShort"), advise());
  return format;
}

/** All in one transaction, so that a failure leaves the database to the release that wrote it. */
export function applyMigrations(file: string, migrations: readonly string[], applied: number): void {
  using database = new Database(file);
  database.exec("PRAGMA synchronous = FULL");
  if (applied === 0) database.exec("PRAGMA auto_vacuum = INCREMENTAL");
  try {
    database.transaction(() => {
      for (const sql of migrations.slice(applied)) database.exec(sql);
      database.exec(`PRAGMA user_version = ${migrations.length}`);
    });
  } catch (error) {
    if (error instanceof BelayError) throw error;
    const message = `Could not upgrade ${file} to format ${migrations.length} (${(error as Error).message}).`;
    const hint = "Nothing was changed, so the earlier release of Belay can still use it.";
    throw new BelayError({ layer: "store", code: "MIGRATION_FAILED", message, hint }, { cause: error });
  }
}
