import { randomBytes } from "node:crypto";
import type { Message, ToolCall } from "@earendil-works/pi-ai";
import type { ConversationId, MessageId } from "../../../protocol/ids.ts";
import type { Entry } from "../../../protocol/pipe/worker.ts";
import { NOT_STARTED } from "../../broker/wording.ts";
import type { Store } from "../../store/store.ts";
import type { AgentHistory } from "../driver.ts";
import { promptText } from "../driver.ts";
import { type Edits, keyOf } from "./refused.ts";

/** Marks an assistant's entry whose calls' results must pass an extension's hook before a model sees them. */
export const HOOKED = { resultsHooked: true };

export function messageIn(entry: Entry): Message | undefined {
  return entry.type === "message" ? (entry.message as Message) : undefined;
}

/** The calls that Pi will make for a message. Those of a reply that broke off are never run, nor sent to a model. */
export function callsIn(message: Message | undefined): ToolCall[] {
  if (message?.role !== "assistant" || message.stopReason === "error" || message.stopReason === "aborted") return [];
  return message.content.filter((block) => block.type === "toolCall");
}

export function builtinHistory(store: Store): AgentHistory {
  const { entries } = store;
  return {
    mend: (id) => mend(store, id),
    tell: (id, content) =>
      append(store, id, { type: "custom_message", customType: "belay.note", content, display: false }),
    position: (id) => entries.leaf(id),
    positionBefore: (messageId) => entries.ofMessage(messageId)?.entry.parentId ?? null,
    moveTo: (id, position) => entries.setLeaf(id, position),
  };
}

/** Makes the edits part of the current branch. The entries that they replace stay as they are. */
export function keepEdits(store: Store, id: ConversationId, edits: Edits): void {
  if (edits.size === 0) return;

  store.transaction(() => {
    const open = new Map(edits);
    for (const { entry } of store.entries.upFromLeaf(id)) {
      const message = messageIn(entry);
      const content = message && open.get(keyOf(message));
      if (!content) continue;

      append(store, id, { type: "context_edit", targetId: entry.id, replacement: { content } });
      open.delete(keyOf(message));
      if (open.size === 0) return;
    }
  });
}

/** Adds what a worker that died, or was cut off, did not get to send. */
function mend(store: Store, id: ConversationId): void {
  answerOpenCalls(store, id);

  const asked = store.messages.lastFromPerson(id);
  if (asked?.type === "text" && !store.entries.ofMessage(asked.id)) {
    const content = [{ type: "text" as const, text: promptText(asked.content) }];
    appendMessage(store, id, { role: "user", content, timestamp: asked.createdAt }, asked.id);
  }
}

/** Providers refuse a history in which a call has no result. */
function answerOpenCalls(store: Store, id: ConversationId): void {
  const answered = new Set<string>();
  let groupId: MessageId | null = null;
  let hooked = false;
  for (const { entry, messageId } of store.entries.upFromLeaf(id)) {
    const message = messageIn(entry);
    if (message?.role === "toolResult") answered.add(message.toolCallId);
    if (message?.role !== "assistant" && message?.role !== "user") continue;
    groupId = messageId;
    hooked = entry.resultsHooked === true;
    break;
  }

  const group = groupId ? store.messages.get(groupId) : undefined;
  if (group?.type !== "tool_group") return;

  for (const { callId, name, state, operationId, resultDisplay, startedAt } of group.content) {
    if (answered.has(callId)) continue;

    // The card of a read holds only the start of its result, and reading again costs nothing.
    const lostRead = state === "completed" && !operationId;
    const withheld = `The call's state is ${state}. Its output is withheld, since an extension did not get to check it.`;
    const output = hooked && startedAt ? withheld : resultDisplay;
    appendMessage(store, id, {
      role: "toolResult",
      toolCallId: callId,
      toolName: name,
      content: [{ type: "text", text: lostRead ? NOT_STARTED : output }],
      isError: lostRead || state !== "completed",
      timestamp: Date.now(),
    });
  }
}

function appendMessage(store: Store, id: ConversationId, message: Message, messageId?: MessageId): void {
  append(store, id, { type: "message", message }, messageId);
}

function append(
  store: Store,
  id: ConversationId,
  body: { type: string; [field: string]: unknown },
  messageId?: MessageId,
): void {
  const place = { id: randomBytes(8).toString("hex"), parentId: store.entries.leaf(id) };
  store.entries.append(id, { ...body, ...place, timestamp: new Date().toISOString() }, messageId);
  store.entries.setLeaf(id, place.id);
}
