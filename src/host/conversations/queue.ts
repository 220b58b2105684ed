import type { ConversationState, QueueChange, QueuedMessage } from "../../protocol/conversations.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import { nextInQueue } from "../../protocol/reducer/conversation.ts";
import { requireAbility } from "../agents/driver.ts";
import type { Store } from "../store/store.ts";
import type { ConversationParts } from "./conversations.ts";
import type { RunRequest } from "./runs.ts";

const MAX_QUEUED = 100;
/** The queue is part of the conversation's state, which is stored and sent to every window with each change. */
const MAX_QUEUED_CHARS = 2_000_000;

export function nextQueued(state: ConversationState): RunRequest | undefined {
  const message = nextInQueue(state);
  return message && { kind: "message", message };
}

/** Throws unless the message fits beside the others. */
export function checkRoom(others: QueuedMessage[], message: QueuedMessage): void {
  if (others.length >= MAX_QUEUED) throw conflict(say("conversations.queueFull", { limit: MAX_QUEUED }));

  const parts = [...others, message].flatMap(({ text, files = [], folders = [] }) => [text, ...files, ...folders]);
  if (parts.reduce((sum, part) => sum + part.length, 0) > MAX_QUEUED_CHARS) {
    const limit = MAX_QUEUED_CHARS.toLocaleString("en");
    throw conflict(say("conversations.queueTooLong", { limit }));
  }
}

/** Whether the message has come before: it waits in the queue, or has been sent. */
export function hasMessage(store: Store, id: ConversationId, msgId: string): boolean {
  const queued = store.conversation(id).state.queue.some((message) => message.id === msgId);
  return queued || store.messages.fromPerson(id, msgId) !== undefined;
}

export async function unqueue(
  { store, runner }: ConversationParts,
  id: ConversationId,
  queuedId: string,
): Promise<void> {
  const { editingSince } = store.transaction(() => {
    const { message } = findQueued(store, id, queuedId);
    store.append({ conversationId: id }, { type: "queue.removed", id: message.id });
    return message;
  });
  if (editingSince !== undefined) await runner.releaseQueue(id, editingSince);
}

export async function changeQueued(
  { store, runner, runtimes }: ConversationParts,
  id: ConversationId,
  queuedId: string,
  { index, editing, ...edits }: QueueChange,
): Promise<void> {
  if (edits.steer) requireAbility(runtimes.driver(store.conversation(id).type, id), "steer");
  const { editingSince } = store.transaction(() => {
    const found = findQueued(store, id, queuedId);
    const message = { ...found.message, ...edits };
    if (editing !== undefined) message.editingSince = editing ? (message.editingSince ?? Date.now()) : undefined;
    checkRoom(store.conversation(id).state.queue.toSpliced(found.index, 1), message);
    store.append({ conversationId: id }, { type: "queue.changed", message, index: index ?? found.index });
    return found.message;
  });
  if (editingSince !== undefined) await runner.releaseQueue(id, editingSince);
}

export function sendQueued({ store, runner }: ConversationParts, id: ConversationId, queuedId: string): Promise<void> {
  return runner.begin(id, undefined, () => ({ kind: "message", message: findQueued(store, id, queuedId).message }));
}

function findQueued(store: Store, id: ConversationId, queuedId: string): { message: QueuedMessage; index: number } {
  const { queue } = store.conversation(id).state;
  const message = queue.find((queued) => queued.id === queuedId);
  if (!message) throw notFound(say("conversations.notQueued"));
  return { message, index: queue.indexOf(message) };
}
