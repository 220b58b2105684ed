import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Entry } from "../../../protocol/entries.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Store } from "../../store/store.ts";
import { type EntryBody, placeAfter } from "./history.ts";
import {
  buildSessionProjection,
  estimateProjectedContextTokens,
  type SessionEntry,
  type SessionProjection,
} from "./pi-internals.ts";

/** What the model sees of a conversation: the current branch of the stored history, back to what was last summarised. */
export class Context {
  readonly #store: Store;
  readonly #id: ConversationId;
  #entries: SessionEntry[] = [];
  #projection: SessionProjection | undefined;
  #isStale = true;

  constructor(store: Store, id: ConversationId) {
    this.#store = store;
    this.#id = id;
  }

  /** The oldest first. */
  get entries(): SessionEntry[] {
    if (this.#isStale) this.#catchUp();
    return this.#entries;
  }

  get projection(): SessionProjection {
    this.#projection ??= buildSessionProjection(this.entries);
    return this.#projection;
  }

  get messages(): AgentMessage[] {
    return this.projection.messages;
  }

  /** The provider's last count, with an estimate of what has come since. */
  get tokens(): number {
    return estimateProjectedContextTokens(this.projection, this.entries).tokens;
  }

  /** The stored history may have changed. */
  invalidate(): void {
    this.#isStale = true;
    this.#projection = undefined;
  }

  /** Hears of an entry that has been stored as the leaf, so that a message need not be read back. */
  noteStored(entry: Entry): void {
    const follows = entry.type === "message" && entry.parentId === this.#entries.at(-1)?.id;
    if (follows) this.#entries.push(entry as unknown as SessionEntry);
    this.invalidate();
  }

  /** Adds an entry that the caller is about to store. If it never does, the entry goes with the next `invalidate`. */
  anticipate(body: EntryBody): Entry {
    const entry = placeAfter(this.entries.at(-1)?.id ?? null, body);

    this.#entries.push(entry as unknown as SessionEntry);
    this.#projection = undefined;
    return entry;
  }

  /** Follows the stored leaf. Entries never change, so what is held is good if that leaf descends from it. */
  #catchUp(): void {
    const held = this.#entries;
    const leafId = this.#store.entries.leaf(this.#id);
    this.#isStale = leafId !== held.at(-1)?.id;
    if (!this.#isStale) return;

    const found: SessionEntry[] = [];
    let firstKeptId: string | undefined;
    let joinsHeld = false;

    for (const stored of this.#store.entries.upFrom(this.#id, leafId)) {
      const entry = stored.entry as unknown as SessionEntry;
      joinsHeld = firstKeptId === undefined && entry.id === held.at(-1)?.id;
      if (joinsHeld) break;

      found.push(entry);
      if (entry.type === "compaction") firstKeptId ??= entry.firstKeptEntryId;
      if (entry.id === firstKeptId) break;
    }

    this.#entries = (joinsHeld ? held : []).concat(found.reverse());
    this.#isStale = false;
  }
}
