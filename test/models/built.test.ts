import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail, say } from "../../src/testkit/model-server/script.ts";
import { KEY } from "./setup.ts";

test("a provider added through the built server answers, and its key stays out of what is shown", async () => {
  const script = [fail(401, { error: { message: `Unknown key ${KEY}` } }), say("Hello")];
  await using app = await startApp({ script, config: null });
  await app.serve();

  expect(await app.api.listProviders()).toContainEqual(expect.objectContaining({ id: "anthropic", name: "Anthropic" }));
  await app.api.saveRoute({ params: { routeId: "anthropic" }, body: { baseUrl: app.model.origin, apiKey: KEY } });
  expect(await app.api.discoverModels({ body: { baseUrl: app.model.origin } })).toEqual([{ id: "m1" }, { id: "m2" }]);

  const refused = JSON.stringify([await app.waitForEnd(await app.start("Hi")), await app.api.getStatus()]);
  expect(refused).toContain("Unknown key [key]");
  expect(refused).not.toContain(KEY);

  expect(await app.run(["Hi"])).toMatchObject({ code: 0, stdout: "Hello\n" });
  expect(app.model.requests[1]).toMatchObject({ key: KEY, format: "anthropic" });
});

test("a provider that speaks only HTTP/2 answers", async () => {
  await using app = await startApp();
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(app.workspace, name));
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", cert], { stdio: "pipe" });

  const chunk = { choices: [{ index: 0, delta: { content: "Hello" }, finish_reason: "stop" }] };
  const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, (_, reply) => {
    reply.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\n`);
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, "localhost"), "listening");

  const local = { baseUrl: `https://localhost:${server.address().port}`, models: [{ id: "m1" }] };
  writeFileSync(join(app.home, "config.json"), JSON.stringify({ routes: { local } }));
  expect(await app.run(["Hi"], { env: { NODE_EXTRA_CA_CERTS: cert } })).toMatchObject({ code: 0, stdout: "Hello\n" });
});
