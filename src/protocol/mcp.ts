import { z } from "zod";
import { Contact } from "./hosts.ts";
import { Phrases } from "./phrases/schema.ts";

export const McpState = z.enum(["off", "starting", "ready", "restarting", "needs_login", "failed"]);
export type McpState = z.infer<typeof McpState>;

export const McpPrompt = z.object({
  name: z.string().describe("Its command, without the slash"),
  description: z.string(),
  argumentHint: z.string().optional().describe("The names of its arguments, the optional ones in brackets"),
});
export type McpPrompt = z.infer<typeof McpPrompt>;

export const McpServerInfo = z.object({
  name: z.string(),
  workspace: z.string().optional().describe("The trusted folder that it comes from. Absent: from config.json"),
  state: McpState,
  address: z.string().describe("Its command, or its address without the query"),
  confined: z.boolean().optional().describe("Whether it runs in the sandbox. Absent for a remote server"),
  signedIn: z.boolean().optional().describe("Absent for a server that takes no sign-in"),
  tools: z.array(z.object({ name: z.string().describe("As models and rules name it"), description: z.string() })),
  prompts: z.array(McpPrompt),
  resources: z.boolean().describe("Whether it has any"),
  revision: z.string().optional().describe("Of the protocol, as agreed with it"),
  ignored: z.array(z.string()).describe("Another app's keys in its entry that have no effect here, each with why"),
  hosts: z.array(Contact).describe("The latest 100 that it reached or was refused in the sandbox, since Belay started"),
  error: z.string().optional().describe("The last thing that went wrong"),
  phrases: Phrases,
  entry: z
    .record(z.string(), z.unknown())
    .describe("As configured, with the values of env and headers, and keys in args and url, masked"),
});
export type McpServerInfo = z.infer<typeof McpServerInfo>;

/** Stands for a value that the host keeps to itself. Saved back, it leaves that value as it is. */
export const MASK = "••••••";
