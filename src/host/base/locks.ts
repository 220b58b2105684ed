import { DatabaseSync } from "node:sqlite";

/** A lock on a file that the operating system drops when this process dies, however it dies. */
export interface Lock extends Disposable {
  release(): void;
}

const SQLITE_BUSY = 5;

/** Returns nothing when the lock is still held against us after `waitMs`. Waiting blocks the thread. */
export function tryLock(file: string, kind: "exclusive" | "shared", waitMs = 0): Lock | undefined {
  const database = new DatabaseSync(file, { timeout: waitMs });
  try {
    database.exec("PRAGMA journal_mode = MEMORY");
    database.exec(kind === "exclusive" ? "BEGIN EXCLUSIVE" : "BEGIN; SELECT count(*) FROM sqlite_schema");
  } catch (error) {
    database.close();
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return undefined;
    throw error;
  }

  function release(): void {
    if (database.isOpen) database.close();
  }
  return { release, [Symbol.dispose]: release };
}
