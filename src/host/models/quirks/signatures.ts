/**
 * Models sign their thinking, and want the signatures back. Pi's adapters see to that, apart from what is here: Gemini's
 * signatures in OpenAI's format, what LiteLLM passes on, and calls that come without one.
 */
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { isObject } from "../../../protocol/json.ts";

/** What Google's documentation says to send with a call that Gemini did not make. */
const UNSIGNED = "skip_thought_signature_validator";
/** A shorter one only names the field that the thinking came in. */
const SHORTEST_SIGNATURE = 20;

type Fields = Record<string, unknown>;

/** A message or a call in OpenAI's format, or a piece of one. */
export interface WithExtras {
  extra_content?: unknown;
  provider_specific_fields?: unknown;
  thinking_blocks?: unknown;
}

/** The fields of one reply that must go back as they came, gathered from its pieces. */
export class Extras {
  readonly calls: Fields[] = [];
  readonly reply: Fields = {};
  readonly #blocks: Fields[] = [];
  /** Thinking that awaits its signature. Without one it would be refused. */
  #thinking = "";

  addToCall(place: number, piece: WithExtras): void {
    this.calls[place] ??= {};
    gather(this.calls[place], piece);
  }

  addToReply(piece: WithExtras): void {
    gather(this.reply, piece);
    const specific = piece.provider_specific_fields;
    const blocks = piece.thinking_blocks ?? (isObject(specific) && specific.thinking_blocks);
    if (Array.isArray(blocks)) for (const block of blocks.filter(isObject)) this.#addThinking(block);
  }

  #addThinking({ index: _, ...block }: Fields): void {
    const text = typeof block.thinking === "string" ? block.thinking : "";
    if (block.type === "redacted_thinking") {
      this.#blocks.push(block);
    } else if (block.signature) {
      // Some versions of LiteLLM repeat the whole text beside its signature.
      this.#blocks.push({ ...block, thinking: text === this.#thinking ? text : this.#thinking + text });
      this.#thinking = "";
    } else {
      this.#thinking += text;
    }
    if (this.#blocks.length > 0) this.reply.thinking_blocks = this.#blocks;
  }
}

function gather(fields: Fields, { extra_content, provider_specific_fields: specific }: WithExtras): void {
  if (extra_content) fields.extra_content = extra_content;
  if (!isObject(specific)) return;

  // These two only repeat a piece of what is beside them.
  const { thinking_blocks, reasoning_content, ...rest } = specific;
  const given = Object.entries(rest).filter(([, value]) => value !== null);
  if (given.length === 0) return;
  fields.provider_specific_fields = { ...(fields.provider_specific_fields as Fields), ...Object.fromEntries(given) };
}

export interface ChatMessage {
  role: string;
  content?: unknown;
  tool_calls?: ({ id: string } & Fields)[];
  [field: string]: unknown;
}

export interface GeminiContent {
  parts?: { functionCall?: unknown; thoughtSignature?: string }[];
}

function inGooglesForm(signature: unknown): object {
  return { google: { thought_signature: signature } };
}

/** Google's is kept bare, as its own API gives it. Anything else is kept whole. */
function pack(fields: Fields): string {
  const extra = fields.extra_content as { google?: { thought_signature?: unknown } } | undefined;
  const signature = extra?.google?.thought_signature;
  const whole = JSON.stringify(fields);
  return typeof signature === "string" && whole === JSON.stringify(unpack(signature)) ? signature : whole;
}

function unpack(signature: string | undefined): Fields {
  if (!signature) return {};
  if (!signature.startsWith("{")) return { extra_content: inGooglesForm(signature) };
  try {
    return JSON.parse(signature);
  } catch {
    return {};
  }
}

/** A reply may have no text, so its first call, if it has one, keeps the reply's own fields, under `reply`. */
export function withExtras(message: AssistantMessage, { calls, reply }: Extras): AssistantMessage {
  const isFilled = (fields: Fields): boolean => Object.keys(fields).length > 0;
  const hasCalls = message.content.some(({ type }) => type === "toolCall");
  const waiting = [{ ...calls[0], ...(isFilled(reply) && { reply }) }, ...calls.slice(1)];

  const content = message.content.map((block) => {
    if (block.type === "text") return isFilled(reply) && !hasCalls ? { ...block, textSignature: pack(reply) } : block;
    const fields = block.type === "toolCall" && waiting.shift();
    return fields && isFilled(fields) ? { ...block, thoughtSignature: pack(fields) } : block;
  });
  return { ...message, content };
}

/** Puts back, in a chat request, what came with this model's own replies. */
export function restoreExtras(sent: ChatMessage[], replies: AssistantMessage[]): void {
  const byCall = new Map<string, string | undefined>();
  /** In order, since two replies may have the same words. */
  const byText = new Map<unknown, (string | undefined)[]>();
  for (const { content } of replies) {
    const calls = content.filter((block) => block.type === "toolCall");
    for (const { id, thoughtSignature } of calls) byCall.set(id, thoughtSignature);
    if (calls.length > 0) continue;

    const text = contentText(content, "");
    const signature = content.find((block) => block.type === "text")?.textSignature;
    byText.set(text, [...(byText.get(text) ?? []), signature]);
  }

  for (const message of sent) {
    if (!message.tool_calls) Object.assign(message, unpack(byText.get(message.content)?.shift()));
    for (const call of message.tool_calls ?? []) {
      const { reply, ...fields } = unpack(byCall.get(call.id));
      Object.assign(call, fields);
      Object.assign(message, reply);
    }
  }
}

/** Gemini checks the first call of each reply. */
export function signChatCalls(sent: ChatMessage[]): void {
  for (const { tool_calls: [first] = [] } of sent) {
    const isSigned = isObject(first?.provider_specific_fields) && first.provider_specific_fields.thought_signature;
    if (first && !isSigned) first.extra_content ??= inGooglesForm(UNSIGNED);
  }
}

export function signGeminiCalls(contents: GeminiContent[]): void {
  for (const { parts } of contents) {
    const first = parts?.find(({ functionCall }) => functionCall);
    if (first) first.thoughtSignature ??= UNSIGNED;
  }
}

export function signaturesIn(message: Message): string[] {
  if (message.role !== "assistant") return [];
  return message.content
    .map((block) => {
      if (block.type === "text") return block.textSignature ?? "";
      return (block.type === "thinking" ? block.thinkingSignature : block.thoughtSignature) ?? "";
    })
    .filter((signature) => signature.length >= SHORTEST_SIGNATURE);
}

/** Pi's adapters send no signatures or thinking for a reply that they take for another model's. */
export function withoutSignatures(stale: Set<string> | undefined, messages: Message[]): Message[] {
  if (!stale) return messages;
  const isStale = (message: Message): boolean => signaturesIn(message).some((signature) => stale.has(signature));
  return messages.map((message) => (isStale(message) ? { ...message, provider: "" } : message));
}
