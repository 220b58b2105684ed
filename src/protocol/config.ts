import { z } from "zod";
import { AgentConfig, AgentId } from "./acp.ts";
import { ChannelConfig, ChannelName } from "./channels.ts";
import { BASE } from "./endpoints/endpoint.ts";
import { ExtensionConfig } from "./extensions.ts";
import { EXPECTED } from "./fields.ts";
import { parseHostPattern } from "./hosts.ts";
import { Mode } from "./permission.ts";
import { RouteConfig, RouteId } from "./route-config.ts";
import { Budgets, Limits } from "./usage.ts";
import { SearchConfig } from "./web-search.ts";

const ModelRef = z.string().regex(/^[^/]+\/./, EXPECTED.model);

export const Rule = z.strictObject({
  tool: z.string().min(1).describe("A tool's name, or * for any"),
  match: z
    .string()
    .min(1)
    .optional()
    .describe("A command's leading words, a path or glob, or a host. Default: Any call"),
  decision: z.enum(["allow", "deny"]).describe("What becomes of a call that matches. A deny rule wins"),
});
export type Rule = z.infer<typeof Rule>;

/** What other programs call the tools that Belay has under other names. */
const FOREIGN_NAME = /^(?:sh|shell|exec|run|command|terminal|glob|web_?fetch|multi_?edit|(?:read|write|edit)_?file)$/;

/**
 * A rule may name any tool, such as an extension's, but not what is plainly meant for one of Belay's own. Such a deny
 * rule would protect nothing, and nobody would know.
 */
export function rulesForTools(toolNames: string[]): z.ZodDefault<z.ZodArray<typeof Rule>> {
  const names = ["*", ...toolNames, "host", "network"];
  const isMistake = (name: string): boolean =>
    FOREIGN_NAME.test(name) || /^[^:]*[\s()]/.test(name) || names.some((known) => isMisspelling(name, known));
  // The subagents' tool is in no registry, and is one letter from `ask`.
  const tool = Rule.shape.tool.refine(
    (typed) => [...names, "task"].includes(typed.toLowerCase()) || !isMistake(typed.toLowerCase()),
    { params: { code: "tool", names } },
  );
  const rule = Rule.extend({ tool }).refine(
    ({ tool, match }) => tool.toLowerCase() !== "host" || match === undefined || parseHostPattern(match),
    { path: ["match"], error: EXPECTED.host, params: { code: "host" } },
  );
  return z.array(rule).default([]);
}

/** With its letters in another order, or with one more or one less. */
function isMisspelling(typed: string, name: string): boolean {
  const sorted = (word: string): string => [...word].sort().join("");
  const shortened = (word: string): string[] => [...word].map((_, at) => word.slice(0, at) + word.slice(at + 1));
  if (typed.endsWith("*")) return false;
  return sorted(typed) === sorted(name) || shortened(typed).includes(name) || shortened(name).includes(typed);
}

/** A named way to start a conversation. */
export const Assistant = z.strictObject({
  name: z.string().trim().min(1).max(100).optional().describe("The name to show. Default: Its key"),
  description: z.string().max(500).optional().describe("One line about it, shown where it is picked"),
  agent: z.string().optional().describe("The id of its agent"),
  model: ModelRef.optional().describe("Its model, as `ROUTE/MODEL`"),
  mode: Mode.optional().describe("The mode that it starts in"),
  instructions: z.string().max(100_000).optional().describe("What the agent is told, beside its usual prompt"),
  skills: z.array(z.string()).optional().describe("The only skills that it is offered. Default: All"),
  off: z.boolean().optional().describe("It is not offered. This is how a ready one is taken away. Default: false"),
});
export type Assistant = z.infer<typeof Assistant>;

/** `traces` in config.json. */
export const TraceConfig = z.strictObject({
  otlp: z
    .strictObject({
      endpoint: z
        .url({ protocol: /^https?$/, error: EXPECTED.address })
        .describe("The collector's OTLP/HTTP address. `/v1/traces` is added unless it ends so"),
      headersEnv: z.string().min(1).optional().describe("The variable that holds its headers, as `name=value,…`"),
    })
    .optional()
    .describe("An OpenTelemetry collector. Default: The `OTEL_` variables"),
});
export type TraceConfig = z.infer<typeof TraceConfig>;

