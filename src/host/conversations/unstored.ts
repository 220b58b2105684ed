import { pace } from "../pace.ts";
import type { Store } from "../store/store.ts";
import type { RunScope } from "./scope.ts";

const STORE_MS = 400;
const STREAMS_PER_COMMIT = 25;

/** A stream with text that is not in the store yet. */
export interface Unstored {
  scope: RunScope;
  /** Changes nothing of its own, so that it can be called again after a rollback. */
  append(): void;
  committed(): void;
}

/** Stores the new text of all streams together, since each commit waits for the disk and holds up the whole host. */
export class UnstoredText {
  static readonly #byStore = new WeakMap<Store, UnstoredText>();
  readonly #store: Store;
  readonly #streams = new Set<Unstored>();
  #timer: NodeJS.Timeout | undefined;

  static of(store: Store): UnstoredText {
    const text = UnstoredText.#byStore.get(store) ?? new UnstoredText(store);
    UnstoredText.#byStore.set(store, text);
    return text;
  }

  private constructor(store: Store) {
    this.#store = store;
  }

  add(stream: Unstored): void {
    this.#streams.add(stream);
    this.#timer ??= setTimeout(() => void this.#storeAll(), STORE_MS).unref();
  }

  /** For a stream that has stored its text itself. */
  remove(stream: Unstored): void {
    this.#streams.delete(stream);
  }

  async #storeAll(): Promise<void> {
    this.#timer = undefined;
    const due = [...this.#streams];
    while (due.length > 0) {
      await pace();
      this.#storeTogether(due.splice(0, STREAMS_PER_COMMIT).filter((stream) => this.#streams.delete(stream)));
    }
  }

  /** After a failure each is tried alone, so that it ends only the runs that it concerns. */
  #storeTogether(streams: Unstored[]): void {
    try {
      if (streams.length > 0) this.#commit(streams);
    } catch {
      for (const stream of streams) stream.scope.orEnd(() => this.#commit([stream]));
    }
  }

  #commit(streams: Unstored[]): void {
    this.#store.transaction(() => {
      for (const stream of streams) stream.append();
    });
    for (const stream of streams) stream.committed();
  }
}
