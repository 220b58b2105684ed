import type { Mcp, McpParts } from "./mcp.ts";

interface McpOnDemand extends Pick<Mcp, "resources" | "close"> {
  load(): Promise<Mcp>;
}

/** Loads Belay's MCP client once a server is configured, or the person asks about servers. */
export function openMcpOnDemand(parts: McpParts): McpOnDemand {
  let loaded: Promise<Mcp> | undefined;

  function load(): Promise<Mcp> {
    loaded ??= import("./mcp.ts").then(({ Mcp }) => new Mcp(parts));
    return loaded;
  }

  async function loadIfNeeded(workspace: string): Promise<Mcp | undefined> {
    if (loaded) return loaded;
    const { mcpServers } = await parts.trust.admitted(workspace);
    return Object.keys({ ...mcpServers, ...parts.settings.current().mcpServers }).length > 0 ? load() : undefined;
  }

  return {
    load,
    resources: async (run, hosts, broker) =>
      (await loadIfNeeded(run.conversation().extra.workspace))?.resources(run, hosts, broker) ?? {},
    close: async () => (await loaded)?.close(),
  };
}
