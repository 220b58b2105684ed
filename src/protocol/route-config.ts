import { z } from "zod";
import { EXPECTED } from "./fields.ts";
import { Quirks, RetryConfig } from "./retries.ts";

export const ApiName = z.enum([
  "openai-completions",
  "openai-responses",
  "anthropic-messages",
  "azure-openai-responses",
  "google-generative-ai",
  "mistral-conversations",
]);
export type ApiName = z.infer<typeof ApiName>;

export const RouteId = z.string().regex(/^[^/\p{C}]{1,100}$/u, EXPECTED.routeName);

/** An address is shown and stored with each conversation, so it has no place for a secret. */
export const BaseUrl = z
  .url({ protocol: /^https?$/, error: EXPECTED.address, abort: true })
  .refine((address) => !/^[^/]*\/\/[^/]*@|[?#]/.test(address), EXPECTED.noPasswordOrQuery);

/** Belay always identifies as Belay, and the key has its own place. */
export const AccountHeaders = z
  .record(z.string(), z.string().regex(/^[\x20-\x7e]*$/, EXPECTED.oneLine))
  .refine(
    (headers) => Object.keys(headers).every((name) => /^(?!(user-agent|authorization|host)$)[\w-]+$/i.test(name)),
    EXPECTED.headers,
  );

export const Account = z.strictObject({
  apiKeyEnv: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, EXPECTED.keyVariable)
    .describe("The environment variable that holds the key"),
  endpoint: BaseUrl.optional().describe("Replaces the route's `baseUrl` for this account"),
  headers: AccountHeaders.optional().describe(
    "Sent with each of this account's requests. Not User-Agent, Authorization or Host",
  ),
});
export type Account = z.infer<typeof Account>;

const Price = z.number().min(0);

export const Cost = z.strictObject({
  input: Price.describe("The price of input tokens. Zero is a price"),
  output: Price.describe("The price of output tokens"),
  cacheRead: Price.optional().describe(
    "The price of reading from the cache. Default: In the catalogue's proportion to input, or else a tenth of it",
  ),
  cacheWrite: Price.optional().describe(
    "The price of writing to the cache. Default: In the catalogue's proportion to input, or else 1.25 times it",
  ),
});
export type Cost = z.infer<typeof Cost>;

export const ModelConfig = z.strictObject({
  id: z.string().min(1).describe("The name that the server knows"),
  name: z.string().optional().describe("The name to show. Default: The id"),
  contextWindow: z
    .int()
    .positive()
    .optional()
    .describe("In tokens. Set it to what a local server really has. Default: 128000"),
  maxTokens: z
    .int()
    .positive()
    .optional()
    .describe("The longest reply. Default: Left to an OpenAI-compatible server, and otherwise 16,384"),
  input: z
    .array(z.enum(["text", "image"]))
    .optional()
    .describe('Add `image` for a model that sees images. Default: `["text"]`'),
  reasoning: z
    .boolean()
    .optional()
    .describe("Whether the model can be asked to think. Thinking that it sends is shown either way. Default: false"),
  cost: Cost.optional().describe(
    "In US dollars per million tokens. Default: The catalogue's, free on this machine, or else unknown",
  ),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

export const RouteConfig = z.strictObject({
  enabled: z
    .boolean()
    .optional()
    .describe("`false` turns the route off, also one that was found from the environment. Default: true"),
  preset: z.literal("codebuddy").optional().describe("A kind of gateway. `baseUrl` is then the service's root"),
  platform: z
    .string()
    .optional()
    .describe("A label that is stored with each conversation. Default: The provider's id, or `custom`"),
  api: ApiName.optional().describe("The API that the server speaks. Default: The provider's, or `openai-completions`"),
  baseUrl: BaseUrl.optional().describe(
    "An HTTP or HTTPS address, with no password and no query. Default: The provider's, or the server's usual one",
  ),
  accounts: z
    .array(Account)
    .optional()
    .describe("The keys to use, in order. Default: The provider's variable, or no key"),
  models: z
    .array(ModelConfig)
    .optional()
    .describe(
      "The route's models, of which the first is its default. One that is in a provider's catalogue takes its defaults from there. Default: The provider's catalogue",
    ),
  modelDetails: z
    .array(ModelConfig)
    .optional()
    .describe(
      "Details of models that are not in `models`, such as the price of one model of a catalogue. It does not change which are offered",
    ),
  idleTimeoutSeconds: z
    .number()
    .positive()
    .max(86_400)
    .optional()
    .describe(
      "How long the model may send nothing. Keep-alive comments do not count. Default: 300, but 600 for DeepSeek and 1,800 for a server on this machine",
    ),
  retry: RetryConfig.optional().describe("How a request that failed is tried again"),
  compat: Quirks.optional().describe(
    "The ways in which the server departs from its API. One that is left out goes by the provider and the address",
  ),
});
export type RouteConfig = z.infer<typeof RouteConfig>;
