import type { Api, AssistantMessage, AssistantMessageEvent, Model } from "@earendil-works/pi-ai";
import { AssistantMessageEventStream } from "@earendil-works/pi-ai/utils/event-stream";

/** A reply with no content, in Pi's form. It carries the model's ids, without which Pi would not act on it. */
export function emptyReply(
  { api, provider, id }: Model<Api>,
  stopReason: AssistantMessage["stopReason"],
  errorMessage?: string,
): AssistantMessage {
  const counts = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...counts, totalTokens: 0, cost: { ...counts, total: 0 } };
  return {
    role: "assistant",
    content: [],
    api,
    provider,
    model: id,
    usage,
    stopReason,
    errorMessage,
    timestamp: Date.now(),
  };
}

/** For code of Pi's that expects a stream. The host streams to its clients itself, so Pi gets the reply in one piece. */
export function asStream(reply: AssistantMessage | Promise<AssistantMessage>): AssistantMessageEventStream {
  const stream = new AssistantMessageEventStream();

  void Promise.resolve(reply).then((message) => {
    const reason = message.stopReason;
    stream.push({ type: "start", partial: message });
    for (const event of textEvents(message)) stream.push(event);

    if (reason === "stop" || reason === "length" || reason === "toolUse")
      stream.push({ type: "done", reason, message });
    else stream.push({ type: "error", reason: reason === "aborted" ? "aborted" : "error", error: message });
  });
  return stream;
}

export function textEvents(partial: AssistantMessage): AssistantMessageEvent[] {
  return partial.content.flatMap((block, contentIndex) =>
    block.type === "text" ? [{ type: "text_delta", contentIndex, delta: block.text, partial }] : [],
  );
}

/** The code of a notice which says that the next reply carries on the text of the one before. */
export const REPLY_CONTINUED = "REPLY_CONTINUED";
