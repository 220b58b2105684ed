import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { getCurrentSystemMessage } from "@earendil-works/pi-ai/utils/transcript";
import type { Entry } from "../../../protocol/entries.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { estimateMessage } from "../../models/token-estimate.ts";
import type { Store } from "../../store/store.ts";
import { type EntryBody, placeAfter } from "./history.ts";
import {
  buildSessionProjection,
  convertToLlm,
  estimateProjectedContextTokens,
  type SessionEntry,
  type SessionProjection,
} from "./pi-internals.ts";

const MOST_RESERVED_TOKENS = 16_384;
/** Of the estimate. A server that counts less has probably left out what it had cached. */
const LEAST_BELIEVED = 0.6;
/** No tokenizer is so thrifty, so such a count says nothing. */
const IMPLAUSIBLE = 0.3;
const MOST_DENSITY = 3;

/** The part of a window that is kept free for the reply. Pi's own margin is larger than a small model's whole window. */
export function reservedIn(window: number): number {
  return Math.min(MOST_RESERVED_TOKENS, Math.floor(window / 4));
}

/** By their text alone. Of the system messages, only what still holds is sent. */
export function estimate(messages: AgentMessage[]): number {
  const sent = [getCurrentSystemMessage(messages) ?? [], messages.filter(({ role }) => role !== "system")].flat();
  return convertToLlm(sent).reduce((sum, message) => sum + estimateMessage(message), 0);
}

/** What the model sees of a conversation: the current branch of the stored history, back to what was last summarised. */
export class Context {
  /** By model, the sizes at which its provider has refused this conversation without saying why. */
  readonly refusedAt = new Map<string, number[]>();

  readonly #store: Store;
  readonly #id: ConversationId;
  #entries: SessionEntry[] = [];
  #projection: SessionProjection | undefined;
  #isStale = true;
  #density = 1;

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
    const { messages } = this;
    const { usageTokens, lastUsageIndex } = estimateProjectedContextTokens(this.projection, this.entries);
    const reply = messages[lastUsageIndex ?? -1];
    if (lastUsageIndex === null || reply?.role !== "assistant") return Math.ceil(estimate(messages) * this.#density);

    const counted = usageTokens - reply.usage.output;
    const estimated = estimate(messages.slice(0, lastUsageIndex));
    const ratio = counted / Math.max(estimated, 1);
    this.#density = Math.min(Math.max(ratio, 1), MOST_DENSITY);

    const before = ratio < IMPLAUSIBLE ? estimated : Math.max(counted, estimated * LEAST_BELIEVED);
    const since = estimate(messages.slice(lastUsageIndex + 1)) * this.#density;
    return Math.ceil(before + Math.max(reply.usage.output, estimate([reply]) * this.#density) + since);
  }

  /** How many tokens the provider counted for each that was estimated, when `tokens` last looked. At least one. */
  get density(): number {
    return this.#density;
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
