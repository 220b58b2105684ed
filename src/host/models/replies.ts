import { randomUUID } from "node:crypto";
import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import { isContextOverflow } from "@earendil-works/pi-ai/utils/overflow";
import type { Failure } from "../../protocol/failure.ts";
import type { ModelReply } from "./models.ts";

export function emptyMessage({ api, provider, id }: Model<Api>): AssistantMessage {
  const nothing = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    role: "assistant",
    content: [],
    api,
    provider,
    model: id,
    usage: { ...nothing, totalTokens: 0, cost: { ...nothing, total: 0 } },
    stopReason: "stop",
    timestamp: Date.now(),
  };
}

export function abortedReply(message: AssistantMessage): ModelReply {
  return { message: { ...message, stopReason: "aborted", errorMessage: "Stopped.", diagnostics: undefined } };
}

/**
 * Pi decides from the wording of `errorMessage` whether to compact, so the wording is made to agree with the class.
 * The adapter's own message and diagnostics are dropped, since they may quote a key.
 */
export function failedReply(partial: AssistantMessage, failure: Failure): ModelReply {
  const message: AssistantMessage = {
    ...partial,
    stopReason: "error",
    errorMessage: failure.message,
    diagnostics: undefined,
  };

  const isOverflow = failure.code === "CONTEXT_WINDOW_EXCEEDED";
  if (isContextOverflow(message) !== isOverflow) {
    message.errorMessage = isOverflow ? "Context window exceeded." : `The model request failed (${failure.code}).`;
  }
  return { message, failure };
}

/** Some servers give every call the same id, or none. */
export function withUniqueCallIds(message: AssistantMessage): AssistantMessage {
  const seen = new Set<string>();
  const content = message.content.map((block) => {
    if (block.type !== "toolCall") return block;
    const id = block.id && !seen.has(block.id) ? block.id : `call_${randomUUID().replaceAll("-", "")}`;
    seen.add(id);
    return { ...block, id };
  });
  return { ...message, content };
}

export function isEmpty({ content }: AssistantMessage): boolean {
  return content.every((block) => block.type === "text" && block.text.trim() === "");
}
