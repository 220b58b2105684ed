import { randomUUID } from "node:crypto";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";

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
