import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";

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
