import { z } from "zod";

export const Account = z.strictObject({
  apiKeyEnv: z.string().min(1).optional().describe("The environment variable that holds the key"),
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
  api: z.string().optional().describe("One of Pi's API names; openai-completions by default"),
  baseUrl: z.url({ protocol: /^https?$/ }).optional(),
  accounts: z.array(Account).optional(),
  models: z.array(ModelConfig).optional(),
  retry: z
    .strictObject({ maxRetries: z.int().min(0).optional(), alsoRetry: z.array(z.string()).optional() })
    .optional(),
});
export type RouteConfig = z.infer<typeof RouteConfig>;

export const Rule = z.strictObject({
  tool: z.string().min(1).describe("A tool's name, or * for any"),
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
  defaultModel: z.string().optional().describe("ROUTE/MODEL; by default the first usable route's first model"),
  routes: z.record(z.string(), RouteConfig).default({}),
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
  agents: z.record(z.string(), z.looseObject({})).default({}).describe("Reserved for other agents; not read yet"),
  mcpServers: z.record(z.string(), z.looseObject({})).default({}).describe("Reserved for MCP servers; not read yet"),
});
export type Config = z.infer<typeof Config>;
