import { z } from "zod";

/** The failures that a policy may retry. Waiting mends neither a spent quota nor a conversation that is too long. */
const Retriable = z.enum([
  "AUTH",
  "BLOCKED",
  "EMPTY_RESPONSE",
  "INVALID_REQUEST",
  "RATE_LIMIT",
  "SERVER",
  "TIMEOUT",
  "TRANSPORT",
]);

const DelayMs = z.int().min(1).max(600_000);
const Seconds = z.number().positive().max(86_400);

/** A route's `retry`. */
export const RetryConfig = z
  .strictObject({
    maxRetries: z.int().min(0).max(100).describe("For both layers together; 5 by default"),
    alsoRetry: z.array(Retriable).describe("Classes to retry besides the usual five"),
    firstDelayMs: DelayMs.describe("The first wait, which doubles each time; 500 by default"),
    longestDelayMs: DelayMs.describe("Where the doubling ends; 10000 by default"),
    totalSeconds: Seconds.describe("No retry begins later than this after the first failure; 300 by default"),
    longestRetryAfterSeconds: Seconds.describe("A longer Retry-After is not waited for; 60 by default"),
    longestReplySeconds: Seconds.describe("A reply that is still streaming by then is ended; 3600 by default"),
    coolDownSeconds: Seconds.describe("How long a spent account rests; 900 by default"),
    afterOutput: z.boolean().describe("Whether to ask again when a reply breaks off; true by default"),
  })
  .partial();
export type RetryConfig = z.infer<typeof RetryConfig>;

/** A route's `compat`: the ways in which its server departs from the wire format. All but the first are Pi's. */
export const Quirks = z
  .strictObject({
    thinkTags: z.boolean().describe("Whether a reply that opens with <think> begins with thinking"),
    maxTokensField: z.enum(["max_tokens", "max_completion_tokens"]),
    thinkingFormat: z.enum([
      "openai",
      "openrouter",
      "deepseek",
      "together",
      "zai",
      "qwen",
      "qwen-chat-template",
      "string-thinking",
    ]),
    cacheControlFormat: z.literal("anthropic"),
    supportsStore: z.boolean(),
    supportsDeveloperRole: z.boolean(),
    supportsReasoningEffort: z.boolean(),
    supportsUsageInStreaming: z.boolean(),
    supportsFinishReason: z.boolean(),
    supportsStrictMode: z.boolean(),
    supportsLongCacheRetention: z.boolean(),
    supportsMaxOutputTokens: z.boolean(),
    supportsEagerToolInputStreaming: z.boolean(),
    supportsCacheControlOnTools: z.boolean(),
    requiresToolResultName: z.boolean(),
    requiresAssistantAfterToolResult: z.boolean(),
    requiresNonNullAssistantContent: z.boolean(),
    requiresToolsWithToolHistory: z.boolean(),
    requiresThinkingAsText: z.boolean(),
    requiresReasoningContentOnAssistantMessages: z.boolean(),
    sendSessionAffinityHeaders: z.boolean(),
    forceAdaptiveThinking: z.boolean(),
    allowEmptySignature: z.boolean(),
  })
  .partial();
export type Quirks = z.infer<typeof Quirks>;

/** Announces a wait, after which the model is asked again. */
export const Retry = z.object({
  retry: z.int().describe("From 1"),
  maxRetries: z.int(),
  delayMs: z.number(),
  layer: z.enum(["transport", "step"]).describe("step: the stream broke after output had begun"),
  failure: z.object({
    class: z.string(),
    status: z.number().optional(),
    requestId: z.string().optional(),
    message: z.string(),
  }),
  policyKey: z.string().describe("The policy in force, as compact JSON"),
});
export type Retry = z.infer<typeof Retry>;
