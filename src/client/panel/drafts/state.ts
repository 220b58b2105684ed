import { create } from "zustand";
import type { FileResult } from "../../../protocol/changes.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { ApplyRequest, ApplyResult } from "../../../protocol/drafts.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Receipt } from "../../../protocol/receipt.ts";
import { call } from "../../state/connection/api.ts";
import { forgetNotes } from "../../state/draft-notes.ts";

type Outcome =
  | { kind: "applying" }
  | ({ kind: "applied" } & ApplyResult)
  | ({ kind: "undone" } & FileResult)
  | { kind: "branched"; branch: string };

/** What this window last did with each draft. */
export const useOutcomes = create<Record<ConversationId, Outcome | undefined>>(() => ({}));

export async function apply(conversationId: ConversationId, body: ApplyRequest): Promise<void> {
  useOutcomes.setState({ [conversationId]: { kind: "applying" } });
  const result = await call("applyDraft", { params: { conversationId }, body }).catch((error) => {
    useOutcomes.setState({ [conversationId]: undefined });
    throw error;
  });
  useOutcomes.setState({ [conversationId]: { kind: "applied", ...result } });
}

export async function undoApply(conversationId: ConversationId): Promise<void> {
  const result = await call("undoApply", { params: { conversationId } });
  useOutcomes.setState({ [conversationId]: { kind: "undone", ...result } });
}

export async function keepAsBranch(conversationId: ConversationId, name: string | undefined): Promise<void> {
  const { branch } = await call("branchDraft", { params: { conversationId }, body: { name } });
  useOutcomes.setState({ [conversationId]: { kind: "branched", branch } });
}

export async function discard(conversationId: ConversationId): Promise<void> {
  await call("discardDraft", { params: { conversationId } });
  forgetNotes(conversationId);
  useOutcomes.setState({ [conversationId]: undefined });
}

/** Changes whenever the host has said that the draft's work may have. */
export function revisionOf({ status, state: { turn, draft, lastRewind } }: Conversation): string {
  return JSON.stringify([status, turn, { ...draft, unfinished: undefined }, lastRewind]);
}

/** That of the latest turn which changed or checked anything: a later question says nothing about the work. */
export async function loadReceipt(conversationId: ConversationId, turns: number): Promise<Receipt | undefined> {
  for (let turn = turns; turn > 0; turn--) {
    const receipt = await call("getReceipt", { params: { conversationId }, query: { turn } });
    if (receipt.totalFiles > 0 || receipt.checks.length > 0) return receipt;
  }
  return undefined;
}
