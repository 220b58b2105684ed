import type { McpCapabilities, McpServer } from "@agentclientprotocol/sdk";
import type { ResolvedServer } from "../../addons/mcp/resolve.ts";
import type { RunHandle } from "../../run/handle.ts";

/** The person's MCP servers, for the agent to connect to by itself. */
export function passServers(scope: RunHandle, servers: ResolvedServer[], can: McpCapabilities = {}): McpServer[] {
  return servers.flatMap((server): McpServer | [] => {
    const { name, kind, disabledTools } = server;
    const leaveOut = (why: string): [] => {
      scope.warn({ layer: "agent", code: "MCP_NOT_PASSED", message: `The MCP server ${name} is left out: ${why}.` });
      return [];
    };

    if (disabledTools.length > 0) return leaveOut("this agent would also get the tools that you turned off");
    if (kind === "stdio") return { name, command: server.command, args: server.args, env: toPairs(server.env) };
    if (!can[kind]) return leaveOut(`this agent cannot use servers over ${kind.toUpperCase()}`);
    return { type: kind, name, url: server.url, headers: toPairs(server.headers) };
  });
}

function toPairs(values: Record<string, string>): { name: string; value: string }[] {
  return Object.entries(values).map(([name, value]) => ({ name, value }));
}
