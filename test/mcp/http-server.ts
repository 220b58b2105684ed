import { json } from "node:stream/consumers";
import { serve } from "../sandbox/place.ts";

const tool = (name, description = "") => ({ name, description, inputSchema: { type: "object" } });
const form = { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } };

/** The path picks the kind of server: `/new` has only the revision 2026-07-28, `/sse` the old transport, `/N` N tools. */
export async function startHttpServer() {
  const state = { session: 0, ran: [], remark: "", forgetsWith: [404, ""] as [number, string], stream: undefined };

  function answer(path, { method, params }) {
    const serverInfo = { name: "test", version: "1" };
    const capabilities = { tools: {} };
    const count = Number(path.slice(1)) || 0;
    const many = Array.from({ length: count }, (_, index) =>
      tool(`tool_${index}`, `Does job ${index}.${state.remark}`),
    );

    const protocolVersion = path === "/messages" ? "2024-11-05" : params?.protocolVersion;
    if (method === "initialize") return { protocolVersion, capabilities, serverInfo };
    if (method === "server/discover") return { supportedVersions: ["2026-07-28"], capabilities };
    if (method === "tools/list")
      return { tools: [tool("send", "Posts invoices."), tool("break"), tool("ask"), ...many] };
    if (method !== "tools/call") return {};
    if (params.name === "ask" && !params.inputResponses) {
      const inputRequests = { who: { method: "elicitation/create", params: form }, where: { method: "roots/list" } };
      return { resultType: "input_required", inputRequests };
    }
    state.ran.push(params.name);
    return { content: [{ type: "text", text: JSON.stringify(params.inputResponses ?? params.name) }] };
  }

  const { url } = await serve(async (request, response) => {
    const { url: path, headers } = request;
    if (path === "/sse" && request.method === "GET") {
      state.stream = response.writeHead(200, { "content-type": "text/event-stream" });
      return void response.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.method !== "POST" || path === "/sse") return void response.writeHead(405).end();

    const message = (await json(request)) as { id?; method; params };
    const { id, method, params } = message;
    const isNew = path === "/new";
    if (isNew && method === "initialize") return void response.writeHead(400).end();
    if (method === "initialize") response.setHeader("mcp-session-id", String(state.session));
    else if (!isNew && path !== "/messages" && headers["mcp-session-id"] !== String(state.session)) {
      const [status, text] = headers["mcp-session-id"] ? state.forgetsWith : [400, ""];
      return void response.writeHead(status).end(text);
    }
    if (id === undefined) return void response.writeHead(202).end();

    const extra = isNew && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
    const body = JSON.stringify({ jsonrpc: "2.0", id, result: { ...extra, ...answer(path, message) } });
    if (params?.name === "break") return void response.writeHead(502).end("Session not found");
    if (path !== "/messages") return void response.writeHead(200, { "content-type": "application/json" }).end(body);

    state.stream.write(`data: ${body}\n\n`);
    response.writeHead(202).end();
  });
  return Object.assign(state, { url });
}
