import { z } from "zod";
import { Failure } from "./failure.ts";
import { RouteInfo } from "./models.ts";
import { Mode } from "./permission.ts";
import { Phrases } from "./phrases/schema.ts";

/** `branch`: its history can be moved, as editing, forking and rewinding the conversation need. */
export const Ability = z.enum(["steer", "branch", "compact", "thinking"]);
export type Ability = z.infer<typeof Ability>;

export const AgentInfo = z.object({
  id: z.string(),
  name: z.string(),
  modes: z.array(Mode),
  abilities: z.array(Ability),
  problem: Failure.optional().describe("Why it cannot be used. The hint says how to get it"),
  ownModels: z.boolean().optional().describe("It signs in to its provider by itself, and uses no route"),
  signIn: z
    .enum(["first", "second"])
    .optional()
    .describe(
      "It can use its own sign-in, as `own/default`, beside the routes. Which choice that is with no model named",
    ),
  refusedPlatforms: z.array(z.string()).optional().describe("Routes of these platforms cannot serve it"),
  ownTools: z
    .object({
      neverAsk: z.array(z.string()).describe("Those known to run unasked in every mode"),
      sharesSignIn: z.boolean().optional().describe("Its commands may run in its own sandbox, beside its sign-in"),
    })
    .optional()
    .describe("It runs its own tools, with the network on. Belay cannot approve a call that it never asks about"),
});
export type AgentInfo = z.infer<typeof AgentInfo>;

export const SandboxStatus = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["bubblewrap", "seatbelt"]) }),
  z.object({ kind: z.literal("none"), reason: z.string(), phrases: Phrases }),
]);
export type SandboxStatus = z.infer<typeof SandboxStatus>;

export const Status = z.object({
  version: z.string(),
  userHome: z.string(),
  sandbox: SandboxStatus,
  agents: z.array(AgentInfo),
  routes: z.array(RouteInfo),
  defaultModel: z.string().nullable().describe("ROUTE/MODEL. Null when no route is usable"),
  defaultMode: Mode.describe("What the app and the terminal start in"),
  recentFolders: z.array(z.string()).describe("The folder that the server was started in, then those used lately"),
  configFailure: Failure.optional().describe("A mistake in config.json. Nothing runs until it is mended"),
});
export type Status = z.infer<typeof Status>;

export const FolderListing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  folders: z.array(z.object({ name: z.string(), path: z.string() })),
});
export type FolderListing = z.infer<typeof FolderListing>;
