import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { FileResult } from "../../../protocol/changes.ts";
import type { Extra } from "../../../protocol/conversations.ts";
import { holdsWork } from "../../../protocol/draft-work.ts";
import type * as Protocol from "../../../protocol/drafts.ts";
import { BelayError, causeOf, conflict, notFound, usageError } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { conversationFolders } from "../../base/home.ts";
import { KeyedLock } from "../../base/locks.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { currentView, inView } from "../../base/view.ts";
import { isSame } from "../../broker/checkpoints/entry.ts";
import { describeGaps } from "../../broker/checkpoints/summary.ts";
import {
  type ApplyTerms,
  applyDraft,
  type Destination,
  finishDeliveries,
  undoApply,
} from "../../broker/drafts/apply.ts";
import { keepAsBranch } from "../../broker/drafts/branch.ts";
import type { Draft } from "../../broker/drafts/draft.ts";
import { describeComments, handOverConflicts } from "../../broker/drafts/messages.ts";
import { makePatch } from "../../broker/drafts/patch.ts";
import {
  describeItems,
  diffItem,
  findProtected,
  type Item,
  type Review,
  reviewDraft,
} from "../../broker/drafts/review.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import { enclosingWorkTree } from "../../sandbox/boundary/folders.ts";
import { OpenView } from "../../sandbox/view/open-view.ts";
import { emptyLog } from "../../store/space.ts";
import type { ConversationParts } from "../conversations.ts";
import { refuseIfSubagent } from "../runs.ts";
import { OpenDrafts } from "./open-drafts.ts";
import { describeDraft, listDrafts, markDiscarded, markUnfinished, refuseIfHoldsWork, storeState } from "./state.ts";

export interface DraftsParts extends ConversationParts {
  env: NodeJS.ProcessEnv;
  bwrap: string | undefined;
}

/** The drafts of conversations: what they have changed, and what becomes of that. */
export class Drafts {
  readonly #parts: DraftsParts;
  readonly #open: OpenDrafts;
  /** Drafts of one folder are applied one at a time, so that each merges with the one before. */
  readonly #applying = new KeyedLock<string>();
  /** The latest review that was asked for, which spares each of its diffs a look at every other file. */
  readonly #shown = new WeakMap<Draft, Review>();
  #hasViews: Promise<boolean> | undefined;

  constructor(parts: DraftsParts) {
    this.#parts = parts;
    this.#open = new OpenDrafts(parts);
    parts.checkpoints.ofDraft = (id) =>
      parts.store.conversations.get(id)?.extra.draft ? this.#open.get(id).recorder : undefined;
  }

  /** What makes a new conversation a draft of a folder, or of the files that the conversation `within` works on. */
  async begin(
    id: ConversationId,
    { workspace, attachedDirs = [], workTree }: Pick<Extra, "workspace" | "attachedDirs" | "workTree">,
    within?: ConversationId,
  ): Promise<Partial<Extra>> {
    const { home, store, bwrap } = this.#parts;
    const outer = within && store.conversation(within).extra.draft;
    const folder = (outer && (outer.copy ?? outer.folder)) ?? enclosingWorkTree(home, workspace) ?? workspace;
    if ([realPath(home.userHome), home.root].some((place) => isWithin(folder, place))) {
      const message = say("changes.draftOfHome", { folder });
      throw usageError("BAD_FOLDER", message, say("changes.pickProject"));
    }

    this.#hasViews ??= bwrap ? inView(undefined, () => OpenView.works(bwrap)) : Promise.resolve(false);
    const draft = { folder, within: outer ? within : undefined };
    if (await this.#hasViews) return { draft };

    const copy = conversationFolders(home, id).workspace;
    const wasTakenAway = workTree === folder && !attachedDirs.includes(folder);
    const around =
      workspace === folder || wasTakenAway ? {} : { attachedDirs: [...attachedDirs, copy], workTree: copy };
    return {
      draft: { ...draft, copy },
      workspace: join(copy, relative(folder, workspace)),
      ownWorkspace: true,
      ...around,
    };
  }

  inside<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    return this.#open.get(id).inside(work);
  }

