/**
 * Models sign their thinking, and want the signatures back. Pi's adapters see to that, apart from what is here: Gemini's
 * signatures in OpenAI's format, and calls that come without one.
 */
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";

/** What Google's documentation says to send with a call that Gemini did not make. */
const UNSIGNED = "skip_thought_signature_validator";
/** A shorter one only names the field that the thinking came in. */
const SHORTEST_SIGNATURE = 20;

/** The `extra_content` of one reply: of each of its calls in order, and of its text. */
export interface Extras {
  calls: unknown[];
  text?: unknown;
}

export interface ChatMessage {
  role: string;
  content?: unknown;
  tool_calls?: { id: string; extra_content?: unknown }[];
  [field: string]: unknown;
}

export interface GeminiContent {
  parts?: { functionCall?: unknown; thoughtSignature?: string }[];
}

function inGooglesForm(signature: unknown): object {
  return { google: { thought_signature: signature } };
}

/** Google's is kept bare, as its own API gives it. Anything else is kept whole. */
function pack(extra: unknown): string {
  const signature = (extra as { google?: { thought_signature?: unknown } }).google?.thought_signature;
  const whole = JSON.stringify(extra);
  return typeof signature === "string" && whole === JSON.stringify(inGooglesForm(signature))
    ? signature
    : JSON.stringify({ extra_content: extra });
}

function unpack(signature: string | undefined): unknown {
  if (!signature) return undefined;
  if (!signature.startsWith("{")) return inGooglesForm(signature);
  try {
    return JSON.parse(signature).extra_content;
  } catch {
    return undefined;
  }
}

export function withExtras(message: AssistantMessage, { calls, text }: Extras): AssistantMessage {
  const waiting = [...calls];
  const content = message.content.map((block) => {
    if (block.type === "text") return text ? { ...block, textSignature: pack(text) } : block;
    const extra = block.type === "toolCall" && waiting.shift();
    return extra ? { ...block, thoughtSignature: pack(extra) } : block;
  });
  return { ...message, content };
}

/** Puts back, in a chat request, what came with this model's own replies. */
export function restoreExtras(sent: ChatMessage[], replies: AssistantMessage[]): void {
  const byCall = new Map<string, unknown>();
  const byText = new Map<unknown, unknown>();
  for (const { content } of replies) {
    for (const block of content) {
      if (block.type === "toolCall" && block.thoughtSignature) byCall.set(block.id, unpack(block.thoughtSignature));
      if (block.type === "text" && block.textSignature)
        byText.set(contentText(content, ""), unpack(block.textSignature));
    }
  }
  if (byCall.size + byText.size === 0) return;

  for (const message of sent.filter(({ role }) => role === "assistant")) {
    message.extra_content = byText.get(message.content);
    for (const call of message.tool_calls ?? []) call.extra_content = byCall.get(call.id);
  }
}

/** Gemini checks the first call of each reply. */
export function signChatCalls(sent: ChatMessage[]): void {
  for (const { tool_calls: [first] = [] } of sent) if (first) first.extra_content ??= inGooglesForm(UNSIGNED);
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
