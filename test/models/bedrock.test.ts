import { once } from "node:events";
import { createServer } from "node:http2";
import { expect, onTestFinished, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { KEY, listen, openModels } from "./setup.ts";

const VARIABLES = { AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_EC2_METADATA_DISABLED: "true" };

async function refusingBedrock() {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers);
    response.writeHead(400, { "content-type": "application/json", "x-amzn-errortype": "ValidationException" });
    response.end('{"message":"Input is too long for requested model."}');
  });
  server.on("session", (session) => session.unref());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  return { seen, routes: { "amazon-bedrock": { baseUrl: `http://127.0.0.1:${server.address().port}` } } };
}

test("Bedrock's own client sends the key, keeps loopback off the proxy, and has its failure classed", async () => {
  const { seen, routes } = await refusingBedrock();
  const proxy = await listen((_, response) => response.writeHead(403).end());
  const variables = { ...VARIABLES, HTTP_PROXY: proxy.origin };
  const { failure } = await openModels({ routes }, variables).ask();

  expect(failure).toMatchObject({ code: "CONTEXT_WINDOW_EXCEEDED", status: 400 });
  expect(seen).toMatchObject([{ authorization: `Bearer ${KEY}`, "user-agent": expect.stringContaining("Belay") }]);
});

test("the built product has Bedrock's client", async () => {
  const { seen, routes } = await refusingBedrock();
  await using app = await startApp({ config: { routes }, env: VARIABLES });

  expect((await app.run(["Hi"])).stderr).toContain("Input is too long");
  expect(seen[0]).toMatchObject({ authorization: `Bearer ${KEY}` });
});
