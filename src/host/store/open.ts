import { existsSync, rmSync } from "node:fs";
import type { Home } from "../base/home.ts";
import type { Lock } from "../base/locks.ts";
import { shareHome, takeSoleUse, takeTurn } from "../base/use.ts";
import { listBackups, restoreAdvice } from "./backups/catalogue.ts";
import { checkWhole, createPrivate } from "./backups/copy.ts";
import { takeBackup } from "./backups/take.ts";
import { Database } from "./database.ts";
import { keepPrivate, mark, publish } from "./files.ts";
import { applyMigrations, readFormat } from "./format.ts";
import { MIGRATIONS } from "./migrations.ts";

export interface OpenDatabase {
  database: Database;
  /** Shared by every process that uses the home. A migration or a restore waits until it can have it alone. */
  lock: Pick<Lock, "release">;
}

export function openDatabase(home: Home, migrations = MIGRATIONS): OpenDatabase {
  const advise = (): string => restoreAdvice(home);

  // Processes that start together take turns here, so that one migrates and the others find it done.
  using _turn = takeTurn(home);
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
  return { database, lock: shareHome(home) };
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

/** Reading all of the file is too slow for every start, so it is done only once something has found damage. */
function clearSuspicion(home: Home, advise: () => string): void {
  using database = new Database(home.databaseFile, { readOnly: true, advise });
  checkWhole(database, advise);
  rmSync(home.suspectMarker, { force: true });
}
