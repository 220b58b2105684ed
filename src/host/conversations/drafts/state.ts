import type { Conversation } from "../../../protocol/conversations.ts";
import { holdsWork } from "../../../protocol/draft-work.ts";
import type * as Protocol from "../../../protocol/drafts.ts";
import { conflict } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import { latestApply } from "../../broker/drafts/apply.ts";
import type { Draft } from "../../broker/drafts/draft.ts";
import type { Review } from "../../broker/drafts/review.ts";
import type { Store } from "../../store/store.ts";

const NO_WORK: Protocol.DraftState = { files: 0, additions: 0, deletions: 0, canUndo: false };

/** Before an apply writes, so that the lists and the page tell of it after a kill. The refresh that follows clears it. */
export async function markUnfinished(store: Store, id: ConversationId): Promise<undefined> {
  const draft = { ...(store.conversation(id).state.draft ?? NO_WORK), unfinished: true };
  store.append({ conversationId: id }, { type: "draft.changed", draft });
}

/** The refresh that follows keeps it, for as long as the draft has no change. */
export function markDiscarded(store: Store, id: ConversationId): void {
  const draft = { ...(store.conversation(id).state.draft ?? NO_WORK), discarded: true };
  store.append({ conversationId: id }, { type: "draft.changed", draft });
}

export function storeState(
  store: Store,
  id: ConversationId,
  { recorder }: Draft,
  { listed, gaps }: Review,
  files: Protocol.DraftFile[],
): void {
  const sum = (side: "additions" | "deletions"): number => files.reduce((total, file) => total + (file[side] ?? 0), 0);
  const appliedInTurn = latestApply(recorder)?.[1].turn;
  const canUndo = appliedInTurn !== undefined;
  const unfinished = [...recorder.records.all("delivery").values()].some(({ isDone }) => !isDone) || undefined;
  const commits = (listed.length === 0 && !canUndo && gaps.some(({ cause }) => cause === "draft_git")) || undefined;
  const tooLarge = gaps.some(({ cause }) => cause === "oversized" || cause === "over_budget") || undefined;
  const counts = { files: listed.length, additions: sum("additions"), deletions: sum("deletions") };
  const stored = store.conversation(id).state.draft;
  const discarded = (listed.length === 0 && stored?.discarded) || undefined;
  const draft = { ...counts, canUndo, appliedInTurn, unfinished, discarded, commits, tooLarge };

  if (JSON.stringify(draft) === JSON.stringify(stored)) return;
  store.append({ conversationId: id }, { type: "draft.changed", draft });
}

export function describeDraft({
  id,
  name,
  type,
  model,
  status,
  extra,
  state,
  createdAt,
  updatedAt,
}: Conversation): Protocol.Draft {
  const about = { id, name, folder: extra.draft?.folder ?? extra.workspace, agent: type, model };
  return { ...about, running: status === "running", ...(state.draft ?? NO_WORK), createdAt, updatedAt };
}

export function listDrafts(store: Store, folder?: string): Protocol.Draft[] {
  const isListed = ({ status, state, extra: { draft } }: Conversation): boolean =>
    draft !== undefined &&
    (status === "running" || holdsWork(state.draft)) &&
    (folder === undefined || isWithin(draft.folder, folder));
  return store.conversations
    .list()
    .filter(isListed)
    .sort((one, other) => other.createdAt - one.createdAt)
    .map(describeDraft);
}

export function refuseIfHoldsWork({ id, state: { draft } }: Conversation): void {
  if (!holdsWork(draft)) return;

  const work = draft?.files
    ? say("changes.unappliedFiles", { files: draft.files.toLocaleString("en"), count: draft.files })
    : say(draft?.commits ? "changes.commits" : "changes.changes");
  if (draft?.tooLarge && !draft.files) {
    const hint = say("changes.raiseOrDiscard", { id: id.slice(0, 8) });
    throw conflict(say("changes.draftFileTooLarge"), hint);
  }
  const hint = say("changes.applyOrDiscard", { id: id.slice(0, 8) });
  throw conflict(say("changes.unapplied", { work }), hint);
}
