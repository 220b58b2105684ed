import type { ConversationState, QueuedMessage } from "../../protocol/conversations.ts";
import { conflict } from "../../protocol/failure.ts";
import { nextInQueue } from "../../protocol/reducer/conversation.ts";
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
  if (others.length >= MAX_QUEUED) throw conflict(`${MAX_QUEUED} messages are queued already.`);

  const parts = [...others, message].flatMap(({ text, files = [], folders = [] }) => [text, ...files, ...folders]);
  if (parts.reduce((sum, part) => sum + part.length, 0) > MAX_QUEUED_CHARS) {
    const limit = MAX_QUEUED_CHARS.toLocaleString("en");
    throw conflict(`The queued messages may have ${limit} characters in all. Send this one when the turn has ended.`);
  }
}
