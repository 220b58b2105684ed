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

export const Account = z.strictObject({
  apiKeyEnv: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, such as MY_API_KEY, not the key itself")
    .optional()
    .describe("The environment variable that holds the key"),
});
export type Account = z.infer<typeof Account>;

export const ModelConfig = z.strictObject({
  id: z.string().min(1),
  name: z.string().optional(),
  contextWindow: z.int().positive().optional(),
  maxTokens: z.int().positive().optional().describe("The longest reply"),
  input: z.array(z.enum(["text", "image"])).optional(),
  reasoning: z.boolean().optional().describe("Whether the model can be asked to think"),
});
export type ModelConfig = z.infer<typeof ModelConfig>;

export const RouteConfig = z.strictObject({
  enabled: z.boolean().optional(),
  platform: z.string().optional(),
  api: ApiName.optional().describe("One of Pi's API names; openai-completions by default"),
  baseUrl: BaseUrl.optional(),
  accounts: z.array(Account).optional(),
  models: z.array(ModelConfig).optional(),
  idleTimeoutSeconds: z
    .number()
    .positive()
    .max(86_400)
    .optional()
    .describe("How long the model may stay silent; 300 by default"),
  retry: RetryConfig.optional(),
  compat: Quirks.optional(),
});
export type RouteConfig = z.infer<typeof RouteConfig>;
