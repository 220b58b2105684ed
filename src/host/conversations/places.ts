import type { ConversationId } from "../../protocol/ids.ts";
import { inView } from "../base/view.ts";
import type { Store } from "../store/store.ts";
import type { Drafts, DraftsParts } from "./drafts/drafts.ts";

/** Where each conversation's files are: in the person's folder, or in a draft. Drafts are loaded on first use. */
export class Places {
  readonly #store: Store;
  readonly #parts: () => DraftsParts;
  #drafts: Promise<Drafts> | undefined;

  constructor(store: Store, parts: () => DraftsParts) {
    this.#store = store;
    this.#parts = parts;
  }

  drafts(): Promise<Drafts> {
    this.#drafts ??= inView(undefined, () =>
      import("./drafts/drafts.ts").then(({ Drafts }) => new Drafts(this.#parts())),
    );
    return this.#drafts;
  }

  /** All work on a conversation's files goes through here. */
  async inside<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    const owner = this.#draftOf(id);
    return owner ? (await this.drafts()).inside(owner, work) : inView(undefined, work);
  }

  /** The same for work that only reads. */
  async look<Result>(id: ConversationId, work: () => Promise<Result>): Promise<Result> {
    const owner = this.#draftOf(id);
    return owner ? (await this.drafts()).look(owner, work) : inView(undefined, work);
  }

  /** Brings what is known of its draft up to date, if it has one. Never throws. */
  async noteChange(id: ConversationId): Promise<void> {
    if (this.#store.conversations.get(id)?.extra.draft) await (await this.drafts()).refresh(id);
  }

  /** The conversation whose draft it works in, if any. */
  #draftOf(id: ConversationId): ConversationId | undefined {
    const { draft, parent } = this.#store.conversation(id).extra;
    return draft ? id : parent && this.#draftOf(parent.id);
  }

  async close(): Promise<void> {
    await (await this.#drafts)?.close();
  }
}
