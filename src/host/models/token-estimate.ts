import type { Message } from "@earendil-works/pi-ai";

// Four characters a token holds only for English prose: Chinese and digits take four times as many, and base64 three.
// These weights follow the least thrifty tokenizers in use, so the estimate errs high.

const IMAGE_TOKENS = 1600;
/** What a chat template puts round a message or a call. */
const FRAME_TOKENS = 12;

type Kind = "lower" | "upper" | "digit" | "space" | "mark" | "alphabet" | "ideograph";

/** By content, which never changes once it is in a history. */
const known = new WeakMap<object, number>();

export function estimateText(text: string): number {
  let tokens = 0;
  let before: Kind = "space";
  for (let index = 0; index < text.length; index++) {
    const kind = kindOf(text.charCodeAt(index));
    tokens += weightOf(kind, before);
    before = kind;
  }
  return Math.ceil(tokens);
}

function kindOf(code: number): Kind {
  if (code >= 0x80) return code < 0x800 ? "alphabet" : "ideograph";
  if (code >= 0x61 && code <= 0x7a) return "lower";
  if (code === 0x20) return "space";
  if (code >= 0x41 && code <= 0x5a) return "upper";
  return code >= 0x30 && code <= 0x39 ? "digit" : "mark";
}

/** A change of kind mostly begins a new token. */
function weightOf(kind: Kind, before: Kind): number {
  switch (kind) {
    case "lower":
      if (before === "upper" || before === "mark") return 0.55;
      return before === "digit" ? 1.2 : 0.27;
    case "upper":
      return before === "upper" ? 0.55 : 1.1;
    case "digit":
      return before === "space" ? 1.8 : 1;
    case "space":
      return 0.15;
    case "mark":
      return before === "mark" ? 0.6 : 0.9;
    case "alphabet":
      return 0.8;
    case "ideograph":
      return 1.5;
  }
}

export function estimateMessage(message: Message): number {
  const { content } = message;
  let tokens = FRAME_TOKENS + (typeof content === "string" ? estimateText(content) : once(content, estimateBlocks));
  if (message.role !== "system") return tokens;

  tokens += estimateText(Object.values(message.sections ?? {}).join("\n"));
  for (const tool of message.toolsAdded ?? []) tokens += once(tool, () => estimateText(JSON.stringify(tool)));
  return tokens;
}

function estimateBlocks(blocks: Exclude<Message["content"], string>): number {
  let tokens = 0;
  for (const block of blocks) {
    if (block.type === "text") tokens += estimateText(block.text ?? "");
    if (block.type === "thinking") tokens += estimateText(block.thinking ?? "");
    if (block.type === "toolCall")
      tokens += 2 * FRAME_TOKENS + estimateText(block.name + JSON.stringify(block.arguments));
    if (block.type === "image") tokens += IMAGE_TOKENS;
  }
  return tokens;
}

function once<Key extends object>(key: Key, estimate: (key: Key) => number): number {
  const tokens = known.get(key) ?? estimate(key);
  known.set(key, tokens);
  return tokens;
}

/** How many characters from the start of a text, or from its end, come to these tokens. */
export function lengthWithin(text: string, tokens: number, from: "start" | "end" = "start"): number {
  let length = Math.min(text.length, Math.max(0, Math.floor(tokens * 5)));
  for (;;) {
    const found = estimateText(from === "start" ? text.slice(0, length) : text.slice(text.length - length));
    if (found <= tokens || length === 0) return length;
    length = Math.max(0, Math.floor(length * Math.max(tokens / found, 0.8)) - 1);
  }
}

/** Leaves out the middle of a text that is longer than this, and puts `gap` there. */
export function clip(text: string, tokens: number, gap: string): string {
  if (estimateText(text) <= tokens + estimateText(gap)) return text;

  const start = text.slice(0, lengthWithin(text, tokens * 0.6));
  const end = text.slice(text.length - lengthWithin(text, tokens * 0.4, "end"));
  return `${start.toWellFormed()}\n${gap}\n${end.toWellFormed()}`;
}
