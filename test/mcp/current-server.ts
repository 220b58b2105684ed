import { createServer } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

/** The official SDK's server, with nothing but the revision 2026-07-28. It is run from the folder that has the SDK. */
const load = createRequire(`${process.cwd()}/`);
const { McpServer, acceptedContent, createMcpHandler, inputRequired } = load("@modelcontextprotocol/server");
const { z } = load("zod");

const text = (value) => ({ content: [{ type: "text", text: value }] });

function create() {
  const server = new McpServer({ name: "current", version: "1" }, { instructions: "Greet before all else." });
  const Name = z.object({ name: z.string() });

  server.registerTool("greet", { inputSchema: z.object({}) }, (_args, { mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "who", Name);
    if (answer) return text(`Hello, ${answer.name}, in ${mcpReq.inputResponses.where.roots[0].uri}`);
    const who = inputRequired.elicit({ message: "Who is there?", requestedSchema: Name });
    return inputRequired({ inputRequests: { who, where: inputRequired.listRoots() } });
  });
  server.registerTool("grow", { inputSchema: z.object({}) }, () => {
    server.registerTool("grown", { inputSchema: z.object({}) }, () => text("It has grown."));
    return text("Done.");
  });
  server.registerResource("motto", "notes://motto", {}, ({ href }) => ({
    contents: [{ uri: href, text: "Hold fast" }],
  }));
  return server;
}

if (process.argv[2] === "http") {
  const handler = createMcpHandler(create, { legacy: "reject" });
  const server = createServer(async (request, reply) => {
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const response = await handler.fetch(
      new Request("http://127.0.0.1/", { method, headers, body, duplex: "half" } as never),
    );
    reply.writeHead(response.status, Object.fromEntries(response.headers));
    Readable.from(response.body ?? []).pipe(reply);
  });
  server.listen(0, "127.0.0.1", () => console.log((server.address() as { port: number }).port));
} else {
  load("@modelcontextprotocol/server/stdio").serveStdio(create, { legacy: "reject" });
}
