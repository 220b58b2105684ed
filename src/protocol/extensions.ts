import { z } from "zod";
import { Phrases } from "./phrases/schema.ts";

export const Flags = z.record(z.string(), z.union([z.boolean(), z.string()]));
export type Flags = z.infer<typeof Flags>;

const Paths = z.array(z.string().min(1)).default([]);

/** What the person has decided about one extension. */
export const ExtensionConfig = z.strictObject({
  enabled: z.boolean().default(true).describe("Whether it is loaded"),
  critical: z.boolean().default(false).describe("If it does not load, all edit, exec and mcp calls are refused"),
  read: Paths.describe("Files and folders that its code may read. A relative path starts at the workspace"),
  write: Paths.describe("Those that it may also write, past approvals and the ledger"),
  network: z.boolean().default(false).describe("Whether it reaches public hosts without asking"),
  keys: z.array(z.string()).default([]).describe("Environment variables that the routes it declares may use as keys"),
  flags: Flags.default({}).describe("The values of its flags, each a string or a boolean"),
  timeoutSeconds: z
    .number()
    .positive()
    .max(3600)
    .optional()
    .describe("How long its code may take. Default: 30 for loading and each hook, and 600 for each tool and command"),
});
export type ExtensionConfig = z.infer<typeof ExtensionConfig>;

const Described = z.object({ name: z.string(), description: z.string() });

/** What an extension has registered. */
export const Offer = z.object({
  tools: z.array(z.string()),
  commands: z.array(Described),
  flags: z.array(Described),
  hooks: z.array(z.string()),
});

export const ExtensionInfo = Offer.extend({
  key: z.string().describe("Its key under `extensions` in config.json"),
  name: z.string(),
  source: z.enum(["home", "workspace"]),
  path: z.string(),
  version: z.string().optional(),
  state: z
    .enum(["on", "partial", "idle", "broken", "off"])
    .describe(
      "`partial`: it has warnings, or has lost a name. `idle`: it loads, and offers nothing that Belay can use",
    ),
  config: ExtensionConfig,
  routes: z.array(z.string()),
  skills: z.array(z.string()),
  templates: z.array(z.string()),
  error: z.string().optional().describe("Why it did not load"),
  warnings: z.array(z.string()).describe("What of it does not work in Belay"),
  phrases: Phrases,
});
export type ExtensionInfo = z.infer<typeof ExtensionInfo>;

export const Conflict = z.object({
  kind: z.enum(["tool", "command", "flag", "route"]),
  name: z.string(),
  winner: z.string().nullable().describe("An extension's key. Null: Belay, or the person's own settings"),
  loser: z.string(),
});
export type Conflict = z.infer<typeof Conflict>;

export const ExtensionListing = z.object({
  folder: z.string().describe("Where the person's own extensions go"),
  settingsFolder: z.string().describe("Its files are copied to what they know as ~/.pi/agent"),
  extensions: z.array(ExtensionInfo).describe("In the order of loading, each with only the names that it won"),
  conflicts: z.array(Conflict),
});
export type ExtensionListing = z.infer<typeof ExtensionListing>;

/** A question that an extension or an MCP server puts to the person. */
export const Dialog = z.object({
  id: z.string(),
  extension: z.string().describe("The name of whoever asks"),
  fromServer: z.boolean().optional().describe("Whether that is an MCP server"),
  kind: z.enum(["confirm", "select", "input", "editor"]),
  title: z.string(),
  text: z.string().describe("The message of a confirm, the hint of an input, or what an editor starts with"),
  options: z.array(z.string()),
  phrases: Phrases,
});
export type Dialog = z.infer<typeof Dialog>;

/** True confirms, a string is a choice or an input, and null declines any dialog. */
export const DialogAnswer = z.union([z.literal(true), z.string().max(100_000), z.null()]);
export type DialogAnswer = z.infer<typeof DialogAnswer>;
