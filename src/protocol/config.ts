import { z } from "zod";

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
  retry: z
    .strictObject({ maxRetries: z.int().min(0).optional(), alsoRetry: z.array(z.string()).optional() })
    .optional(),
});
export type RouteConfig = z.infer<typeof RouteConfig>;

export const Rule = z.strictObject({
  // A deny rule for a tool that does not exist would protect nothing, and nobody would know.
  tool: z
    .string()
    .regex(
      /^(\*|read|write|edit|bash|grep|find|ls|fetch|jobs|network|mcp__\S+)$/i,
      "expected *, read, write, edit, bash, grep, find, ls, fetch, jobs, network or mcp__SERVER__TOOL",
    )
    .describe("A tool's name, or * for any"),
  match: z
    .string()
    .min(1)
    .optional()
    .describe("A command's leading words, a path or glob, or a host. Absent: any call"),
  decision: z.enum(["allow", "deny"]),
});
export type Rule = z.infer<typeof Rule>;

/** `config.json`. */
export const Config = z.strictObject({
  $schema: z.string().optional().describe("For editors; not read"),
  defaultModel: z
    .string()
    .regex(/^[^/]+\/./, "expected ROUTE/MODEL, such as local/m1")
    .optional()
    .describe("ROUTE/MODEL; by default the first usable route's first model"),
  routes: z.record(RouteId, RouteConfig).default({}),
  rules: z.array(Rule).default([]),
  toolExecution: z
    .enum(["parallel", "sequential"])
    .default("parallel")
    .describe("Whether a batch that only reads may run side by side"),
  approvals: z
    .strictObject({
      timeoutSeconds: z
        .number()
        .positive()
        .nullable()
        .default(900)
        .describe("How long an approval waits; null: for ever"),
      closeGraceSeconds: z
        .number()
        .min(0)
        .nullable()
        .default(10)
        .describe("How long it outlives the last window that showed it; null: for ever"),
    })
    .prefault({}),
  sandbox: z
    .strictObject({
      askWhenUnconfined: z.boolean().default(true).describe("Where no sandbox works, whether every command asks"),
    })
    .prefault({}),
  checkpoints: z
    .strictObject({
      enabled: z.boolean().default(true).describe("Whether files are copied so that turns can be rewound"),
      maxFileMegabytes: z.number().positive().default(20).describe("A larger file is not copied"),
      maxTotalMegabytes: z.number().positive().default(2048).describe("Past this, the oldest checkpoints are dropped"),
    })
    .prefault({}),
  agents: z.record(z.string(), z.looseObject({})).default({}).describe("Reserved for other agents; not read yet"),
  mcpServers: z.record(z.string(), z.looseObject({})).default({}).describe("Reserved for MCP servers; not read yet"),
});
export type Config = z.infer<typeof Config>;

/** The part of the configuration that the page's permission settings edit. */
export const Permissions = Config.pick({ rules: true, approvals: true, sandbox: true });
export type Permissions = z.infer<typeof Permissions>;
