import type { Entry } from "../../../../protocol/entries.ts";
import type { MessageId } from "../../../../protocol/ids.ts";
import type { ToolCall } from "../../../../protocol/messages.ts";
import { newEntryId } from "../../../agents/builtin/history.ts";
import type { BranchPoint } from "../../branches.ts";
import type { CopiedRun, Copy } from "../copy.ts";
import { type KeepImage, NO_RESULT, notice, outcomeAfter, type Shown, settle, show } from "./messages.ts";
import type { SessionMessage, SessionNode } from "./session.ts";

/** How things stand after an entry, on its own branch. */
interface Cursor extends BranchPoint {
  askedIn?: MessageId;
  /** The run that the next message joins, unless it is the person's. */
  run?: CopiedRun;
  /** Calls that have no result yet. */
  open: ToolCall[];
  at: number;
}

type History = Pick<Copy, "runs" | "entries" | "point">;

/**
 * Cuts Pi's tree of entries into runs. One begins with each message of the person's, and after each entry from which
 * the session went on in several ways, since a conversation can branch only where a run ends.
 */
export function toRuns(nodes: SessionNode[], notices: string[], keepImage: KeepImage): History {
  const start: Cursor = {
    lastMessageId: null,
    turn: 0,
    lastOutcome: null,
    agentPosition: null,
    open: [],
    at: Date.now(),
  };
  const history: History = { runs: [], entries: [], point: pointOf(start) };
  const cursors = new Map<SessionNode | undefined, Cursor>();

  for (const node of nodes) {
    const cursor = { ...(cursors.get(node.parent) ?? start) };
    cursors.set(node, cursor);
    cursor.at = Date.parse(String(node.entry.timestamp)) || cursor.at;
    addEntry(history, cursor, node, show(node, keepImage));

    if (node.children.length === 0) answerOpenCalls(history, cursor);
    if (node === nodes.at(-1)) {
      for (const text of notices) addMessage(history, cursor, notice("warning", text));
      history.point = pointOf(cursor);
    }

    endRun(cursor);
    if (node.children.length > 1) cursor.run = undefined;
  }
  return history;
}

function addEntry(history: History, cursor: Cursor, { entry, parsed }: SessionNode, messages: Shown[]): void {
  const message = parsed?.type === "message" ? parsed.message : undefined;
  const outcome = outcomeAfter(message);
  if (outcome || messages.length > 0) answerOpenCalls(history, cursor);
  if (message?.role === "toolResult") takeResult(cursor, message);

  for (const shown of messages) addMessage(history, cursor, shown);
  if (message?.role === "bashExecution" && cursor.run) cursor.run.kind = "shell";
  cursor.lastOutcome = outcome ?? cursor.lastOutcome;

  const tied = messages.find(({ position, body }) => position === "right" || body.type === "tool_group");
  if (tied?.body.type === "tool_group") cursor.open = tied.body.content;
  keepEntry(history, cursor, entry, tied?.messageId);
}

function takeResult(cursor: Cursor, result: Extract<SessionMessage, { role: "toolResult" }>): void {
  const call = cursor.open.find(({ callId }) => callId === result.toolCallId);
  if (call) settle(call, result.content, result.isError);
  cursor.open = cursor.open.filter((other) => other !== call);
}

/** Providers refuse a history in which a call has no result. */
function answerOpenCalls(history: History, cursor: Cursor): void {
  for (const { callId: toolCallId, name: toolName } of cursor.open) {
    const content = [{ type: "text", text: NO_RESULT }];
    const message = { role: "toolResult", toolCallId, toolName, content, isError: true, timestamp: cursor.at };
    const timestamp = new Date(cursor.at).toISOString();
    keepEntry(history, cursor, { type: "message", id: newEntryId(), parentId: null, timestamp, message });
  }
  cursor.open = [];
  endRun(cursor);
}

function keepEntry({ entries }: History, cursor: Cursor, entry: Entry, messageId?: MessageId): void {
  entries.push({ entry: { ...entry, parentId: cursor.agentPosition }, messageId: messageId ?? null });
  cursor.agentPosition = entry.id;
}

function addMessage({ runs }: History, cursor: Cursor, message: Shown): void {
  if (message.position === "right") {
    cursor.turn += 1;
    cursor.askedIn = message.messageId;
    cursor.run = undefined;
  }

  if (!cursor.run) {
    cursor.askedIn ??= message.messageId;
    cursor.lastOutcome ??= "finished";
    const { turn, askedIn, lastMessageId: after, lastOutcome, agentPosition } = cursor;
    const end = { lastOutcome, agentPosition };
    cursor.run = { turn, kind: "reply", askedIn, after, messages: [], outcome: lastOutcome, end };
    runs.push(cursor.run);
  }

  cursor.run.messages.push({ ...message, at: cursor.at });
  cursor.lastMessageId = message.messageId;
}

/** For now: a later entry may still join it. */
function endRun({ run, lastOutcome, agentPosition }: Cursor): void {
  if (!run || !lastOutcome) return;
  run.outcome = lastOutcome;
  run.end = { lastOutcome, agentPosition };
}

function pointOf({ lastMessageId, turn, lastOutcome, agentPosition }: Cursor): BranchPoint {
  return { lastMessageId, turn, lastOutcome, agentPosition };
}
