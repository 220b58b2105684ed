import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { explain, isDamage } from "./errors.ts";

const BUSY_TIMEOUT_MS = 10_000;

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
    let result: Result;
    try {
      result = work();
      this.run("COMMIT");
    } catch (error) {
      this.#afterCommit = [];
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
