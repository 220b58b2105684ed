import type { MessageId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Answer, ApprovalItem } from "../../protocol/permission.ts";
import type { RunHandle } from "../run/handle.ts";
import type { Store } from "../store/store.ts";

interface Place {
  messageId: MessageId;
  index: number;
}

/**
 * Finds an answer from earlier in the turn that a restart kept from its call, and gives it to this one if it is the same.
 * That is recorded, so it counts once.
 */
export function takeUnusedAnswer(
  store: Store,
  run: RunHandle,
  messageId: MessageId,
  asked: ApprovalItem,
): Answer | undefined {
  const { conversationId, turn } = run.origin;
  const runs = store.runs.ofTurn(conversationId, turn);
  const cutShort = new Set<unknown>(runs.filter(({ outcome }) => outcome === "interrupted").map(({ id }) => id));
  if (cutShort.size === 0) return undefined;

  // Stop takes an answer back, and one from a backup may have been used since.
  const since = Math.max(runs[0]?.seq ?? 0, store.events.last(conversationId, "resume.canceled")?.seq ?? 0);
  const ends = store.events.ofTypes(conversationId, ["approval.ended"], since);
  const uses = store.events.ofTypes(conversationId, ["approval.carried"], since);

  function missedIt(place: Place, item: ApprovalItem): boolean {
    const group = store.messages.get(place.messageId);
    const call = group?.type === "tool_group" && cutShort.has(group.runId) ? group.content[place.index] : undefined;
    return call !== undefined && !hasUsed(call, item);
  }

  for (const { approval } of store.events.ofTypes(conversationId, ["approval.requested"], since).reverse()) {
    const whole = ends.find(({ approvalId }) => approvalId === approval.id)?.answer;
    if (!whole) continue;

    for (const item of approval.items) {
      const answer = answerTo(item, whole);
      const from = { approvalId: approval.id, index: item.index };
      const takers = uses.filter((use) => use.from.approvalId === from.approvalId && use.from.index === from.index);
      const holders = [{ messageId: approval.messageId, index: item.index }, ...takers];
      if (!covers(item, answer, asked) || !holders.every((place) => missedIt(place, item))) continue;

      run.emit({ type: "approval.carried", messageId, index: asked.index, from });
      return answer;
    }
  }
  return undefined;
}

function answerTo({ index }: ApprovalItem, { except, ...answer }: Answer): Answer {
  return except?.includes(index) ? { ...answer, choice: "deny" } : answer;
}

/** An "always" is stored by the call that uses it, so it holds for any that it would have covered. */
function covers(shown: ApprovalItem, { choice }: Answer, asked: ApprovalItem): boolean {
  if (shown.seal !== undefined && shown.seal === asked.seal) return true;
  return choice === "always" && shown.always !== undefined && shown.always === asked.always;
}

/** What a running call wanted is used up only once that call has come to its own end. */
function hasUsed({ state, resolvedByPerson, decision, startedAt }: ToolCall, { wants }: ApprovalItem): boolean {
  if (wants) return (state === "completed" || state === "failed") && !resolvedByPerson;
  if (decision?.by === "person" && (startedAt !== undefined || !decision.allowed)) return true;
  return resolvedByPerson === true || (state !== "not_started" && state !== "canceled");
}
