import type { Conversation, Run, Snapshot } from "../conversations.ts";
import type { Event } from "../events.ts";
import type { ApprovalId, MessageId, RunId } from "../ids.ts";
import type { Message } from "../messages.ts";
import type { Approval } from "../permission.ts";
import { reduceConversation, reduceRun, startConversation, startRun } from "./conversation.ts";
import { reduceMessage, startMessage } from "./message.ts";

export interface Replayed extends Pick<Snapshot, "seq" | "conversation" | "approvals"> {
  /** Of every branch, oldest first. */
  messages: Map<MessageId | null, Message>;
  runs: Map<RunId | undefined, Run>;
}

/** Rebuilds a conversation's whole current branch from its events. */
export function replay(events: Iterable<Event>): Snapshot | undefined {
  const replayed = replayAll(events);
  if (!replayed) return undefined;

  const { messages, runs } = replayed;
  return {
    ...replayed,
    messages: [...messages.values()].filter(({ active }) => active),
    runs: [...runs.values()].filter(({ askedIn }) => messages.get(askedIn)?.active),
    hasEarlier: false,
  };
}

/** Rebuilds all that a conversation's events say. Nothing here can reach a tool. */
export function replayAll(events: Iterable<Event>): Replayed | undefined {
  const messages = new Map<MessageId | null, Message>();
  const runs = new Map<RunId | undefined, Run>();
  const approvals = new Map<ApprovalId, Approval>();
  let conversation: Conversation | undefined;
  let seq = 0;

  for (const event of events) {
    seq = event.seq;
    if (event.type === "conversation.created") conversation = startConversation(event);
    if (!conversation || event.generation < conversation.state.generation) continue;

    const message = "messageId" in event ? messages.get(event.messageId) : undefined;
    if (message) messages.set(message.id, reduceMessage(message, event));
    if (event.type === "message.added") messages.set(event.messageId, startMessage(event, conversation));

    const run = event.type === "run.started" ? startRun(event) : runs.get(event.runId);
    if (run) runs.set(run.id, reduceRun(run, event));

    if (event.type === "approval.requested") approvals.set(event.approval.id, event.approval);
    if (event.type === "approval.ended") approvals.delete(event.approvalId);
    conversation = reduceConversation(conversation, event);
  }
  if (!conversation) return undefined;

  const onBranch = new Set<MessageId>();
  for (let at = messages.get(conversation.state.lastMessageId); at; at = messages.get(at.parentId)) onBranch.add(at.id);
  for (const [id, message] of messages) messages.set(id, { ...message, active: onBranch.has(message.id) });

  return { seq, conversation, messages, runs, approvals: [...approvals.values()] };
}
