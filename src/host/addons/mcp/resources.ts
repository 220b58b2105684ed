import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import type { Request } from "./session.ts";
import type { Arguments } from "./tools.ts";

const annotations = { readOnlyHint: true };

const LIST: ListedTool = {
  name: "list_resources",
  description: "Lists this server's resources, which are documents and data, and its templates for further URIs.",
  inputSchema: { type: "object", properties: {} },
  annotations,
};

const READ: ListedTool = {
  name: "read_resource",
  description: "Reads one of this server's resources, or one that a result of its tools links to.",
  inputSchema: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
  annotations,
};

/** A server with resources gets these as if they were its own tools, so its rules and approvals cover them. */
export const RESOURCE_TOOLS = new Map<ListedTool, (args: Arguments) => Request<CallToolResult>>([
  [LIST, listResources],
  [READ, readResource],
]);

function listResources(): Request<CallToolResult> {
  return async (client, given) => {
    const options = { ...given, cacheMode: "bypass" } as const;
    const { resources } = await client.listResources(undefined, options);
    // Many servers have no templates, and answer the question with an error.
    const templates = await client.listResourceTemplates(undefined, options).catch(() => undefined);

    const all = [
      ...(templates?.resourceTemplates ?? []).map((each) => ({ ...each, uri: each.uriTemplate })),
      ...resources,
    ];
    const lines = all.map(({ uri, name, mimeType, description }) =>
      [uri, name, mimeType, description?.replace(/\s+/g, " ")].filter(Boolean).join(" | "),
    );
    return { content: [{ type: "text", text: lines.join("\n") || "It lists no resources." }] };
  };
}

function readResource({ uri }: Arguments): Request<CallToolResult> {
  return async (client, options) => {
    const { contents } = await client.readResource({ uri: String(uri) }, { ...options, cacheMode: "bypass" });
    return { content: contents.map((resource) => ({ type: "resource", resource })) };
  };
}