/** `config.json`. */
export const Config = z.strictObject({
  $schema: z.string().optional().describe("For editors. Belay does not read it"),
  defaultModel: ModelRef.optional().describe(
    "The model of a new conversation, as `ROUTE/MODEL`, split at the first slash. Default: The first usable route's first model",
  ),
  defaultMode: Mode.optional().describe(
    "The mode that the app and the terminal start in. Default: `auto`, where the sandbox and checkpoints work",
  ),
  fallbackModels: z
    .array(ModelRef)
    .max(10)
    .default([])
    .describe("The models that take over, in order, when a route is exhausted"),
  titles: z
    .strictObject({
      enabled: z.boolean().default(true).describe("Whether a model names each conversation"),
      model: ModelRef.optional().describe(
        "The model that names them, as `ROUTE/MODEL`. Default: The conversation's own",
      ),
    })
    .prefault({})
    .describe("How conversations get their names"),
  budgets: Budgets.prefault({}).describe("How much may be spent before a turn pauses and asks"),
  limits: Limits.prefault({}).describe("When a turn that does not end is paused"),
  routes: z
    .record(RouteId, RouteConfig)
    .default({})
    .describe(
      "The providers and servers that models come from. A route's name has no slash, and at most 100 characters",
    ),
  assistants: z
    .record(z.string().min(1).max(100), Assistant)
    .default({})
    .describe(
      "Named presets for starting a conversation. One named `review`, `research`, `documents` or `data` replaces the ready one",
    ),
  rules: z.array(Rule).default([]).describe("Calls that are always allowed or always denied"),
  extensions: z
    .record(z.string(), ExtensionConfig)
    .default({})
    .describe("What each extension may do, by its name. A workspace's extension is named `WORKSPACE:NAME`"),
  toolExecution: z
    .enum(["parallel", "sequential"])
    .default("parallel")
    .describe("`sequential` runs even a batch of reads one at a time"),
  approvals: z
    .strictObject({
      timeoutSeconds: z
        .number()
        .positive()
        .nullable()
        .default(null)
        .describe("How long an approval or an extension's dialog waits. `null` is for ever"),
      closeGraceSeconds: z
        .number()
        .min(0)
        .nullable()
        .default(null)
        .describe("How long it outlives the last window that showed it. `null` is for ever"),
    })
    .prefault({})
    .describe("How long Belay waits for your answer"),
  resume: z
    .strictObject({
      afterCrash: z.boolean().default(true).describe("Whether the server continues a turn that was interrupted"),
      outageHours: z
        .number()
        .min(0)
        .max(720)
        .default(24)
        .describe("How long a turn in the server waits out a rate limit or an outage. 0 is not at all"),
    })
    .prefault({})
    .describe("When the server goes on with a turn by itself"),
  sandbox: z
    .strictObject({
      askWhenUnconfined: z
        .boolean()
        .default(true)
        .describe(
          "Where no sandbox works, whether every command asks. With `false`, YOLO and allow rules let one run, and extensions load",
        ),
    })
    .prefault({})
    .describe("What happens on a machine that has no sandbox"),
  checkpoints: z
    .strictObject({
      enabled: z.boolean().default(true).describe("Whether files are copied so that turns can be rewound"),
      maxFileMegabytes: z.number().positive().default(500).describe("A larger file is copied only at need"),
      maxTotalMegabytes: z.number().positive().default(2048).describe("Past this, the oldest checkpoints are dropped"),
    })
    .prefault({})
    .describe("The copies of files that a rewind puts back"),
  channels: z.record(ChannelName, ChannelConfig).default({}).describe("Where the inbox is sent, such as to your phone"),
  search: SearchConfig.optional().describe("The service that the agent searches the web with"),
  traces: TraceConfig.prefault({}).describe("Where traces are exported"),
  agents: z
    .record(AgentId, AgentConfig)
    .default({})
    .describe("Other agents that speak ACP. Under the id of one that Belay knows, an entry changes only what it gives"),
  mcpServers: z
    .record(z.string(), z.looseObject({}))
    .default({})
    .describe(
      "MCP servers, whose tools the agent can call. Each is checked by itself, so that one mistake breaks no other",
    ),
});
export type Config = z.infer<typeof Config>;

/** What is saved of some keys of `config.json`. */
export type Edited<Values> = Partial<Values> & { base?: Partial<Values> };

/** A key that is left out stays as it is, instead of going back to its default. */
export function edited<Section extends z.ZodObject>(section: Section): z.ZodType<Edited<z.infer<Section>>> {
  const fields = Object.entries(section.shape).map(([key, field]) => {
    const hasDefault = field instanceof z.ZodDefault || field instanceof z.ZodPrefault;
    return [key, z.optional(hasDefault ? field.unwrap() : field)];
  });
  const values = z.strictObject(Object.fromEntries(fields));
  const body: z.ZodType = values.extend({ base: values.optional().describe(BASE) });
  return body as z.ZodType<Edited<z.infer<Section>>>;
}

/** The part of the configuration that the page's permission settings edit. */
export const Permissions = Config.pick({ defaultMode: true, rules: true, approvals: true, sandbox: true });
export type Permissions = z.infer<typeof Permissions>;

/** The part that the usage page edits. */
export const Spending = Config.pick({ budgets: true, limits: true });
export type Spending = z.infer<typeof Spending>;

/** The part that the page's general settings edit. */
export const General = Config.pick({
  titles: true,
  resume: true,
  checkpoints: true,
  toolExecution: true,
  traces: true,
});
export type General = z.infer<typeof General>;

export const Agents = Config.pick({ agents: true });
export type Agents = z.infer<typeof Agents>;

export const Assistants = Config.pick({ assistants: true });
export type Assistants = z.infer<typeof Assistants>;
