import { z } from "zod";
import { Phrases } from "./phrases/schema.ts";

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
    maxRetries: z.int().min(0).max(100).describe("How many retries a request gets in all. Default: 5"),
    alsoRetry: z
      .array(Retriable)
      .describe("Classes to retry besides `EMPTY_RESPONSE`, `RATE_LIMIT`, `SERVER`, `TIMEOUT` and `TRANSPORT`"),
    firstDelayMs: DelayMs.describe("The first wait, which doubles each time. Default: 500"),
    longestDelayMs: DelayMs.describe("Where the doubling ends. Default: 10000"),
    totalSeconds: Seconds.describe("No retry begins later than this after the first failure. Default: 300"),
    longestRetryAfterSeconds: Seconds.describe("A longer Retry-After is not waited for. Default: 60"),
    longestReplySeconds: Seconds.describe("A reply that is still streaming by then is ended. Default: 3600"),
    coolDownSeconds: Seconds.describe("How long a spent account rests. Default: 900"),
    afterOutput: z.boolean().describe("Whether to ask again when a reply breaks off. Default: true"),
  })
  .partial();
export type RetryConfig = z.infer<typeof RetryConfig>;

/** A route's `compat`: the ways in which its server departs from the wire format. All but the first are Pi's. */
export const Quirks = z
  .strictObject({
    thinkTags: z
      .boolean()
      .describe(
        "Whether a reply that opens with `<think>` begins with thinking. Default: `true` for `openai-completions` only",
      ),
    maxTokensField: z
      .enum(["max_tokens", "max_completion_tokens"])
      .describe("The field of a request that limits the reply"),
    thinkingFormat: z
      .enum(["openai", "openrouter", "deepseek", "together", "zai", "qwen", "qwen-chat-template", "string-thinking"])
      .describe("Whose convention a request follows to ask for thinking"),
    cacheControlFormat: z.literal("anthropic").describe("Marks the prompt for caching as Anthropic does"),
    supportsStore: z.boolean().describe("It takes the field `store`"),
    supportsDeveloperRole: z.boolean().describe("It takes the role `developer` in place of `system`"),
    supportsReasoningEffort: z.boolean().describe("It takes `reasoning_effort`"),
    supportsUsageInStreaming: z.boolean().describe("It takes `stream_options.include_usage`"),
    supportsFinishReason: z.boolean().describe("It ends a reply with `finish_reason`"),
    supportsStrictMode: z.boolean().describe("It takes `strict` in a tool's definition"),
    supportsLongCacheRetention: z.boolean().describe("It can be asked to keep a cached prompt for longer"),
    supportsMaxOutputTokens: z.boolean().describe("It takes `max_output_tokens`"),
    supportsEagerToolInputStreaming: z.boolean().describe("It takes `eager_input_streaming` on a tool"),
    supportsCacheControlOnTools: z.boolean().describe("It takes `cache_control` on a tool"),
    requiresToolResultName: z.boolean().describe("A tool's result must have a `name`"),
    requiresAssistantAfterToolResult: z
      .boolean()
      .describe("An assistant's message must stand between a tool's result and a user's message"),
    requiresNonNullAssistantContent: z
      .boolean()
      .describe("An assistant's message with no text must have an empty string, not `null`"),
    requiresToolsWithToolHistory: z.boolean().describe("A request must have `tools` if its history holds calls"),
    requiresThinkingAsText: z.boolean().describe("Earlier thinking must be sent back as text"),
    requiresReasoningContentOnAssistantMessages: z
      .boolean()
      .describe("Each earlier assistant's message must have `reasoning_content`"),
    sendSessionAffinityHeaders: z.boolean().describe("Sends headers that keep a conversation on one backend"),
    forceAdaptiveThinking: z.boolean().describe("Asks for Anthropic's adaptive thinking, whatever the model's id"),
    allowEmptySignature: z
      .boolean()
      .describe("Sends thinking back with an empty signature, in place of turning it into text"),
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
    phrases: Phrases,
  }),
  policyKey: z.string().describe("The policy in force, as compact JSON"),
});
export type Retry = z.infer<typeof Retry>;
