import { BelayError, type Failure, messageOf } from "../../protocol/failure.ts";

const SQLITE = { BUSY: 5, READONLY: 8, IOERR: 10, CORRUPT: 11, FULL: 13, CANTOPEN: 14, NOTADB: 26 };

/** Turns what SQLite throws about the file or the disk into a failure for a person. Any other error is a bug. */
export function explain(error: unknown, file: string, advise?: () => string): unknown {
  const code = ((error as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff;
  if (code === SQLITE.CORRUPT || code === SQLITE.NOTADB) {
    return damaged(file, `is damaged (${messageOf(error)})`, advise?.(), error);
  }

  const failure = describe(code, messageOf(error), file);
  return failure ? new BelayError({ layer: "store", ...failure }, { cause: error }) : error;
}

/** `finding` completes "The database FILE …". */
export function damaged(file: string, finding: string, hint?: string, cause?: unknown): BelayError {
  const message = `The database ${file} ${finding}. Belay has deleted nothing.`;
  return new BelayError({ layer: "store", code: "DATABASE_DAMAGED", message, hint }, { cause });
}

export function isDamage(error: unknown): boolean {
  return error instanceof BelayError && error.failure.code === "DATABASE_DAMAGED";
}

function describe(code: number, cause: string, file: string): Omit<Failure, "layer"> | undefined {
  switch (code) {
    case SQLITE.FULL:
      return {
        code: "DISK_FULL",
        message: `The disk that holds ${file} is full.`,
        hint: "Free some space, then continue.",
      };
    case SQLITE.BUSY:
      return { code: "BUSY", message: `Another program keeps ${file} locked.`, hint: "Close it, then try again." };
    case SQLITE.IOERR:
    case SQLITE.READONLY:
    case SQLITE.CANTOPEN:
      return {
        code: "DATABASE_UNWRITABLE",
        message: `Cannot write to ${file} (${cause}).`,
        hint: "Check its permissions, and that the disk has space.",
      };
    default:
      return undefined;
  }
}
