import type { Conversation, Run } from "../../../protocol/conversations.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { builtinHistory } from "../../agents/builtin/history.ts";
import { noticeEvent } from "../../conversations/scope.ts";
import type { Origin, Store } from "../store.ts";

const RESTORED: Failure = {
  layer: "store",
  code: "RESTORED",
  message: "This conversation was restored from a backup, and may have gone on after the backup was taken.",
  hint: "Check the folder, and any queued messages, before you continue. The mode is now Default, so every call asks.",
};

const UNKNOWN =
  "This call had not ended when the backup was taken that this conversation was restored from. " +
  "It may have run since. Do not repeat it before you have checked what happened.";

const NOTE =
  "This conversation was restored from a backup. Work may have gone on afterwards that is not shown here, " +
  "including calls that are reported above as not run. Check the present state before you change anything.";

/**
 * Ordinary recovery trusts the ledger to be complete. In a backup it is not: whatever could still go on may have done
 * so. Returns how many conversations that is true of.
 */
export function distrustUnfinished(store: Store): number {
  const unfinished = store.conversations.list().filter(couldGoOn).reverse();

  for (const { id: conversationId, type, state } of unfinished) {
    const origin = { conversationId };
    const run = store.runs.last(conversationId);
    if (run?.outcome === null) endRun(store, run, type);

    store.append(origin, { type: "conversation.changed", extra: { sessionMode: "default" } });
    store.append(origin, { type: "note.added", text: NOTE });

    // The conversation can go back only to a message of a run, so the notice joins the run that it follows.
    const runId = state.lastMessageId && store.messages.get(state.lastMessageId)?.runId;
    const content = `${RESTORED.message} ${RESTORED.hint}`;
    if (runId) store.append({ ...origin, runId }, noticeEvent({ level: "warning", content }));
  }

  for (const { conversationId } of store.owners.all()) store.owners.delete(conversationId);
  return unfinished.length;
}

function couldGoOn({ status, state }: Conversation): boolean {
  return state.queue.length > 0 || (status !== "pending" && state.lastOutcome !== "finished");
}

function endRun(store: Store, { conversationId, id: runId, turn }: Run, agent: string): void {
  const origin: Origin = { conversationId, runId, turn };

  for (const { id: approvalId, messageId, items } of store.approvals.waiting(conversationId)) {
    const indexes = items.map(({ index }) => index);
    store.append(origin, { type: "approval.ended", approvalId, messageId, indexes, lapse: "restart" });
  }

  for (const { id: messageId, type, content } of store.messages.unfinished(conversationId)) {
    if (type !== "tool_group") {
      store.append(origin, { type: "message.ended", messageId, status: "error" });
      continue;
    }

    for (const [index, { callId, name, state, description, target, operationId }] of content.entries()) {
      if (state) continue;
      const call = { type: "call.settled", messageId, index, toolCallId: callId, tool: name } as const;
      const effect = { operationId, target: target ?? description };
      if (!operationId) store.append(origin, { ...call, state: "canceled", output: "The result was lost." });
      else store.append(origin, { ...call, ...effect, state: "indeterminate", output: UNKNOWN });
    }
  }

  if (agent === "builtin") builtinHistory(store).mend(conversationId);
  const end = { lastOutcome: "interrupted", agentPosition: store.entries.leaf(conversationId) } as const;
  store.append(origin, { type: "run.ended", outcome: "interrupted", end, failure: RESTORED });
}
