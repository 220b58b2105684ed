import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { BelayError } from "../../protocol/failure.ts";
import { say } from "../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "./event-loop.ts";
import type { Home } from "./home.ts";

const SQLITE_BUSY = 5;
const SOLE_USE_WAIT_MS = 10_000;
const BRIEF_WAIT_MS = 5000;
const OPENING_WAIT_MS = 60_000;

/** A lock on a file that the operating system drops when this process dies, however it dies. */
export interface Lock extends Disposable {
  release(): void;
}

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

/** For brief, synchronous work that one process at a time may do. Waiting does not block the thread. */
export async function whileLocked<Result>(file: string, work: () => Result | Promise<Result>): Promise<Result> {
  const deadline = performance.now() + BRIEF_WAIT_MS;
  while (performance.now() < deadline) {
    using lock = tryLock(file, "exclusive");
    if (lock) {
      // Work that waits for nothing must give the lock back before anything else can run.
      const result = work();
      return result instanceof Promise ? await result : result;
    }
    // Two that try at the same instant can both fail.
    await setTimeout(1 + Math.random() * 10);
  }
  throw new BelayError({ layer: "store", code: "BUSY", message: say("system.locked", { file }) });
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

  isHeld(key: Key): boolean {
    return this.#queues.has(key);
  }

  async idle(): Promise<void> {
    while (this.#queues.size > 0) await Promise.all([...this.#queues.keys()].map((key) => this.run(key, () => {})));
  }
}

/** One process at a time creates, opens, upgrades or restores the database. The two locks below are taken under it. */
export function lockForOpening(home: Home): Lock {
  return tryLock(join(home.locks, "opening.lock"), "exclusive", OPENING_WAIT_MS) ?? refuseForNow(home);
}

export function shareHome(home: Home): Lock {
  return tryLock(join(home.locks, "home.lock"), "shared", OPENING_WAIT_MS) ?? refuseForNow(home);
}

export function takeSoleUse(home: Home, purpose: "upgraded" | "restored" | "moved", onWait?: () => void): Lock {
  const file = join(home.locks, "home.lock");
  const atOnce = tryLock(file, "exclusive");
  if (atOnce) return atOnce;

  onWait?.();
  const lock = tryLock(file, "exclusive", SOLE_USE_WAIT_MS);
  if (lock) return lock;

  const message = `The database in ${home.root} cannot be ${purpose} while another Belay process is using it.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Stop the others, then try again." });
}

function refuseForNow(home: Home): never {
  const message = `Another Belay process is still upgrading or restoring the database in ${home.root}.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Try again when it has finished." });
}
