import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** A database's own file, then those that SQLite keeps beside it. */
export const DATABASE_SUFFIXES = ["", "-wal", "-shm", "-journal"] as const;

/** Gives a finished file its name, so that even after a power cut the name never stands for half of it. */
export function publish(temporary: string, file: string): void {
  flush(temporary, "r+");
  renameSync(temporary, file);
  if (process.platform !== "win32") flush(dirname(file), "r");
}

/** A marker is an empty file, which a full disk still has room for. */
export function mark(marker: string): void {
  if (!existsSync(marker)) writeFileSync(marker, "", { mode: 0o600 });
}

function flush(path: string, flags: string): void {
  const descriptor = openSync(path, flags);
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** SQLite would make the file readable by all. It gives a database's side files the database's own mode. */
export function createPrivate(file: string): void {
  for (const suffix of DATABASE_SUFFIXES) rmSync(file + suffix, { force: true });
  writeFileSync(file, "", { mode: 0o600, flag: "wx" });
}
