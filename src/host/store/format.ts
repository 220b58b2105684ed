import { statSync } from "node:fs";
import { BelayError } from "../../protocol/failure.ts";
import { Database } from "./database.ts";
import { damaged } from "./errors.ts";

const OWN_TABLES = ["events", "conversations", "messages", "effects"];

/**
 * How many migrations the file has had. Throws for one that this release cannot use, which stays exactly as it is,
 * since it is only opened for reading. It looks at the first pages alone, so it is quick at any size.
 */
export function readFormat(file: string, newest: number, advise: () => string): number {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw damaged(file, "is missing", advise());
  if (!stats.isFile()) throw damaged(file, "is not a file", advise());
  // SQLite would take an empty file for a new database, and delete its write-ahead log.
  if (stats.size === 0) throw damaged(file, "is damaged (the file is empty)", advise());

  using database = new Database(file, { readOnly: true, advise });
  const tables = database.all<{ name: string }>("SELECT name FROM sqlite_schema").map(({ name }) => name);
  const format = database.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;
  const own = OWN_TABLES.filter((table) => tables.includes(table));

  if (format > newest && (own.length > 0 || tables.length === 0)) throw tooNew(file, format, newest);
  if (format < 1 || own.length < OWN_TABLES.length) throw damaged(file, "is not one of Belay's", advise());

  // SQLite notices missing pages, but pads a part of one with zeros. With a log, the page may be whole in there.
  const pageSize = database.get<{ page_size: number }>("PRAGMA page_size")?.page_size ?? 1;
  const hasLog = Boolean(statSync(`${file}-wal`, { throwIfNoEntry: false })?.size);
  if (!hasLog && stats.size % pageSize !== 0) throw damaged(file, "is damaged (the file is cut short)", advise());
  return format;
}

/** All in one transaction, so that a failure leaves the database to the release that wrote it. */
export function applyMigrations(file: string, migrations: readonly string[], applied: number): void {
  using database = new Database(file);
  database.exec("PRAGMA synchronous = FULL");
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

function tooNew(file: string, format: number, newest: number): BelayError {
  return new BelayError({
    layer: "store",
    code: "DATABASE_TOO_NEW",
    message: `${file} is from a newer release of Belay (format ${format}; this one reads up to ${newest}), and has been left as it is.`,
    hint: 'Upgrade Belay, or run "belay restore" to go back to a backup from before the upgrade.',
  });
}
