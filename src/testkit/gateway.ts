import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, request } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import { sendBody } from "./model-server/answer.ts";
import type { ModelServer } from "./model-server/server.ts";

const SIZES = { maxAllowedSize: 200_000, maxOutputTokens: 32_000 };

const MODELS = [
  { id: "swift", name: "Swift", credits: "x0.11", ...SIZES, supportsToolCall: true },
  {
    id: "deep",
    name: "Deep",
    credits: "x2.20",
    ...SIZES,
    supportsToolCall: true,
    supportsImages: true,
    supportsReasoning: true,
    reasoning: { supportedEfforts: ["low", "high"] },
  },
  { id: "plain", name: "Plain", ...SIZES },
  { id: "painter", name: "Painter", credits: "x5.00" },
];

export interface Gateway extends AsyncDisposable {
  /** A route for config.json. It needs no key. */
  route: { preset: "codebuddy"; baseUrl: string };
  /** What `/v3/config` answers with. By default: the chat models swift, deep and plain, and one that cannot chat. */
  catalogue: () => unknown;
  catalogueRequests: IncomingHttpHeaders[];
}

/** A CodeBuddy-style gateway on loopback. The scripted model answers, and logs, its chat requests. */
export async function startGateway(model: ModelServer): Promise<Gateway> {
  const server = createServer(async (incoming, response) => {
    const { url, method, headers } = incoming;

    if (url === "/v3/config") {
      gateway.catalogueRequests.push(headers);
      sendBody(response, 200, await gateway.catalogue());
    } else if (url === "/v2/chat/completions") {
      const onward = request(`${model.baseUrl}/chat/completions`, { method, headers, agent: false }, (answer) => {
        response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
        pipeline(answer, response, () => {});
      });
      onward.on("error", () => response.destroy());
      response.on("close", () => onward.destroy());
      incoming.pipe(onward);
    } else {
      sendBody(response, 404, { code: 404, msg: `Nothing is served at ${url}.` });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const gateway: Gateway = {
    route: { preset: "codebuddy", baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}` },
    catalogue: () => ({ code: 0, msg: "OK", requestId: "catalogue-1", data: { models: MODELS } }),
    catalogueRequests: [],
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await server[Symbol.asyncDispose]();
    },
  };
  return gateway;
}
