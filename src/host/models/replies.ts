import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import { isContextOverflow } from "@earendil-works/pi-ai/utils/overflow";
import type { Failure } from "../../protocol/failure.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { ModelReply } from "./models.ts";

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

export function failedOutright(model: Model<Api>, failure: Failure): ModelReply {
  return failedReply(emptyReply(model, "error"), failure);
}

export function isEmpty({ content }: AssistantMessage): boolean {
  return content.every((block) => block.type === "text" && block.text.trim() === "");
}
