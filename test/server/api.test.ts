import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { endpoints, MAX_BODY_BYTES } from "../../src/protocol/api.ts";
import { type App, startApp } from "../../src/testkit/app.ts";

let app: App;

beforeAll(async () => {
  app = await startApp();
  await app.serve();
});
afterAll(() => app.close());

function call(path, init = {}) {
  return fetch(app.address.origin + path, { headers: { authorization: `Bearer ${app.address.token}` }, ...init });
}

test.each([
  ["{", 400, "not JSON"],
  ['{"mode":"fast"}', 400, "Mode: expected one of"],
  ['{"nmae":"x"}', 400, "nmae"],
  ['{"message":{"text":"  "}}', 400, "Text: must not be empty"],
  ['{"model":"local/absent"}', 400, "absent"],
])("the body %s is refused with its cause", async (body, status, cause) => {
  const response = await call("/api/conversations", { method: "POST", body });

  expect(response.status).toBe(status);
  expect((await response.json()).error.message).toContain(cause);
  expect(await app.api.listConversations()).toEqual([]);
});

test("a body past the limit is refused with a reply that the sender gets", async () => {
  const response = await call("/api/conversations", { method: "POST", body: " ".repeat(MAX_BODY_BYTES + 1) });

  expect(response.status).toBe(413);
  expect((await response.json()).error.code).toBe("TOO_LARGE");
});

test.each([`/api/conversations/${randomUUID()}`, "/api/sql"])("what does not exist is a 404 in JSON", async (path) => {
  const response = await call(path);

  expect(response.status).toBe(404);
  expect((await response.json()).error.code).toBe("NOT_FOUND");
});

test("the OpenAPI document describes every endpoint", async () => {
  const { paths } = await (await call("/api/openapi.json")).json();

  const operations = Object.values(paths).flatMap((methods) => Object.values(methods));
  expect(operations.map(({ operationId }) => operationId).sort()).toEqual(Object.keys(endpoints).sort());
  expect(paths["/api/conversations/{conversationId}"].get.parameters).toMatchObject([
    { name: "conversationId", in: "path", required: true },
    { name: "before", in: "query", required: false },
    { name: "limit", in: "query", required: false, schema: { maximum: 1000 } },
  ]);
  const raw = { "application/octet-stream": {} };
  expect(paths["/api/conversations/{conversationId}/uploads"].post.requestBody.content).toEqual(raw);
  expect(paths["/api/conversations/{conversationId}/files/bytes"].get.responses[200].content).toEqual(raw);
});

test("the client's routes give the page, under a policy that allows nothing remote", async () => {
  const home = await call("/");
  const deep = await call(`/conversation/builtin/${randomUUID()}`);

  expect(await deep.text()).toBe(await home.text());
  expect(deep.headers.get("content-type")).toContain("text/html");
  expect(deep.headers.get("cache-control")).toBe("no-cache");
  expect(deep.headers.get("referrer-policy")).toBe("no-referrer");
  const policy = deep.headers.get("content-security-policy");
  expect(policy).toMatch(/default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/https?:|\*/);
});

test("hashed assets are compressed and cached, and nothing else on disk is served", async () => {
  const [script] = (await (await call("/")).text()).match(/\/assets\/[^"]+\.js/);
  const asset = await call(script);

  expect((await asset.text()).length).toBeGreaterThan(0);
  expect(asset.headers.get("content-encoding")).toBe("gzip");
  expect(asset.headers.get("cache-control")).toContain("immutable");
  for (const path of ["/assets/absent.js", "/assets/..%2f..%2fmanifest.json", "/manifest.json"]) {
    const response = await call(path);
    expect([response.status, response.headers.get("cache-control")], path).toEqual([404, "no-cache"]);
  }
});
