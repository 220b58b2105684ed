import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { type Execution, type Outcome, type Tool, type ToolContext, ToolError } from "../../tools/tool.ts";
import type { Connection } from "./connection.ts";
import { nameTools } from "./names.ts";
import { toOutcome } from "./result.ts";

const MAX_DESCRIPTION_CHARS = 4000;
const MAX_SUMMARY_CHARS = 200;
const CANCELED = "Stopped. The server was told to cancel the call, which may have run in part or in full.";

const Arguments = z.record(z.string(), z.unknown());
type Arguments = z.infer<typeof Arguments>;

/** A server's tools as they stand now. */
export function toolsOf(connection: Connection): Tool<Arguments>[] {
  const { name, disabledTools } = connection.server;
  const listed = new Map(connection.tools.map((tool) => [tool.name, tool]));

  return [...nameTools(name, [...listed.keys()])]
    .filter(([own]) => !disabledTools.includes(own))
    .map(([own, offered]) => createTool(connection, listed.get(own) as ListedTool, offered));
}

function createTool(connection: Connection, listed: ListedTool, name: string): Tool<Arguments> {
  const server = connection.server.name;

  async function run(args: Arguments, { boundary, images }: ToolContext, execution: Execution): Promise<Outcome> {
    try {
      const result = await connection.call(listed.name, args, execution);
      const redact = (text: string): string => connection.redact(text);
      return await toOutcome(result, { folder: boundary.own.output, id: execution.id, images, redact });
    } catch (error) {
      if (execution.signal.aborted && !(error instanceof ToolError)) return { state: "canceled", text: CANCELED };
      throw error;
    }
  }

  return {
    name,
    category: "mcp",
    description: shorten(listed.description || listed.title || listed.name, MAX_DESCRIPTION_CHARS),
    parameters: Arguments,
    schema: flatten(listed.inputSchema),
    describe: (args) => (Object.keys(args).length > 0 ? shorten(JSON.stringify(args), MAX_SUMMARY_CHARS) : ""),
    plan: (args, context) => ({
      target: `${server}/${listed.name}`,
      needs: [{ kind: "mcp", args, hints: listed.annotations }],
      prepare: async () => ({
        preview: { kind: "arguments", provider: server, json: JSON.stringify(args, null, 2) },
        run: (execution) => run(args, context, execution),
      }),
    }),
  };
}

/** Providers refuse a whole request over one schema with no `properties`, or with alternatives at its top. */
function flatten({ anyOf, oneOf, allOf, ...schema }: Record<string, unknown>): Record<string, unknown> {
  const parts = [anyOf, oneOf, allOf, schema].flat() as ({ properties?: object } | undefined)[];
  return { ...schema, properties: Object.assign({}, ...parts.map((part) => part?.properties)) };
}

function shorten(text: string, maxChars: number): string {
  return text.length > maxChars ? `${text.slice(0, maxChars).toWellFormed()}…` : text;
}
