import { existsSync, renameSync, rmSync } from "node:fs";
import { BelayError } from "../../../protocol/failure.ts";
import { realPath } from "../../boundary/paths.ts";
import type { Home } from "../../home/home.ts";
import type { Log } from "../../home/log.ts";
import { takeSoleUse, takeTurn } from "../../home/use.ts";
import { Database } from "../database.ts";
import { DATABASE_SUFFIXES, mark, publish } from "../files.ts";
import { applyMigrations, readFormat } from "../format.ts";
import { MIGRATIONS } from "../migrations.ts";
import { Store } from "../store.ts";
import { listBackups, restoreAdvice, timeStamp } from "./catalogue.ts";
import { copyChecked, createPrivate } from "./copy.ts";
import { distrustUnfinished } from "./unfinished.ts";

export interface Restored {
  /** The time of the last thing that the backup recorded. Absent if it recorded nothing. */
  upTo?: number;
  /** How many conversations may have gone on after the backup. */
  unfinished: number;
  /** Where the database that was replaced is now. */
  keptAs?: string;
}

/** After a rollback, those that the newer release took in its own format are passed over. */
export function newestBackup(home: Home): string {
  const backups = listBackups(home);
  const newest = backups.find(({ file }) => !isFromNewerRelease(file)) ?? backups[0];
  if (newest) return newest.file;
  throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: restoreAdvice(home) });
}

function isFromNewerRelease(file: string): boolean {
  try {
    readFormat(file, MIGRATIONS.length, () => "");
    return false;
  } catch (error) {
    return error instanceof BelayError && error.failure.code === "DATABASE_TOO_NEW";
  }
}

/** Replaces the database with a backup, or with an empty one. Nothing is touched until the new one is ready. */
export function restoreDatabase(home: Home, backup: string | undefined, log: Log, onWait?: () => void): Restored {
  if (backup && realPath(backup) === realPath(home.databaseFile)) {
    const message = `${backup} is the database itself, not a backup.`;
    throw new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint: restoreAdvice(home) });
  }

  const draft = home.draftDatabaseFile;
  const advise = (): string => adviseOlder(home, backup);
  const format = backup ? readFormat(backup, MIGRATIONS.length, advise) : 0;

  using _turn = takeTurn(home);
  using _soleUse = takeSoleUse(home, "restored", onWait);

  if (backup) copyChecked(backup, draft, advise);
  else createPrivate(draft);
  applyMigrations(draft, MIGRATIONS, format);

  const found = backup ? catchUp(draft, log) : { unfinished: 0 };
  mark(home.usedMarker);
  const keptAs = setAside(home);
  publish(draft, home.databaseFile);
  rmSync(home.suspectMarker, { force: true });
  return { ...found, keptAs };
}

function catchUp(file: string, log: Log): Omit<Restored, "keptAs"> {
  const database = new Database(file);
  const store = new Store({ database, lock: { release() {} } }, log);
  try {
    const upTo = database.get<{ at: number }>("SELECT at FROM events ORDER BY seq DESC LIMIT 1")?.at;
    // Checkpoints and open windows still hold numbers from the lost period. The clock is safely beyond all of them.
    database.run("UPDATE sqlite_sequence SET seq = max(seq, CAST(? AS INTEGER)) WHERE name = 'events'", Date.now());
    return { upTo, unfinished: store.transaction(() => distrustUnfinished(store)) };
  } finally {
    store.close();
  }
}

/** The side files follow the database's new name, so that SQLite's own tools still find its last transactions. */
function setAside({ databaseFile }: Home): string | undefined {
  const keptAs = `${databaseFile}.replaced-${timeStamp()}`;
  const present = DATABASE_SUFFIXES.filter((suffix) => existsSync(databaseFile + suffix));
  for (const suffix of present) renameSync(databaseFile + suffix, keptAs + suffix);
  return present[0] === undefined ? undefined : keptAs + present[0];
}

function adviseOlder(home: Home, refused: string | undefined): string {
  const files = listBackups(home).map(({ file }) => file);
  const other = files[files.indexOf(refused ?? "") + 1];
  const way = other ? `Try another backup: belay restore "${other}"` : '"belay restore --fresh" starts with no backup.';
  return `Nothing was restored. ${way}`;
}
