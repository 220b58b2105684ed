import { z } from "zod";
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

export const RouteId = z
  .string()
  .regex(/^[^/\p{C}]{1,100}$/u, "expected a name of up to 100 characters, with no slash");

/** An address is shown and stored with each conversation, so it has no place for a secret. */
export const BaseUrl = z
  .url({ protocol: /^https?$/, error: "expected an address that starts with http:// or https://", abort: true })
  .refine((address) => !/^[^/]*\/\/[^/]*@|[?#]/.test(address), "expected an address with no password and no query");

/** Belay always identifies as Belay, and the key has its own place. */
export const AccountHeaders = z
  .record(z.string(), z.string().regex(/^[\x20-\x7e]*$/, "expected one line of plain characters"))
  .refine(
    (headers) => Object.keys(headers).every((name) => /^(?!(user-agent|authorization|host)$)[\w-]+$/i.test(name)),
    "expected names of headers, other than User-Agent, Authorization and Host",
  );

export const Account = z.strictObject({
  apiKeyEnv: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, such as MY_API_KEY, not the key itself")
    .describe("The environment variable that holds the key"),
  endpoint: BaseUrl.optional().describe("Replaces the route's baseUrl for this account"),
  headers: AccountHeaders.optional().describe("Sent with each of this account's requests"),
});
export type Account = z.infer<typeof Account>;

const Price = z.number().min(0);

export const Cost = z.strictObject({
  input: Price,
  output: Price,
  cacheRead: Price.optional().describe("By default in the catalogue's proportion to input, or else a tenth of it"),
  cacheWrite: Price.optional().describe("By default in the catalogue's proportion to input, or else 1.25 times it"),
});
export type Cost = z.infer<typeof Cost>;

export const ModelConfig = z.strictObject({
  id: z.string().min(1),
  name: z.string().optional(),
  contextWindow: z.int().positive().optional(),
  maxTokens: z.int().positive().optional().describe("The longest reply"),
  input: z.array(z.enum(["text", "image"])).optional(),
  reasoning: z.boolean().optional().describe("Whether the model can be asked to think"),
  cost: Cost.optional().describe("US dollars per million tokens"),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

export const RouteConfig = z.strictObject({
  enabled: z.boolean().optional(),
  preset: z.literal("codebuddy").optional().describe("A kind of gateway; baseUrl is then the service's root"),
  platform: z.string().optional(),
  api: ApiName.optional().describe("One of Pi's API names; openai-completions by default"),
  baseUrl: BaseUrl.optional(),
  accounts: z.array(Account).optional(),
  models: z.array(ModelConfig).optional(),
  modelDetails: z
    .array(ModelConfig)
    .optional()
    .describe("Details of models that are not in `models`. It does not change which are offered"),
  idleTimeoutSeconds: z
    .number()
    .positive()
    .max(86_400)
    .optional()
    .describe(
      "How long the model may stay silent; 300 by default, 600 for DeepSeek, and 1,800 for a server on this machine",
    ),
  retry: RetryConfig.optional(),
  compat: Quirks.optional(),
});
export type RouteConfig = z.infer<typeof RouteConfig>;
