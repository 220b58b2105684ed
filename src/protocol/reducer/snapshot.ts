import type { Snapshot } from "../conversations.ts";
import type { Event, Live } from "../events.ts";
import type { MessageId } from "../ids.ts";
import type { Message } from "../messages.ts";
import { reduceConversation, reduceRun, startRun } from "./conversation.ts";
import { changeCall, extendText, reduceMessage, startMessage } from "./message.ts";

export const LIVE_OUTPUT_CHARS = 16_000;

/** Brings a snapshot forward. An event seen before, one of an older generation and an unknown one change nothing. */
export function reduce(snapshot: Snapshot, event: Event): Snapshot {
  if (event.conversationId !== snapshot.conversation.id || event.seq <= snapshot.seq) return snapshot;
  if (event.generation < snapshot.conversation.state.generation) return { ...snapshot, seq: event.seq };

  const conversation = reduceConversation(snapshot.conversation, event);
  if (event.type === "branch.changed") return cutBack({ ...snapshot, seq: event.seq, conversation });

  return {
    ...snapshot,
    seq: event.seq,
    conversation,
    messages: reduceMessages(snapshot, event),
    runs: reduceRuns(snapshot, event),
    approvals: reduceApprovals(snapshot, event),
  };
}

/**
 * A snapshot always holds the end of the current branch. If that now lies outside what it has, it is left with no
 * messages and with `hasEarlier`, and its holder loads a page again.
 */
function cutBack(snapshot: Snapshot): Snapshot {
  const { lastMessageId, turn } = snapshot.conversation.state;
  const count = snapshot.messages.findIndex(({ id }) => id === lastMessageId) + 1;
  if (count === 0) return { ...snapshot, messages: [], runs: [], hasEarlier: lastMessageId !== null };

  return {
    ...snapshot,
    messages: snapshot.messages.slice(0, count),
    runs: snapshot.runs.filter((run) => run.turn <= turn),
  };
}

export function reduceLive(snapshot: Snapshot, live: Live): Snapshot {
  if (live.kind !== "delta" && live.kind !== "output") return snapshot;

  const messages = changeMessage(snapshot.messages, live.messageId, (message) => {
    if (live.kind === "delta") return extendText(message, live.offset, live.text);

    const call = message.type === "tool_group" ? message.content[live.index] : undefined;
    if (!call || call.state) return message;
    return changeCall(message, live.index, {
      resultDisplay: (live.restates ? live.text : call.resultDisplay + live.text).slice(-LIVE_OUTPUT_CHARS),
    });
  });
  return messages === snapshot.messages ? snapshot : { ...snapshot, messages };
}

function reduceMessages({ messages, conversation }: Snapshot, event: Event): Message[] {
  if (event.type === "message.added") return [...messages, startMessage(event, conversation)];
  if (!("messageId" in event)) return messages;
  return changeMessage(messages, event.messageId, (message) => reduceMessage(message, event));
}

function changeMessage(messages: Message[], id: MessageId, change: (message: Message) => Message): Message[] {
  const index = messages.findLastIndex((message) => message.id === id);
  const before = messages[index];
  if (!before) return messages;

  const after = change(before);
  return after === before ? messages : messages.with(index, after);
}

function reduceRuns({ runs }: Snapshot, event: Event): Snapshot["runs"] {
  const started = event.type === "run.started" && startRun(event);
  if (started) return [...runs, started];

  const index = runs.findLastIndex((run) => run.id === event.runId);
  const before = runs[index];
  if (!before) return runs;

  const after = reduceRun(before, event);
  return after === before ? runs : runs.with(index, after);
}

function reduceApprovals({ approvals }: Snapshot, event: Event): Snapshot["approvals"] {
  if (event.type === "approval.requested") return [...approvals, event.approval];
  if (event.type === "approval.ended") return approvals.filter(({ id }) => id !== event.approvalId);
  return approvals;
}
