import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Message, ToolCall } from "@earendil-works/pi-ai";
import type { Entry } from "../../../protocol/entries.ts";
import type { ConversationId, MessageId } from "../../../protocol/ids.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { replyOnCard } from "../../broker/batch.ts";
import type { StoredEntry } from "../../store/entries.ts";
import type { Store } from "../../store/store.ts";
import type { AgentHistory } from "../driver.ts";
import { promptText } from "../driver.ts";

/** An entry that has no place in a history yet. */
export type EntryBody = { type: string; [field: string]: unknown };

/** What the person is told of each kind of summary. */
export const SUMMARISED = {
  compaction: say("agents.summarised"),
  branch_summary: say("agents.branchSummarised"),
};

/** Marks an assistant's entry whose calls' results must pass an extension's hook before a model sees them. */
export const HOOKED = { resultsHooked: true };

export function messageIn(entry: EntryBody): Message | undefined {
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
    tell: (id, content) => append(store, id, noteOf(content)),
    position: (id) => entries.leaf(id),
    positionBefore: (messageId) => entries.ofMessage(messageId)?.entry.parentId ?? null,
    moveTo: (id, position) => entries.setLeaf(id, position),
  };
}

/** Adds what a run that died, or was cut short, did not get to store. */
function mend(store: Store, id: ConversationId): void {
  answerOpenCalls(store, id);

  const asked = store.messages.lastFromPerson(id);
  if (asked?.type === "text" && !store.entries.ofMessage(asked.id)) {
    const content = [{ type: "text" as const, text: promptText(asked.content) }];
    append(store, id, entryOf({ role: "user", content, timestamp: asked.createdAt }), asked.id);
  }
}

/** The latest reply or message, with the ids of the calls that have their results. */
export function lastStep(store: Store, id: ConversationId): (StoredEntry & { answered: Set<string> }) | undefined {
  const answered = new Set<string>();
  for (const stored of store.entries.upFromLeaf(id)) {
    const message = messageIn(stored.entry);
    if (message?.role === "toolResult") answered.add(message.toolCallId);
    if (message?.role === "assistant" || message?.role === "user") return { ...stored, answered };
  }
  return undefined;
}

/** Providers refuse a history in which a call has no result. */
function answerOpenCalls(store: Store, id: ConversationId): void {
  const step = lastStep(store, id);
  const group = step?.messageId ? store.messages.get(step.messageId) : undefined;
  if (!step || group?.type !== "tool_group") return;

  for (const call of group.content) {
    const { callId: toolCallId, name: toolName, state, startedAt } = call;
    if (step.answered.has(toolCallId)) continue;

    const withheld = `The call's state is ${state}. Its output is withheld, since an extension did not get to check it.`;
    const reply = replyOnCard(step.entry.resultsHooked && startedAt ? { ...call, resultDisplay: withheld } : call);
    append(store, id, entryOf({ role: "toolResult", toolCallId, toolName, ...reply, timestamp: Date.now() }));
  }
}

export function entryOf(message: AgentMessage): EntryBody {
  if (message.role !== "custom") return { type: "message", message };

  const { customType, content, display, details } = message;
  return { type: "custom_message", customType, content, display, details };
}

/** Something that Belay tells the model, which the person does not see as a message. */
export function noteOf(content: string): EntryBody {
  return { type: "custom_message", customType: "belay.note", content, display: false };
}

export function placeAfter(parentId: string | null, body: EntryBody): Entry {
  return { id: newEntryId(), timestamp: new Date().toISOString(), ...body, parentId };
}

function append(store: Store, id: ConversationId, body: EntryBody, messageId?: MessageId): void {
  storeAsLeaf(store, id, placeAfter(store.entries.leaf(id), body), messageId);
}

export function storeAsLeaf(store: Store, id: ConversationId, entry: Entry, messageId?: MessageId): void {
  store.entries.append(id, entry, messageId);
  store.entries.setLeaf(id, entry.id);
}

export function newEntryId(): string {
  return crypto.randomUUID().slice(-12);
}
