import { once } from "node:events";
import { createServer } from "node:http2";
import { expect, onTestFinished, test } from "vitest";
import { KEY, listen, openModels } from "./setup.ts";

test("Bedrock's own client sends the key, keeps loopback off the proxy, and has its failure classed", async () => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers);
    response.writeHead(400, { "content-type": "application/json", "x-amzn-errortype": "ValidationException" });
    response.end('{"message":"Input is too long for requested model."}');
  });
  server.on("session", (session) => session.unref());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  const proxy = await listen((_, response) => response.writeHead(403).end());
  const routes = { "amazon-bedrock": { baseUrl: `http://127.0.0.1:${server.address().port}` } };
  const variables = { AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_EC2_METADATA_DISABLED: "true", HTTP_PROXY: proxy.origin };
  const { failure } = await openModels({ routes }, variables).ask();

  expect(failure).toMatchObject({ code: "CONTEXT_WINDOW_EXCEEDED", status: 400 });
  expect(seen).toMatchObject([{ authorization: `Bearer ${KEY}`, "user-agent": expect.stringContaining("Belay") }]);
});
