import { randomUUID } from "node:crypto";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";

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
export function withUnclosedCallsVoid(message: AssistantMessage, closed: Set<number>): AssistantMessage {
  const content = message.content.map((block, place) => {
    if (block.type !== "toolCall" || closed.has(place)) return block;
    return { ...block, arguments: {}, argumentsError: "The arguments were cut off." };
  });
  return { ...message, content };
}
