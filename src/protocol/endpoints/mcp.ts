import { z } from "zod";
import { McpPrompt, McpServerInfo } from "../mcp.ts";
import { BASE, Done, type Endpoint } from "./endpoint.ts";

const params = z.object({ name: z.string() });
const json = z.string().max(200_000);

export const mcpEndpoints = {
  listMcpServers: {
    method: "GET",
    path: "/api/mcp",
    summary: "The MCP servers and their tools. Those that are on are started",
    query: z.object({ workspace: z.string().optional().describe("Also this folder's, if it is trusted") }),
    reply: z.array(McpServerInfo),
  },
  listMcpPrompts: {
    method: "GET",
    path: "/api/mcp/prompts",
    summary: "The servers' prompts, which a message can begin with as /NAME. It waits for the servers to start",
    query: z.object({ workspace: z.string().optional().describe("Also this folder's, if it is trusted") }),
    reply: z.array(McpPrompt),
  },
  addMcpServers: {
    method: "POST",
    path: "/api/mcp",
    summary: "Add the servers of an mcpServers block to config.json",
    body: z.strictObject({ json }),
    reply: Done,
  },
  changeMcpServer: {
    method: "PATCH",
    path: "/api/mcp/:name",
    summary: "Replace a server's entry, or switch it on or off",
    params,
    body: z.union([
      z.strictObject({ json, base: McpServerInfo.shape.entry.optional().describe(BASE) }),
      z.strictObject({ enabled: z.boolean() }),
    ]),
    reply: Done,
  },
  renameMcpServer: {
    method: "POST",
    path: "/api/mcp/:name/rename",
    summary: "Rename a server. Its sign-in stays, and the rules and grants for its tools follow",
    params,
    body: z.strictObject({ name: z.string().trim().min(1).max(100).describe("The new name") }),
    reply: Done,
  },
  removeMcpServer: {
    method: "DELETE",
    path: "/api/mcp/:name",
    summary: "Stop a server, and remove its entry and its sign-in",
    params,
    reply: Done,
  },
  restartMcpServer: {
    method: "POST",
    path: "/api/mcp/:name/restart",
    summary: "Stop a server and start it again",
    params,
    body: z.strictObject({ workspace: z.string().optional() }),
    reply: Done,
  },
  signInToMcpServer: {
    method: "POST",
    path: "/api/mcp/:name/sign-in",
    summary: "Begin an OAuth sign-in, which the person finishes at the address returned",
    params,
    body: z.strictObject({ workspace: z.string().optional() }),
    reply: z.object({ url: z.string() }),
  },
  signOutOfMcpServer: {
    method: "POST",
    path: "/api/mcp/:name/sign-out",
    summary: "Forget a server's tokens",
    params,
    body: z.strictObject({ workspace: z.string().optional() }),
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
