import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { usageError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Home } from "../base/home.ts";
import { type Lock, tryLock } from "../base/locks.ts";
import type { Store } from "../store/store.ts";

const LOCK_FILE = /^process-(.+)\.lock$/;

/**
 * One process at a time works in a conversation. The store says which; a lock file, held for as long as that process
 * lives, says whether it still does.
 */
export class Ownership {
  readonly processId = `${process.pid}-${crypto.randomUUID()}`;
  readonly #home: Home;
  readonly #store: Store;
  readonly #lock: Lock | undefined;

  constructor(home: Home, store: Store) {
    this.#home = home;
    this.#store = store;
    // Inside a write transaction, so that no other process takes a lock file that is being made for a dead one.
    this.#lock = store.transaction(() => {
      for (const name of readdirSync(home.locks)) {
        const processId = LOCK_FILE.exec(name)?.[1];
        if (processId && !this.#isLivingOther(processId)) rmSync(this.#lockFile(processId), { force: true });
      }
      return tryLock(this.#lockFile(this.processId), "exclusive");
    });
  }

  /** Takes over from a dead owner. Throws `BUSY` for a living one. */
  claim(id: ConversationId): void {
    this.#store.transaction(() => {
      this.#store.conversation(id);
      this.refuseIfElsewhere(id);
      this.#store.owners.set(id, this.processId);
    });
  }

  release(id: ConversationId): void {
    this.#store.transaction(() => {
      if (this.#store.owners.get(id) === this.processId) this.#store.owners.delete(id);
    });
  }

  /** Throws `BUSY` if another living process works in the conversation. */
  refuseIfElsewhere(id: ConversationId): void {
    const owner = this.#store.owners.get(id);
    if (!owner || !this.#isLivingOther(owner)) return;

    const message = say("conversations.otherProcess", { pid: Number.parseInt(owner, 10) });
    throw usageError("BUSY", message, say("conversations.answerThere"));
  }

  /** Conversations owned by a dead process, or by this one, which knows best whether it is still at work in them. */
  abandonedOrOwn(): ConversationId[] {
    const byProcess = Map.groupBy(this.#store.owners.all(), ({ processId }) => processId);
    const owned = [...byProcess].flatMap(([processId, rows]) => (this.#isLivingOther(processId) ? [] : rows));
    return owned.map(({ conversationId }) => conversationId);
  }

  isElsewhere(id: ConversationId): boolean {
    const owner = this.#store.owners.get(id);
    return owner !== undefined && this.#isLivingOther(owner);
  }

  hasOwner(id: ConversationId): boolean {
    const owner = this.#store.owners.get(id);
    return owner !== undefined && this.isAlive(owner);
  }

  isAlive(processId: string): boolean {
    return processId === this.processId || this.#isLivingOther(processId);
  }

  close(): void {
    this.#lock?.release();
    rmSync(this.#lockFile(this.processId), { force: true });
  }

  /** The probe is a shared lock, so that two processes which probe at once do not take each other for the owner. */
  #isLivingOther(processId: string): boolean {
    if (processId === this.processId) return false;

    const probe = tryLock(this.#lockFile(processId), "shared");
    probe?.release();
    return probe === undefined;
  }

  #lockFile(processId: string): string {
    return join(this.#home.locks, `process-${processId}.lock`);
  }
}
