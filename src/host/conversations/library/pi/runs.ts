import type { RunOutcome } from "../../../../protocol/conversations.ts";
import type { Entry } from "../../../../protocol/entries.ts";
import { type MessageId, newId } from "../../../../protocol/ids.ts";
import type { MessageBody, ToolCall } from "../../../../protocol/messages.ts";
import type { Text } from "../../../../protocol/phrases/fill.ts";
import { say, worded } from "../../../../protocol/phrases/say.ts";
import { newEntryId, SUMMARISED } from "../../../agents/builtin/history.ts";
import type { CallRequest } from "../../../broker/broker.ts";
import { oneLine } from "../../../store/search.ts";
import type { BranchPoint } from "../../branches.ts";
import type { CopiedMessage, CopiedRun, Copy } from "../copy.ts";
import type { Content, SessionMessage, SessionNode } from "./session.ts";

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
export function toRuns(nodes: SessionNode[], notices: Text[], keepImage: KeepImage): History {
  const point = { lastMessageId: null, turn: 0, lastOutcome: null, agentPosition: null };
  const start: Cursor = { ...point, open: [], at: Date.now() };
  const history: History = { runs: [], entries: [], point };
  const cursors = new Map<SessionNode | undefined, Cursor>();

  for (const node of nodes) {
    const cursor = { ...(cursors.get(node.parent) ?? start) };
    cursors.set(node, cursor);
    cursor.at = Date.parse(String(node.entry.timestamp)) || cursor.at;
    addEntry(history, cursor, node, show(node, keepImage));

    if (node.children.length === 0) answerOpenCalls(history, cursor);
    if (node === nodes.at(-1)) {
      for (const text of notices) addMessage(history, cursor, notice("warning", text));
      const { lastMessageId, turn, lastOutcome, agentPosition } = cursor;
      history.point = { lastMessageId, turn, lastOutcome, agentPosition };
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
  if (message?.role === "toolResult") {
    const call = cursor.open.find(({ callId }) => callId === message.toolCallId);
    if (call) settle(call, message.content, message.isError);
    cursor.open = cursor.open.filter((other) => other !== call);
  }

  for (const shown of messages) addMessage(history, cursor, shown);
  if (message?.role === "bashExecution" && cursor.run) cursor.run.kind = "shell";
  cursor.lastOutcome = outcome ?? cursor.lastOutcome;

  const tied = messages.find(({ position, body }) => position === "right" || body.type === "tool_group");
  if (tied?.body.type === "tool_group") cursor.open = tied.body.content;
  keepEntry(history, cursor, entry, tied?.messageId);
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

const DISPLAY_CHARS = 4000;
const DESCRIPTION_CHARS = 500;

const NO_RESULT =
  "The session ended before this call's result was recorded, so it may have run in full, in part or not at all. " +
  "Do not repeat it before you have checked what happened.";

type Shown = Omit<CopiedMessage, "at">;

/** Gives an image a file, and returns its path. */
type KeepImage = (image: { data: string; mimeType: string }) => string;

/** What the person sees of an entry. The results of calls are filled in later, by `settle`. */
function show({ parsed }: SessionNode, keepImage: KeepImage): Shown[] {
  if (parsed?.type === "compaction" || parsed?.type === "branch_summary") {
    return [notice("info", SUMMARISED[parsed.type], parsed.summary)];
  }
  if (parsed?.type === "custom_message") return parsed.display ? [notice("info", textOf(parsed.content))] : [];
  if (parsed?.type !== "message") return [];

  const { message } = parsed;
  switch (message.role) {
    case "user": {
      const images = typeof message.content === "string" ? [] : message.content.filter((part) => part.type === "image");
      return [fromPerson(textOf(message.content), images.length > 0 ? images.map(keepImage) : undefined)];
    }
    case "assistant":
      return showReply(message);
    case "bashExecution": {
      const { command, output, exitCode, cancelled } = message;
      const call = openCall({ id: "shell", name: "bash", args: { command } });
      settle(call, output, Boolean(exitCode || cancelled));
      return [fromPerson(`!${command}`), shown("left", { type: "tool_group", content: [call] })];
    }
    case "custom":
      return message.display ? [notice("info", textOf(message.content))] : [];
    default:
      return [];
  }
}

/** How a turn stands if this message is its last. */
function outcomeAfter(message: SessionMessage | undefined): RunOutcome | undefined {
  if (message?.role === "bashExecution") return "finished";
  // Belay's own holds a shell command as a message of the person's.
  if (message?.role === "user") return textOf(message.content).startsWith("!") ? "finished" : "stopped";
  if (message?.role !== "assistant") return undefined;

  if (message.stopReason === "error") return "failed";
  if (message.stopReason === "aborted") return "stopped";
  return message.content.some(({ type }) => type === "toolCall") ? "interrupted" : "finished";
}

function settle(call: ToolCall, result: Content, isError = false): void {
  const text = textOf(result);
  call.resultDisplay = text.length > DISPLAY_CHARS ? `${text.slice(0, DISPLAY_CHARS).toWellFormed()}\n…` : text;
  call.status = isError ? "Error" : "Success";
  call.state = isError ? "failed" : "completed";
}

function notice(level: "info" | "warning" | "error", content: Text, summary?: string): Shown {
  return shown("center", { type: "notice", content: worded({ level, content, summary }) });
}

function showReply(reply: Extract<SessionMessage, { role: "assistant" }>): Shown[] {
  const { content, provider: route, model, stopReason, errorMessage } = reply;
  const status = stopReason === "aborted" ? "canceled" : stopReason === "error" ? "error" : "finish";
  const bodies: MessageBody[] = [];
  const calls: ToolCall[] = [];

  for (const block of content) {
    if (block.type === "toolCall") {
      calls.push(openCall({ id: block.id, name: block.name, args: block.arguments }));
    } else if (block.type === "text" && block.text.trim()) {
      bodies.push({ type: "text", content: { content: block.text } });
    } else if (block.type === "thinking" && block.thinking.trim()) {
      bodies.push({ type: "thinking", content: { content: block.thinking, duration: 0, status: "done" } });
    }
  }
  // The calls of a reply that broke off never ran.
  if (calls.length > 0 && status === "finish") bodies.push({ type: "tool_group", content: calls });

  const msgId = crypto.randomUUID();
  const parts = bodies.map((body): Shown => ({ ...shown("left", body), msgId, status, route, model }));
  return status === "error" ? [...parts, notice("error", errorMessage ?? say("conversations.replyFailed"))] : parts;
}

function openCall({ id, name, args }: CallRequest): ToolCall {
  const { command, pattern, path, url } = Object(args);
  const subject = [command, pattern, path, url].find((value) => typeof value === "string");
  return {
    callId: id,
    name,
    description: oneLine((subject ?? JSON.stringify(args ?? {})).slice(0, DESCRIPTION_CHARS)),
    status: "Canceled",
    state: "canceled",
    resultDisplay: NO_RESULT,
    renderOutputAsMarkdown: false,
  };
}

function fromPerson(content: string, attachedFiles?: string[]): Shown {
  return shown("right", { type: "text", content: { content, attachedFiles } });
}

function shown(position: Shown["position"], body: MessageBody): Shown {
  const messageId = newId<MessageId>();
  return { messageId, msgId: messageId, position, status: "finish", body };
}

function textOf(content: Content): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}
