import type { Conversation } from "../../../protocol/conversations.ts";
import { BelayError, failureText } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { ExportedFile, ExportFormat } from "../../../protocol/library.ts";
import type { Message, ToolCall } from "../../../protocol/messages.ts";
import { speak } from "../../../protocol/phrases/chinese.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textIn } from "../../../protocol/phrases/say.ts";
import type { Language } from "../../../protocol/phrases/schema.ts";
import { newEntryId } from "../../agents/builtin/history.ts";
import { oneLine } from "../../store/search.ts";
import type { Store } from "../../store/store.ts";
import { SESSION_VERSION } from "./pi/session.ts";

const MAX_NAME_CHARS = 50;

type Word = (text: Text) => string;

export function exportConversation(
  store: Store,
  id: ConversationId,
  format: ExportFormat,
  language: Language = "en",
): ExportedFile {
  const conversation = store.conversation(id);
  const words = conversation.name.match(/[\p{L}\p{M}\p{N}]+/gu) ?? ["conversation"];
  const stem = `${[...words.join("-")].slice(0, MAX_NAME_CHARS).join("")}-${id.slice(0, 8)}`;
  if (format === "jsonl") return { fileName: `${stem}.jsonl`, content: toJsonl(store, conversation) };

  const messages = store.messages.pathTo(conversation.state.lastMessageId);
  return { fileName: `${stem}.md`, content: toMarkdown(conversation, messages, (text) => speak(text, language)) };
}

function toJsonl(store: Store, { id, name, type, extra, createdAt, updatedAt }: Conversation): string {
  if (type !== "builtin") {
    const message = say("conversations.ownHistory", { type });
    throw new BelayError({ layer: "usage", code: "NOT_SUPPORTED", message, hint: say("conversations.exportMarkdown") });
  }

  const header = {
    type: "session",
    version: SESSION_VERSION,
    id: extra.sessionId ?? id,
    timestamp: new Date(createdAt).toISOString(),
    cwd: extra.workspace,
  };
  // Pi goes on from a file's last entry, so this one also marks the current branch. The leaf is read before the
  // entries, to which another process may be adding.
  const title = {
    type: "session_info",
    id: newEntryId(),
    parentId: store.entries.leaf(id),
    timestamp: new Date(updatedAt).toISOString(),
    name,
  };
  return `${[JSON.stringify(header), ...store.entries.all(id), JSON.stringify(title)].join("\n")}\n`;
}

/** A reply is Markdown already. All other text is escaped or fenced, so that it shows as it was written. */
function toMarkdown({ name, extra, createdAt }: Conversation, messages: Message[], word: Word): string {
  const facts = [new Date(createdAt).toISOString().slice(0, 10), `${extra.model.id}/${extra.model.useModel}`];
  const blocks = [`# ${inline(name)}`, inline([...facts, extra.workspace].join(" · "))];

  let speaker: Message["position"] | undefined;
  for (const message of messages) {
    const { position } = message;
    if (position === "pop") continue;

    if (position === "right") blocks.push(`## ${word(say(extra.parent ? "exported.parent" : "exported.you"))}`);
    if (position === "left" && speaker !== "left") blocks.push(`## ${word(say("exported.agent"))}`);
    if (position !== "center") speaker = position;
    blocks.push(...blocksOf(message, word));
  }
  return `${blocks.join("\n\n")}\n`;
}

function blocksOf({ type, content, position, status }: Message, word: Word): string[] {
  switch (type) {
    case "tool_group":
      return content.flatMap((call) => describeCall(call, word));
    case "thinking":
      return [`*${word(say("exported.thinking"))}*`, quote(content.content)];
    case "notice":
      return [
        quote(word(content.failure ? failureText(content.failure) : textIn(content, "content"))),
        ...(content.summary ? [fence(content.summary)] : []),
      ];
    case "text": {
      if (position !== "right")
        return [content.content, ...(status === "finish" ? [] : [`*${word(say("exported.notWhole"))}*`])];

      const attached = [...(content.attachedFiles ?? []), ...(content.attachedDirs ?? [])];
      const text = content.content.includes("\n") ? fence(content.content) : inline(content.content);
      return [text, ...attached.map((path) => word(say("exported.attached", { path: inline(path) })))];
    }
  }
}

function describeCall(call: ToolCall, word: Word): string[] {
  const { name, status, preview, resultDisplay } = call;
  return [
    `**${inline(name)}** ${inline(word(textIn(call, "description")))} (${word(say(`exported.${status}`))})`,
    ...(preview?.kind === "diff" ? [fence(preview.patch, "diff")] : []),
    ...(resultDisplay ? [fence(resultDisplay)] : []),
  ];
}

function inline(text: string): string {
  return oneLine(text).replace(/[\\`*_[\]<>&~|]|^[#+-]|(?<=^\d+)[.)]/g, "\\$&");
}

function quote(text: string): string {
  const lines = text.trim().split("\n");
  return lines.map((line) => `> ${inline(line)}`.trimEnd()).join("\n");
}

function fence(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const bar = "`".repeat(longest + 1);
  return `${bar}${language}\n${text.trimEnd()}\n${bar}`;
}