  /** The newest first. `folder` may lie inside the one that a draft is of. */
  list(folder?: string): Protocol.Draft[] {
    return listDrafts(this.#parts.store, folder);
  }

  review(id: ConversationId): Promise<Protocol.DraftReview> {
    return this.#reviewing(id, async (review, draft) => {
      const { recorder, place } = draft;
      this.#shown.set(draft, review);
      const changes = await describeItems(recorder.copies, review.listed, this.#guardOf(id));
      storeState(this.#parts.store, id, draft, review, changes);
      const uncovered = describeGaps(review.gaps, place.folder);
      return {
        ...describeDraft(this.#parts.store.conversation(id)),
        changes,
        uncovered,
        fingerprint: review.fingerprint,
      };
    });
  }

  /** Brings the conversation's state up to date, as after a run. Never throws. */
  async refresh(id: ConversationId): Promise<void> {
    await this.#reviewing(id, async (review, draft) => {
      const { recorder } = draft;
      storeState(
        this.#parts.store,
        id,
        draft,
        review,
        await describeItems(recorder.copies, review.listed, () => false),
      );
      emptyLog(recorder.database);
    }).catch((error) => this.#parts.log.warn({ err: error, conversationId: id }, "could not look at a draft"));
  }

  diff(id: ConversationId, path: string, fingerprint?: string): Promise<Protocol.DraftDiff> {
    const draft = this.#open.get(id);
    const shown = this.#shown.get(draft);
    const known = shown?.fingerprint === fingerprint && shown?.listed.find((one) => one.path === path);
    // The fingerprint does not cover the person's side, so a file that they have changed is looked at again.
    if (known && isSame(known.before, known.yours)) return diffItem(draft.recorder.copies, known);

    return this.#reviewing(id, ({ listed }, { recorder }) => {
      const item = listed.find((one) => one.path === path);
      if (!item) throw notFound(say("changes.notInDraft", { path }));
      return diffItem(recorder.copies, item);
    });
  }

  diffs(id: ConversationId): Promise<Protocol.DraftDiff[]> {
    return this.#reviewing(id, async ({ listed }, { recorder }) => {
      const diffs: Protocol.DraftDiff[] = [];
      for (const item of listed) diffs.push(await diffItem(recorder.copies, item));
      return diffs;
    });
  }

  patch(id: ConversationId, binary: boolean): Promise<Protocol.DraftPatch> {
    return this.#reviewing(id, ({ listed }, { recorder, layers }) => {
      const algorithm = layers.made()?.head?.length === 64 ? "sha256" : "sha1";
      return makePatch(recorder.copies, listed, { binary, algorithm });
    });
  }

  /** With nothing left to apply, the draft's files are dropped, and a later turn starts from the folder as it is then. */
  apply(
    id: ConversationId,
    request: Protocol.ApplyRequest,
    { around = () => markUnfinished(this.#parts.store, id) }: Pick<ApplyTerms, "around"> = {},
  ): Promise<Protocol.ApplyResult> {
    const { store, jobs, runtimes, log } = this.#parts;

    return this.#changing(id, async (draft) => {
      const result = await this.#inFolder(draft, (to) => {
        const terms = { ...request, turn: store.conversation(id).state.turn, isGuarded: this.#guardOf(id) };
        return applyDraft(to, {
          ...terms,
          around: async (intended) => {
            // If this fails, the worst that follows is a conflict.
            for (const other of this.#open.busyBeside(id))
              await other.recorder.keepOlder([...intended.keys()]).catch(() => {});
            return around(intended);
          },
        });
      });

      const { listed, gaps } = await draft.outside(() => reviewDraft(draft.recorder, draft.place.folder));
      const isSpent = listed.length === 0 && gaps.every(({ cause }) => cause === "draft_rebuilt");
      if (isSpent && !jobs.list(id).some(({ status }) => status === "running") && !this.#open.hasInner(id)) {
        runtimes.close(id);
        await draft
          .drop({ withWork: true })
          .catch((error) => log.warn({ err: error }, "could not drop a draft's files"));
      }
      return { ...result, remaining: listed.length };
    });
  }

  undo(id: ConversationId): Promise<FileResult> {
    return this.#changing(id, (draft) => this.#inFolder(draft, undoApply));
  }

  async discard(id: ConversationId): Promise<void> {
    const { store, runner, runtimes, jobs } = this.#parts;
    this.#open.get(id);
    await runner.stop(id);

    await this.#changing(id, async (draft) => {
      runtimes.close(id);
      await jobs.forget(id);
      await this.#inFolder(draft, finishDeliveries);
      await draft.drop({ withWork: true });
      markDiscarded(store, id);
      const text =
        "The person discarded the draft. The files are now as in their folder, without the work that they had not applied.";
      store.append({ conversationId: id }, { type: "note.added", text });
    });
  }

  branch(id: ConversationId, typed?: string): Promise<{ branch: string; commit: string }> {
    const { name: subject } = this.#parts.store.conversation(id);
    const words = subject.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
    const name = typed ?? `belay/${[...words.slice(0, 5), id.slice(0, 4)].join("-")}`;

    return this.#reviewing(id, async ({ items, present }, { place, recorder, layers }) => {
      const branching = { name, subject, head: layers.made()?.head };
      const commit = await keepAsBranch(place, recorder.copies, [...present, ...items], branching).catch((error) => {
        throw error instanceof BelayError ? error : conflict(say("changes.noBranch", { message: causeOf(error) }));
      });
      return { branch: name, commit };
    });
  }

  async comment(id: ConversationId, comments: Protocol.DraftComments, window?: string): Promise<void> {
    const text = await this.#reviewing(id, async (review, { recorder, place }) =>
      describeComments(recorder.copies, review, comments, this.#namer(id, place.shownAt)),
    );
    await this.#parts.runner.send(id, { id: comments.id ?? crypto.randomUUID(), text }, window);
  }

  /** Has the agent settle the conflicts. */
  async resolve(id: ConversationId, window?: string): Promise<void> {
    refuseIfSubagent(this.#parts.store.conversation(id));
    const text = await this.handOver(id);
    if (!text) throw conflict(say("changes.noConflict"));
    await this.#parts.runner.send(id, { id: crypto.randomUUID(), text }, window);
  }

  /** Puts both sides of each conflict in the draft, and gives what the agent must then be told. */
  handOver(id: ConversationId): Promise<string | undefined> {
    const { scratch } = conversationFolders(this.#parts.home, id);

    function setAside(path: string, content: Buffer): string {
      const name = join(`draft-${crypto.randomUUID().slice(0, 8)}`, path);
      mkdirSync(dirname(join(scratch, name)), { recursive: true, mode: 0o700 });
      writeFileSync(join(scratch, name), content, { flag: "wx" });
      return join(scratch, name);
    }

    return this.#changing(id, (draft) =>
      this.#reviewing(id, async ({ listed }) => {
        const conflicts = listed.filter(({ merged }) => !merged);
        if (conflicts.length === 0) return undefined;

        return draft.inside(() => {
          currentView()?.enter();
          return handOverConflicts(draft, conflicts, { setAside, name: this.#namer(id, draft.place.shownAt) });
        });
      }),
    );
  }

  /** Stops the conversation, and throws if its draft holds work. */
  async refuseIfHolding(id: ConversationId): Promise<void> {
    await this.#parts.runner.stop(id);
    await this.refresh(id);
    refuseIfHoldsWork(this.#parts.store.conversation(id));
  }

  /** For a fork, which goes on with the same work in a draft of its own. */
  async copy(from: ConversationId, to: ConversationId): Promise<void> {
    await this.#open.get(from).copyTo(this.#open.get(to));
    await this.refresh(to);
  }

  /** For work that only reads. No files are made for it while the draft is the same as the folder. */
  look<Result>(id: ConversationId, work: () => Promise<Result>): Promise<Result> {
    const draft = this.#open.get(id);
    const { extra, state } = this.#parts.store.conversation(id);
    const isAsFolder = !draft.layers.made() && !holdsWork(state.draft) && !extra.draft?.copy;
    return isAsFolder ? draft.outside(work) : draft.inside(work);
  }

  /** For a conversation that is being deleted. */
  forget(id: ConversationId): Promise<void> {
    return this.#open.forget(id);
  }

  close(): Promise<void> {
    return this.#open.close();
  }

  #reviewing<Result>(id: ConversationId, work: (review: Review, draft: Draft) => Promise<Result>): Promise<Result> {
    const draft = this.#open.get(id);
    return draft.outside(async () => work(await reviewDraft(draft.recorder, draft.place.folder), draft));
  }

  #changing<Result>(id: ConversationId, work: (draft: Draft) => Promise<Result>): Promise<Result> {
    return this.#parts.runner.exclusively(id, () => {
      const draft = this.#open.get(id);
      return work(draft).finally(() => {
        this.#shown.delete(draft);
        return this.refresh(id);
      });
    });
  }

  #inFolder<Result>(draft: Draft, work: (to: Destination) => Promise<Result>): Promise<Result> {
    const { folder } = draft.place;
    const write = (): Promise<Result> => work({ recorder: draft.recorder, folder, locks: this.#parts.home.locks });
    return this.#applying.run(folder, () => draft.outside(write));
  }

  #guardOf(id: ConversationId): (item: Item) => boolean {
    const { recorder, place } = this.#open.get(id);
    const boundary = drawBoundary(this.#parts.home, { id, extra: { workspace: place.folder } });
    return findProtected(boundary, recorder.records.all("touched"));
  }

  /** The agent knows a file by its path from the workspace. */
  #namer(id: ConversationId, shownAt: string): (path: string) => string {
    return (path) => relative(this.#parts.store.conversation(id).extra.workspace, join(shownAt, path));
  }
}
