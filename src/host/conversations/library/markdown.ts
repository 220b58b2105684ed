import type { Conversation } from "../../../protocol/conversations.ts";
import type { Message, ToolCall } from "../../../protocol/messages.ts";
import { oneLine } from "../../store/search.ts";

/** A reply is Markdown already. All other text is escaped or fenced, so that it shows as it was written. */
export function toMarkdown({ name, extra, createdAt }: Conversation, messages: Message[]): string {
  const facts = [new Date(createdAt).toISOString().slice(0, 10), `${extra.model.id}/${extra.model.useModel}`];
  const blocks = [`# ${inline(name)}`, inline([...facts, extra.workspace].join(" · "))];

  let speaker: Message["position"] | undefined;
  for (const message of messages) {
    const { position } = message;
    if (position === "pop") continue;

    if (position === "right") blocks.push("## You");
    if (position === "left" && speaker !== "left") blocks.push("## Agent");
    if (position !== "center") speaker = position;
    blocks.push(...blocksOf(message));
  }
  return `${blocks.join("\n\n")}\n`;
}

function blocksOf({ type, content, position, status }: Message): string[] {
  switch (type) {
    case "tool_group":
      return content.flatMap(describeCall);
    case "thinking":
      return ["*Thinking*", quote(content.content)];
    case "notice":
      return [quote(content.content), ...(content.summary ? [fence(content.summary)] : [])];
    case "text": {
      if (position !== "right")
        return [content.content, ...(status === "finish" ? [] : ["*This reply is not whole.*"])];

      const attached = [...(content.attachedFiles ?? []), ...(content.attachedDirs ?? [])];
      const text = content.content.includes("\n") ? fence(content.content) : inline(content.content);
      return [text, ...attached.map((path) => `Attached: ${inline(path)}`)];
    }
  }
}

function describeCall({ name, description, status, preview, resultDisplay }: ToolCall): string[] {
  return [
    `**${inline(name)}** ${inline(description)} (${status})`,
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
