import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

/** Reads the store through one connection, which is cheap enough to do every millisecond. */
export class Reader {
  #file;
  #database;
  #statements = new Map();

  constructor(app) {
    this.#file = join(app.home, "belay.db");
  }

  all(sql, ...values) {
    this.#database ??= new DatabaseSync(this.#file, { readOnly: true, timeout: 5000 });
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#database.prepare(sql));
    return this.#statements.get(sql).all(...values);
  }

  /** Call it before a server starts, which must then recover the log as after a real crash. */
  close() {
    this.#database?.close();
    this.#database = undefined;
    this.#statements.clear();
  }
}
