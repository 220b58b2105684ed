import type { Message, Usage } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { estimateMessage } from "../token-estimate.ts";

/** No window is smaller, so a lower count is a server's way of not counting. */
const LEAST_COUNT = 1000;
const MARGIN = 1.25;
/** What takes at least one token in any tokenizer: a word, or three Chinese characters. */
const PIECE = /\p{Script=Han}{1,3}|[^\P{L}\p{Script=Han}]+|\p{N}+/gu;

/** Whether the server counted far fewer tokens than the messages have words, so that it cannot have read them all. */
export function wasCut(messages: Message[], usage: Pick<Usage, "input" | "cacheRead" | "cacheWrite">): boolean {
  const counted = usage.input + usage.cacheRead + usage.cacheWrite;
  if (counted < LEAST_COUNT) return false;

  // The estimate errs high, but is at hand, and spares most requests the counting.
  const sent = messages.filter(({ role }) => role !== "system");
  if (sent.reduce((sum, message) => sum + estimateMessage(message), 0) < counted * MARGIN) return false;

  // Thinking, images and the tools' definitions are left out, as a chat template may do.
  const pieces = sent.reduce((sum, { content }) => sum + (contentText(content).match(PIECE)?.length ?? 0), 0);
  return pieces > counted * MARGIN;
}
