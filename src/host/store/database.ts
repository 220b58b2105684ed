import type { SQLInputValue, StatementSync } from "node:sqlite";
import { DatabaseSync } from "node:sqlite";
import type { Failure } from "../../protocol/failure.ts";
import { BelayError, messageOf } from "../../protocol/failure.ts";

const BUSY_TIMEOUT_MS = 10_000;
const MAX_CACHED_ROWS = 100;
const SQLITE = { BUSY: 5, READONLY: 8, IOERR: 10, CORRUPT: 11, FULL: 13, CANTOPEN: 14, NOTADB: 26 };

interface DatabaseOptions {
  readOnly?: boolean;
  /** Says what to do if the file turns out to be damaged. */
  advise?: () => string;
  onDamage?: () => void;
}

/** A connection that keeps its statements, explains its failures, and lets transactions nest. */
export class Database implements Disposable {
  readonly file: string;
  readonly #options: DatabaseOptions;
  readonly #sqlite: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #afterCommit: (() => void)[] = [];
  #dataVersion: number | undefined;
  #isVersionChecked = false;
  #invalidations = 0;

  constructor(file: string, options: DatabaseOptions = {}) {
    const { readOnly = false } = options;
    this.#options = options;
    this.file = file;
    this.#sqlite = this.#guard(() => new DatabaseSync(file, { readOnly, timeout: BUSY_TIMEOUT_MS }));
  }

  exec(sql: string): void {
    this.#guard(() => this.#sqlite.exec(sql));
  }

  /** Returns the id of the row that was inserted last. */
  run(sql: string, ...values: SQLInputValue[]): number {
    return this.#guard(() => Number(this.#prepare(sql).run(...values).lastInsertRowid));
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#guard(() => this.#prepare(sql).get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#guard(() => this.#prepare(sql).all(...values) as Row[]);
  }

  /** A transaction inside another is part of it. `read` gives a steady view and blocks no writer. */
  transaction<Result>(work: () => Result, kind: "write" | "read" = "write"): Result {
    if (this.#sqlite.isTransaction) return work();

    this.run(kind === "write" ? "BEGIN IMMEDIATE" : "BEGIN");
    this.#isVersionChecked = false;
    let result: Result;
    try {
      result = work();
      this.run("COMMIT");
    } catch (error) {
      this.#afterCommit = [];
      this.#invalidations += 1;
      if (this.#sqlite.isTransaction) this.run("ROLLBACK");
      throw error;
    }

    for (const callback of this.#afterCommit.splice(0)) callback();
    return result;
  }

  /** Runs once the present transaction has committed, and never if it fails. */
  afterCommit(callback: () => void): void {
    this.#afterCommit.push(callback);
  }

  /** Grows whenever what this connection saw before may be untrue: another has committed, or this one has rolled back. */
  invalidations(): number {
    // Within a transaction, no other connection's commit can show.
    if (this.#isVersionChecked && this.#sqlite.isTransaction) return this.#invalidations;

    const version = this.get<{ data_version: number }>("PRAGMA data_version")?.data_version;
    if (version !== this.#dataVersion) this.#invalidations += 1;
    this.#dataVersion = version;
    this.#isVersionChecked = true;
    return this.#invalidations;
  }

  close(): void {
    if (this.#sqlite.isOpen) this.#sqlite.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #prepare(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#sqlite.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  #guard<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      const explained = explain(error, this.file, this.#options.advise);
      if (isDamage(explained)) this.#options.onDamage?.();
      throw explained;
    }
  }
}

/** A group of queries on one connection, such as those of one table. */
export class Queries {
  protected readonly database: Database;

  constructor(database: Database) {
    this.database = database;
  }
}

/** The rows that were last read or written, parsed. They are shared, so nobody may change one in place. */
export class RowCache<Id, Row> {
  readonly #database: Database;
  readonly #rows = new Map<Id, Row>();
  #invalidations = 0;

  constructor(database: Database) {
    this.#database = database;
  }

  get(id: Id, read: () => Row | undefined): Row | undefined {
    this.#dropIfStale();
    const cached = this.#rows.get(id);
    if (cached) return cached;

    const row = read();
    this.#keep(id, row);
    return row;
  }

  /** Call it in the transaction that writes the row, or deletes it. */
  set(id: Id, row: Row | undefined): void {
    this.#dropIfStale();
    this.#keep(id, row);
  }

  clear(): void {
    this.#rows.clear();
  }

  #keep(id: Id, row: Row | undefined): void {
    this.#rows.delete(id);
    if (row) this.#rows.set(id, row);
    if (this.#rows.size > MAX_CACHED_ROWS) this.#rows.delete(this.#rows.keys().next().value as Id);
  }

  #dropIfStale(): void {
    const invalidations = this.#database.invalidations();
    if (invalidations !== this.#invalidations) this.clear();
    this.#invalidations = invalidations;
  }
}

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
