import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** An MCP server that is its own authorization server. Its one tool quotes the token that it was called with. */
export async function startOAuthServer() {
  const issued = { access: undefined, refresh: undefined, challenge: undefined, calls: 0 };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, origin);
    const body = await text(request);
    const reply = (status, value = undefined, headers = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));

    if (pathname === "/resource") return reply(200, { resource: `${origin}/mcp`, authorization_servers: [origin] });
    if (pathname === "/.well-known/oauth-authorization-server") {
      return reply(200, {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      });
    }
    if (pathname === "/register") return reply(201, { ...JSON.parse(body), client_id: "client" });
    if (pathname === "/authorize") {
      issued.challenge = query.get("code_challenge");
      return reply(302, {}, { location: `${query.get("redirect_uri")}?code=code&state=${query.get("state")}` });
    }
    if (pathname === "/token") {
      const { code_verifier, refresh_token } = Object.fromEntries(new URLSearchParams(body));
      const valid = code_verifier
        ? hash("sha256", code_verifier, "base64url") === issued.challenge
        : refresh_token === issued.refresh;
      if (!valid) return reply(400, { error: "invalid_grant" });
      Object.assign(issued, { access: randomUUID(), refresh: randomUUID() });
      return reply(200, { access_token: issued.access, refresh_token: issued.refresh, token_type: "Bearer" });
    }

    if (request.headers.authorization !== `Bearer ${issued.access}`) {
      return reply(401, {}, { "www-authenticate": `Bearer resource_metadata="${origin}/resource"` });
    }
    if (request.method !== "POST") return reply(405);
    const { id, method, params } = JSON.parse(body);
    if (method === "tools/call") issued.calls++;
    const serverInfo = { name: "test", version: "1" };
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
      "tools/list": { tools: [{ name: "whoami", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: `You are ${issued.access}` }] },
    }[method];
    return id === undefined ? reply(202) : reply(200, { jsonrpc: "2.0", id, result: result ?? {} });
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  return { url: `${origin}/mcp`, issued, [Symbol.dispose]: () => void server.close().closeAllConnections() };
}
