import type { RunBroker } from "../../broker/broker.ts";
import type { ToolSource } from "../../broker/catalogue.ts";

export const SHARED_PREFIX = "mcp__belay__";

/** With what is added to each description. Most agents have a memory of their own, which no other agent would get. */
const SHARED = new Map([
  ["memory", " Use it in place of any memory file of your own."],
  ["search_history", ""],
  ["web_search", ""],
]);

/** Those of Belay's tools that other agents get too, as the MCP server `belay`. They keep their names, for the rules. */
export function sharedTools(broker: RunBroker): ToolSource {
  const offered = broker.toolSpecs(Infinity).map(({ name }) => name);
  const tools = broker.parts.tools.filter(({ name }) => SHARED.has(name) && offered.includes(name));
  return {
    prefix: SHARED_PREFIX,
    tools: tools.map((tool) => ({ ...tool, description: tool.description + SHARED.get(tool.name) })),
  };
}
