import { randomUUID } from "node:crypto";
import type { Api, AssistantMessage, Message, Model } from "@earendil-works/pi-ai";
import { estimateMessageTokens } from "@earendil-works/pi-ai/utils/estimate";
import { isContextOverflow } from "@earendil-works/pi-ai/utils/overflow";
import type { Failure } from "../../protocol/failure.ts";
import { isNestedTooDeeply, MAX_NESTING } from "../../protocol/nesting.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { Tokens } from "../../protocol/usage.ts";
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

/** Longer than any tool's name, so a name that is cut to it is still unknown. */
const MAX_NAME_CHARS = 1000;

/** Some servers give every call the same id, or none, or count afresh in each reply. */
export function withUniqueCallIds(message: AssistantMessage, history: Message[]): AssistantMessage {
  const seen = new Set(history.flatMap((earlier) => (earlier.role === "toolResult" ? earlier.toolCallId : [])));
  const content = message.content.map((block) => {
    if (block.type !== "toolCall") return block;
    const id = block.id && !seen.has(block.id) ? block.id : `call_${randomUUID().replaceAll("-", "")}`;
    seen.add(id);
    return { ...block, id };
  });
  return { ...message, content };
}

/** A call that the stream never closed has only a lenient preview of its arguments, on which it must not run. */
export function withUnusableCallsVoid(message: AssistantMessage, closed: Set<number>): AssistantMessage {
  const content = message.content.map((block, place) => {
    if (block.type !== "toolCall") return block;

    const call = { ...block, name: block.name.slice(0, MAX_NAME_CHARS) };
    const voided = (argumentsError: string) => ({ ...call, arguments: {}, argumentsError });
    if (!closed.has(place)) return voided("The arguments were cut off.");
    if (isNestedTooDeeply(call.arguments))
      return voided(`The arguments are nested more than ${MAX_NESTING} levels deep.`);
    return call;
  });
  return { ...message, content };
}

interface Count extends Tokens {
  cost: number;
  estimated: boolean;
}

/** What one request used. Counts that the server left out are estimated. With no count and no output, it is free. */
export async function countTokens(
  model: Model<Api>,
  message: AssistantMessage,
  estimatedInput: number,
  hadOutput: boolean,
): Promise<Count> {
  const { input, output, cacheRead, cacheWrite, cost } = message.usage;
  const hasInput = input + cacheRead + cacheWrite > 0;
  // A reply that broke off has at best the output count with which it began.
  const hasOutput = output > 0 && message.stopReason !== "error" && message.stopReason !== "aborted";

  if (hasInput && hasOutput) return { input, output, cacheRead, cacheWrite, cost: cost.total, estimated: false };
  if (!hadOutput && !hasInput) return { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0, estimated: false };

  const tokens = {
    input: hasInput ? input : estimatedInput,
    output: hasOutput ? output : Math.max(output, estimateMessageTokens(message)),
    cacheRead,
    cacheWrite,
  };
  const { calculateCost } = await import("@earendil-works/pi-ai/models");
  const { total } = calculateCost(model, { ...message.usage, ...tokens, cost: { ...cost } });
  return { ...tokens, cost: total, estimated: true };
}
