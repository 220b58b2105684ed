import type { Api, AssistantMessage, Message, Model } from "@earendil-works/pi-ai";
import type { Adjustments } from "../adjustments.ts";
import { makerOf, vendorOf } from "../vendors.ts";
import { type ChatMessage, type GeminiContent, restoreExtras, signChatCalls, signGeminiCalls } from "./signatures.ts";

/** A request's body, as Pi's adapter has made it. */
interface Payload {
  messages?: ChatMessage[];
  contents?: GeminiContent[];
  config?: { thinkingConfig?: unknown };
  reasoning?: { summary?: unknown };
  [field: string]: unknown;
}

/** What Pi works out only from its own catalogue, or from a route that has the provider's name. */
export function compatOf(model: Model<Api>, { lengthField, thinksAdaptively }: Adjustments): object {
  if (thinksAdaptively && model.api === "anthropic-messages") return { forceAdaptiveThinking: true };
  if (model.api !== "openai-completions") return {};

  const isAzure = vendorOf(model) === "azure";
  return {
    ...(makerOf(model) === "anthropic" && { cacheControlFormat: "anthropic" }),
    ...(isAzure && makerOf(model) === "openai" && { promptCacheKeyMode: "enabled" }),
    ...(lengthField && { maxTokensField: lengthField }),
  };
}

/** Changes the body in place. `transcript` is what it was made from. */
export function mendPayload(body: unknown, model: Model<Api>, transcript: Message[], adjustments: Adjustments): void {
  const payload = body as Payload;
  const { unknownFields = [], needsReasoningContent, needsSignatures } = adjustments;
  const vendor = vendorOf(model);
  // OpenRouter has its own way with signatures, and Gemini checks them since version 3.
  const checksCalls = makerOf(model) === "google" && vendor !== "openrouter" && !/gemini-[12]/.test(model.id);

  for (const field of unknownFields) delete payload[field];
  if (adjustments.withoutThinkingSummary) delete payload.reasoning?.summary;
  if (payload.contents && (checksCalls || needsSignatures)) signGeminiCalls(payload.contents);
  if (model.api !== "openai-completions") return;

  const replies = payload.messages?.filter(({ role }) => role === "assistant") ?? [];
  const isOwn = (message: Message): message is AssistantMessage =>
    message.role === "assistant" &&
    message.provider === model.provider &&
    message.model === model.id &&
    message.api === model.api;

  restoreExtras(replies, transcript.filter(isOwn));
  if (checksCalls || needsSignatures) signChatCalls(replies);
  for (const reply of replies) {
    if (needsReasoningContent) reply.reasoning_content ??= "";
    for (const part of [reply, ...(reply.tool_calls ?? [])]) for (const field of unknownFields) delete part[field];
  }
  if (adjustments.needsAlternation) payload.messages &&= alternate(payload.messages);
}

/** Two messages of the person's follow each other after a Stop or a summary, and one follows a result when they steer. */
function alternate(messages: ChatMessage[]): ChatMessage[] {
  return messages.flatMap((message, place) => {
    const lacksReply = message.role === "user" && ["user", "tool"].includes(messages[place - 1]?.role ?? "");
    return lacksReply ? [{ role: "assistant", content: "Noted." }, message] : message;
  });
}

export function dropThinkingLevel(body: unknown): void {
  const payload = body as Payload;
  for (const field of ["thinking", "output_config", "reasoning", "reasoning_effort"]) delete payload[field];
  delete payload.config?.thinkingConfig;
}
