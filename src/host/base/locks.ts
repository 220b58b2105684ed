import { DatabaseSync } from "node:sqlite";
import pLimit, { type LimitFunction } from "p-limit";
import { yieldToEventLoop } from "./event-loop.ts";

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

/** Within this process, does one thing at a time for each key, in the order asked. */
export class KeyedLock<Key> {
  readonly #queues = new Map<Key, LimitFunction>();

  run<Result>(key: Key, work: () => Result | Promise<Result>): Promise<Result> {
    const queue = this.#queues.get(key) ?? pLimit(1);
    this.#queues.set(key, queue);

    return queue(() =>
      yieldToEventLoop()
        .then(work)
        .finally(() => {
          if (queue.pendingCount === 0) this.#queues.delete(key);
        }),
    );
  }

  async idle(): Promise<void> {
    while (this.#queues.size > 0) await Promise.all([...this.#queues.keys()].map((key) => this.run(key, () => {})));
  }
}
