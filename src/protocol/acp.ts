import { z } from "zod";
import { EXPECTED } from "./fields.ts";
import { NamedHost } from "./hosts.ts";

export const AgentId = z.string().regex(/^(?!(builtin|aionrs)$)[a-z0-9][\w.-]{0,63}$/i, EXPECTED.agentName);

/** An entry of `agents` in config.json. Under the id of a known agent, it changes only what it gives. */
export const AgentConfig = z.strictObject({
  protocol: z.literal("acp").optional().describe("The protocol that it speaks. There is only this one"),
  name: z.string().trim().min(1).max(100).optional().describe("The name to show. Default: Its key"),
  command: z.string().trim().min(1).optional().describe("A program on PATH, or a full path"),
  args: z.array(z.string()).optional().describe("The program's arguments"),
  env: z
    .record(z.string(), z.string())
    .optional()
    .describe("Its variables. It gets no key from Belay's environment but those that are filled in here or in `args`"),
  state: z
    .array(z.string())
    .optional()
    .describe("Where it keeps its state and sign-in, which it may write. A folder ends with /"),
  settings: z
    .array(z.string())
    .optional()
    .describe("Its settings, hooks and plugins within that, which stay read-only"),
  hosts: z.array(NamedHost).optional().describe("Further hosts that it reaches without asking, such as its provider's"),
  modes: z.array(z.string()).optional().describe("Further modes of its own in which it asks before it acts"),
  ownModels: z.boolean().optional().describe("It uses its own sign-in, although it could use Belay's routes"),
  workspaceSettings: z
    .boolean()
    .optional()
    .describe(
      "It loads its settings from any workspace that you have not declined, although they can make it stop asking",
    ),
  enabled: z.boolean().optional().describe("`false` keeps it from being offered. Default: true"),
});
export type AgentConfig = z.infer<typeof AgentConfig>;

const Choice = z.object({ id: z.string(), name: z.string(), description: z.string().optional() });
export type Choice = z.infer<typeof Choice>;

/** What an ACP agent last said that it offers in a conversation. */
export const AgentOffers = z.object({
  commands: z.array(z.object({ name: z.string(), description: z.string(), hint: z.string().optional() })),
  modes: z.array(Choice).describe("Only those in which it asks"),
  models: z.array(Choice).describe("Those of its own sign-in"),
});
export type AgentOffers = z.infer<typeof AgentOffers>;

export const PlanStep = z.object({ text: z.string(), status: z.enum(["pending", "in_progress", "completed"]) });
export type PlanStep = z.infer<typeof PlanStep>;
