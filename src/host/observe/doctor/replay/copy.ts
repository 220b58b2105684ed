import { chmodSync, closeSync, constants, copyFileSync, openSync, readSync, rmSync, statSync } from "node:fs";
import { BelayError, messageOf } from "../../../../protocol/failure.ts";

const TRIES = 20;
const WAL_HEADER_BYTES = 32;

/**
 * Copies a database as plain files, because SQLite writes beside one even to read it. Others may write meanwhile: all
 * that a checkpoint puts in the main file is also in the log, which is copied after it, unless the log began afresh.
 * Never call it in a process that has the database open: closing a file drops that process's locks on it.
 */
export function copyUntouched(source: string, target: string): void {
  for (let tries = 0; tries < TRIES; tries++) {
    const before = stampOf(source);
    for (const suffix of ["", "-wal", "-journal"]) copyIfThere(source + suffix, target + suffix);
    if (stampOf(source) === before) return;
  }

  const message = `${source} kept changing while it was copied.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Try again when no turn is running." });
}

/** The log's header changes when it begins afresh. With no log, the main file must stay as it is. */
function stampOf(source: string): string {
  const header = Buffer.alloc(WAL_HEADER_BYTES);
  try {
    const descriptor = openSync(`${source}-wal`, "r");
    const length = readSync(descriptor, header);
    closeSync(descriptor);
    if (length === WAL_HEADER_BYTES) return header.toString("hex");
  } catch (error) {
    if (!isMissing(error)) throw cannotCopy(`${source}-wal`, error);
  }
  return String(statSync(source, { bigint: true, throwIfNoEntry: false })?.mtimeNs);
}

function copyIfThere(source: string, target: string): void {
  rmSync(target, { force: true });
  try {
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    chmodSync(target, 0o600);
  } catch (error) {
    if (!isMissing(error)) throw cannotCopy(source, error);
  }
}

function isMissing(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === "ENOENT";
}

function cannotCopy(source: string, cause: unknown): BelayError {
  const message = `Cannot copy ${source} to a temporary folder: ${messageOf(cause)}.`;
  const hint = "Check that it can be read. If the disk is full, set TMPDIR to a folder with room for it.";
  return new BelayError({ layer: "store", code: "COPY_FAILED", message, hint }, { cause });
}
