import type { RunOutcome } from "../../../../protocol/conversations.ts";
import { type MessageId, newId } from "../../../../protocol/ids.ts";
import type { MessageBody, ToolCall } from "../../../../protocol/messages.ts";
import { SUMMARISED } from "../../../agents/builtin/history.ts";
import type { CallRequest } from "../../../broker/broker.ts";
import { oneLine } from "../../../store/search.ts";
import type { CopiedMessage } from "../copy.ts";
import type { Content, SessionMessage, SessionNode } from "./session.ts";

const DISPLAY_CHARS = 4000;
const DESCRIPTION_CHARS = 500;

export const NO_RESULT =
  "The session ended before this call's result was recorded, so it may have run in full, in part or not at all. " +
  "Do not repeat it before you have checked what happened.";

export type Shown = Omit<CopiedMessage, "at">;

/** Gives an image a file, and returns its path. */
export type KeepImage = (image: { data: string; mimeType: string }) => string;

/** What the person sees of an entry. The results of calls are filled in later, by `settle`. */
export function show({ parsed }: SessionNode, keepImage: KeepImage): Shown[] {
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
export function outcomeAfter(message: SessionMessage | undefined): RunOutcome | undefined {
  if (message?.role === "bashExecution") return "finished";
  // Belay's own export holds a shell command as a message of the person's.
  if (message?.role === "user") return textOf(message.content).startsWith("!") ? "finished" : "stopped";
  if (message?.role !== "assistant") return undefined;

  if (message.stopReason === "error") return "failed";
  if (message.stopReason === "aborted") return "stopped";
  return message.content.some(({ type }) => type === "toolCall") ? "interrupted" : "finished";
}

export function settle(call: ToolCall, result: Content, isError = false): void {
  const text = textOf(result);
  call.resultDisplay = text.length > DISPLAY_CHARS ? `${text.slice(0, DISPLAY_CHARS).toWellFormed()}\n…` : text;
  call.status = isError ? "Error" : "Success";
  call.state = isError ? "failed" : "completed";
}

export function notice(level: "info" | "warning" | "error", content: string, summary?: string): Shown {
  return shown("center", { type: "notice", content: { level, content, summary } });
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
  return status === "error" ? [...parts, notice("error", errorMessage ?? "The reply failed.")] : parts;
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
