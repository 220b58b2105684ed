import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Lock } from "../base/locks.ts";

const BUSY_TIMEOUT_MS = 10_000;
const SHORT_BUSY_TIMEOUT_MS = 20;
const MAX_CACHED_ROWS = 100;
const SQLITE = { BUSY: 5, READONLY: 8, IOERR: 10, CORRUPT: 11, FULL: 13, CANTOPEN: 14, NOTADB: 26 };

/** SQLite checks its own structure, but not the text in it, which a bad sector can spoil just as well. */
export const FIND_DAMAGE = `
  SELECT integrity_check AS problem FROM pragma_integrity_check WHERE integrity_check != 'ok'
  UNION ALL SELECT 'an event is unreadable' FROM events WHERE NOT json_valid(data)
  UNION ALL SELECT 'a conversation is unreadable' FROM conversations WHERE NOT (json_valid(extra) AND json_valid(state))
  UNION ALL SELECT 'a message is unreadable' FROM messages WHERE NOT json_valid(content)
  UNION ALL SELECT 'a run is unreadable' FROM runs WHERE NOT json_valid(data)
  UNION ALL SELECT 'an agent''s history is unreadable' FROM agent_entries WHERE NOT json_valid(data)
  LIMIT 1`;

interface DatabaseOptions {
  readOnly?: boolean;
  /** Says what to do if the file turns out to be damaged. */
  advise?: () => Text;
  onDamage?: () => void;
}

/** A connection that keeps its statements, explains its failures, and lets transactions nest. */
export class Database implements Disposable {
  readonly file: string;
  /** Released on closing. */
  lock: Lock | undefined;
  readonly #options: DatabaseOptions;
  readonly #sqlite: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #afterCommit: (() => void)[] = [];
  #dataVersion: number | undefined;
  #isVersionChecked = false;
  #invalidations = 0;
  /** When a write last gave up waiting for the lock, unless one has had it since. */
  #refusedAt: number | undefined;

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

    if (kind === "write") this.#beginWriting();
    else this.run("BEGIN");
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

  /** Gives SQL a function of one value. */
  define(name: string, work: (value: unknown) => string): void {
    this.#sqlite.function(name, (value) => work(value));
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

  /** Reads all of the database, and throws if any of it is damaged. */
  checkWhole(): void {
    const finding = this.get<{ problem: string }>(FIND_DAMAGE);
    if (finding)
      throw damaged(this.file, say("system.damagedBy", { problem: finding.problem }), this.#options.advise?.());
  }

  close(): void {
    if (this.#sqlite.isOpen) this.#sqlite.close();
    this.lock?.release();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Waiting blocks the thread. A lock that outlasted one whole wait is stuck, so the writes that follow do not wait again. */
  #beginWriting(): void {
    const isStuck = this.#refusedAt !== undefined && Date.now() - this.#refusedAt < BUSY_TIMEOUT_MS;
    if (isStuck) this.exec(`PRAGMA busy_timeout = ${SHORT_BUSY_TIMEOUT_MS}`);
    try {
      this.run("BEGIN IMMEDIATE");
      this.#refusedAt = undefined;
    } catch (error) {
      this.#refusedAt = Date.now();
      throw error;
    } finally {
      if (isStuck) this.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    }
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
export function explain(error: unknown, file: string, advise?: () => Text): unknown {
  const cause = messageOf(error);
  const failure = (code: string, message: Text, hint: Text): BelayError =>
    new BelayError({ layer: "store", code, message, hint }, { cause: error });

  switch (((error as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff) {
    case SQLITE.CORRUPT:
    case SQLITE.NOTADB:
      return damaged(file, say("system.damagedBy", { problem: cause }), advise?.(), error);
    case SQLITE.FULL:
      return failure("DISK_FULL", say("system.diskFull", { file }), say("system.freeAndContinue"));
    case SQLITE.BUSY:
      return failure("BUSY", say("system.lockedByOther", { file }), say("system.closeIt"));
    case SQLITE.IOERR:
    case SQLITE.READONLY:
    case SQLITE.CANTOPEN: {
      const hint = say("system.checkPermissions");
      return failure("DATABASE_UNWRITABLE", say("system.cannotWrite", { file, cause }), hint);
    }
    default:
      return error;
  }
}

/** `finding` completes "The database FILE …". */
export function damaged(file: string, finding: Text, hint?: Text, cause?: unknown): BelayError {
  const message = say("system.database", { file, finding });
  return new BelayError({ layer: "store", code: "DATABASE_DAMAGED", message, hint }, { cause });
}

export function isDamage(error: unknown): boolean {
  return error instanceof BelayError && error.failure.code === "DATABASE_DAMAGED";
}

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
