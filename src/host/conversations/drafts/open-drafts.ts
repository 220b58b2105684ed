import { join } from "node:path";
import type { Extra } from "../../../protocol/conversations.ts";
import { notFound } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { inView } from "../../base/view.ts";
import { Draft } from "../../broker/drafts/draft.ts";
import { removeOwnFolders } from "../../sandbox/sandbox.ts";
import type { DraftsParts } from "./drafts.ts";

/** Each keeps a database open. */
const MOST_IDLE = 8;

/** The drafts that this process has open: those at work, and the few that were used last. */
export class OpenDrafts {
  readonly #parts: DraftsParts;
  /** The one that was used last at the end. */
  readonly #drafts = new Map<ConversationId, Draft>();

  constructor(parts: DraftsParts) {
    this.#parts = parts;
  }

  /** Throws if the conversation has no draft. */
  get(id: ConversationId): Draft {
    const { home, store, checkpoints, ownership, env, bwrap } = this.#parts;
    const { draft: origin } = store.conversation(id).extra;
    if (!origin) throw notFound(say("changes.noDraft"));

    const { folder, within, copy } = origin;
    const known = this.#drafts.get(id);
    const draft =
      known?.place.folder === folder
        ? known
        : new Draft({
            place: { folder, shownAt: copy ?? folder, root: join(home.drafts, id), bwrap, env },
            locks: home.locks,
            limits: () => checkpoints.limits(),
            runsElsewhere: () => ownership.isElsewhere(id),
            outside: (work) => (within ? this.get(within).inside(work) : inView(undefined, work)),
          });
    if (known !== draft) void known?.close();
    this.#drafts.delete(id);
    this.#drafts.set(id, draft);

    for (const [old, other] of [...this.#drafts].slice(0, -MOST_IDLE)) {
      if (!other.isIdle) continue;
      this.#drafts.delete(old);
      void other.close();
    }
    return draft;
  }

  /** The other drafts of the same files that are at work. */
  busyBeside(id: ConversationId): Draft[] {
    const originOf = (one: ConversationId): Extra["draft"] => this.#parts.store.conversations.get(one)?.extra.draft;
    const own = originOf(id);
    return [...this.#drafts].flatMap(([other, draft]) =>
      other !== id && !draft.isIdle && draft.place.folder === own?.folder && originOf(other)?.within === own.within
        ? draft
        : [],
    );
  }

  /** Whether a draft of this draft is at work. */
  hasInner(id: ConversationId): boolean {
    const { conversations } = this.#parts.store;
    return [...this.#drafts].some(
      ([other, draft]) => !draft.isIdle && conversations.get(other)?.extra.draft?.within === id,
    );
  }

  /** Drops its work and its files. */
  async forget(id: ConversationId): Promise<void> {
    const draft = this.get(id);
    await draft.drop({ withWork: true });
    await draft.close();
    this.#drafts.delete(id);
    await removeOwnFolders(draft.place);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#drafts.values()].map((draft) => draft.close()));
  }
}
