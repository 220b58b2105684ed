import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { english } from "../../../protocol/phrases/say.ts";
import { shorten } from "../../../protocol/visible-text.ts";
import { watchProtectedFiles } from "../../sandbox/protected-files/watch.ts";
import { starting, withFinding } from "../../tools/bash/bash.ts";
import { cutOutput } from "../../tools/output.ts";
import { type Execution, type Outcome, type Tool, type ToolContext, ToolError } from "../../tools/tool.ts";
import { offersTool } from "./config.ts";
import type { Connection } from "./connection.ts";
import type { Lease } from "./instances.ts";
import { nameTools } from "./names.ts";
import { RESOURCE_TOOLS } from "./resources.ts";
import { readResult } from "./results.ts";
import type { Request } from "./session.ts";

const MAX_DESCRIPTION_CHARS = 4000;
const MAX_SUMMARY_CHARS = 200;
const CANCELED = "Stopped. The server was told to cancel the call, which may have run in part or in full.";

const Arguments = z.record(z.string(), z.unknown());
export type Arguments = z.infer<typeof Arguments>;

interface OfferedTool {
  /** As models and rules name it. */
  name: string;
  description: string;
  listed: ListedTool;
}

/** The tools of a server's own that are switched on, as they stand now. */
export function listTools({ server, offer }: Connection, added: ListedTool[] = []): OfferedTool[] {
  const byName = new Map([...added, ...offer.tools].map((tool) => [tool.name, tool]));

  return [...nameTools(server.name, [...byName.keys()])]
    .filter(([own]) => offersTool(server, own))
    .map(([own, name]) => {
      const listed = byName.get(own) as ListedTool;
      return { name, listed, description: shorten(listed.description || listed.title || own, MAX_DESCRIPTION_CHARS) };
    });
}

/** Those, and the two that reach its resources. */
export function toolsOf(lease: Lease): Tool<Arguments>[] {
  const { connection } = lease;
  const added = connection.offer.hasResources ? [...RESOURCE_TOOLS.keys()] : [];
  return listTools(connection, added).map((offered) => createTool(lease, offered));
}

function createTool(lease: Lease, { name, description, listed }: OfferedTool): Tool<Arguments> {
  const { parts, launcher } = lease.connection;
  const server = lease.connection.server.name;

  async function run(args: Arguments, context: ToolContext, execution: Execution): Promise<Outcome> {
    const connection = await lease.connect(context.boundary.readOnly);
    const { id, maxBytes } = execution;
    try {
      const request = RESOURCE_TOOLS.get(listed)?.(args) ?? callTool(connection, listed.name, args, id);
      const result = await connection.send(request, { ...execution, user: lease.user, args: JSON.stringify(args) });
      const { text, ...shownToo } = await readResult(result, id, { ...context, signal: execution.signal });
      const hints = connection.launcher?.explain(result.isError ? text : "") ?? [];
      const said = result.isError ? connection.redactError(text) : connection.redact(text);
      const shown = [said, ...hints].map(english).join("\n").toWellFormed();
      const place = { folder: context.boundary.own.output, id, maxBytes };
      const output = await cutOutput(shown.trim() ? shown : "[No output]", { ...place, keep: "head" });
      return { state: result.isError ? "failed" : "completed", ...output, ...shownToo };
    } catch (error) {
      if (execution.signal.aborted && !(error instanceof ToolError)) return { state: "canceled", text: CANCELED };
      throw error;
    }
  }

  /** A local server can write where a command can, so git's hooks and the like are watched in the same way. */
  async function runWatched(args: Arguments, context: ToolContext, execution: Execution): Promise<Outcome> {
    const { boundary, conversationId } = context;
    using protectedFiles = await starting(() =>
      watchProtectedFiles({ script: "", boundary, network: false, granted: [] }),
    );
    const outcome = await run(args, context, execution);
    const stillRunning = parts.jobs?.running(conversationId).map((job) => job.command) ?? [];
    return withFinding(outcome, await protectedFiles.check(execution.id, stillRunning));
  }

  return {
    name,
    category: "mcp",
    description,
    parameters: Arguments,
    schema: listed.inputSchema,
    describe: (args) => (Object.keys(args).length > 0 ? shorten(JSON.stringify(args), MAX_SUMMARY_CHARS) : ""),
    plan: (args, context) => ({
      target: `${server}/${listed.name}`,
      needs: [{ kind: "mcp", args, hints: listed.annotations, writable: launcher?.writable() }],
      prepare: async () => ({
        preview: { kind: "arguments", provider: server, json: JSON.stringify(args, null, 2) },
        run: (execution) => (launcher ? runWatched : run)(args, context, execution),
      }),
    }),
  };
}

function callTool(connection: Connection, name: string, args: Arguments, id: string): Request<CallToolResult> {
  return async (client, options) => {
    const listed = connection.offer.tools.find((tool) => tool.name === name);
    if (!listed) throw new ToolError(`${connection.server.name} no longer offers this tool.`);

    // Given a definition, the SDK never sends the call again.
    const _meta = { "belay/operationId": id, idempotencyKey: id };
    return client.callTool({ name, arguments: args, _meta }, { ...options, toolDefinition: listed });
  };
}
