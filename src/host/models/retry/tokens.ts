import type { Api, AssistantMessage, Model } from "@earendil-works/pi-ai";
import { estimateMessageTokens } from "@earendil-works/pi-ai/utils/estimate";
import type { Tokens } from "../../../protocol/usage.ts";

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
