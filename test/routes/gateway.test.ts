import { expect, onTestFinished, test, vi } from "vitest";
import { startGateway } from "../../src/testkit/gateway.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { KEY, openModels, openServer } from "../models/setup.ts";

async function openGateway(script = [], account = {}) {
  const server = await openServer(script);
  const gateway = await startGateway(server);
  onTestFinished(() => gateway[Symbol.asyncDispose]());
  const buddy = { ...gateway.route, accounts: [{ apiKeyEnv: "KEY_A", ...account }] };
  const local = { baseUrl: server.baseUrl, models: [{ id: "m1" }] };
  return { server, gateway, ...openModels({ routes: { buddy, local } }, { KEY_A: KEY }) };
}

test("the catalogue's chat models come with their multipliers, and one answers a client that says it is Belay", async () => {
  const { models, ask, server, gateway } = await openGateway([say("Hi")], { headers: { "X-Domain": "lab" } });

  expect((await models.setup.listRoutes(true))[0].models).toMatchObject([
    { ref: "buddy/swift", name: "Swift", credits: "x0.11", contextWindow: 200_000, images: false, cost: undefined },
    { ref: "buddy/deep", credits: "x2.20", images: true, thinking: true },
    { ref: "buddy/plain", credits: undefined },
  ]);
  expect((await ask({ ref: "buddy/deep", reasoning: "medium" })).failure).toBeUndefined();

  const headers = { authorization: `Bearer ${KEY}`, "user-agent": "Belay/1.2.3", "x-domain": "lab" };
  expect(gateway.catalogueRequests).toMatchObject([headers]);
  expect(server.requests).toMatchObject([{ model: "deep", headers, body: { reasoning_effort: "high" } }]);
  await expect(models.resolve("buddy/painter")).rejects.toThrow('has no model "painter"');
});

test("an account's own endpoint serves both the catalogue and the chat", async () => {
  const server = await openServer([say("Hi")]);
  await using elsewhere = await startGateway(server);
  const { ask, gateway } = await openGateway([], { endpoint: `${elsewhere.route.baseUrl}/v2/` });

  await ask();
  expect(server.requests).toMatchObject([{ model: "swift" }]);
  expect(gateway.catalogueRequests).toEqual([]);
});

test("the catalogue is kept for five minutes, and outlives a renewal that fails", async () => {
  const { models, gateway } = await openGateway();
  await Promise.all([models.setup.listRoutes(true), models.resolve()]);
  const fetchedAt = Date.now();
  const clock = vi.spyOn(Date, "now").mockReturnValue(fetchedAt + 280_000);
  await models.setup.listRoutes(true);
  await models.setup.discoverModels({ routeId: "local" });
  expect(gateway.catalogueRequests).toHaveLength(1);

  gateway.catalogue = () => ({ code: 500, msg: "Down" });
  clock.mockReturnValue(fetchedAt + 301_000);
  await models.setup.listRoutes(true);
  await waitFor(
    () => "the renewal",
    () => gateway.catalogueRequests.length === 2,
  );
  await models.setup.discoverModels({ routeId: "local" });
  expect((await models.setup.listRoutes(true))[0]).toMatchObject({ problem: undefined, models: { length: 3 } });
});

test.each([
  [{ code: 11128, msg: `Not approved: ${KEY}`, requestId: "r-7" }, /refused this client.*Not approved: \[key\].*r-7/],
  [{ code: 1, msg: "系统繁忙", data: { models: [] } }, /系统繁忙/],
  ["<html>Sign in</html>", /is not a list of models/],
])("the catalogue %j is a failure, though a named model still answers", async (reply, words) => {
  const { models, ask, gateway } = await openGateway([say("Hi")]);
  gateway.catalogue = () => reply;

  expect(await models.setup.listRoutes(true)).toMatchObject([
    { problem: expect.stringMatching(words), loading: false },
    { problem: undefined },
  ]);
  expect((await ask({ ref: "buddy/swift" })).failure).toBeUndefined();
  expect(gateway.catalogueRequests).toHaveLength(1);
});

test("a catalogue that has not come yet holds up neither the list nor another route", async () => {
  const { models, ask, gateway } = await openGateway([say("Hi")]);
  const late = Promise.withResolvers();
  const whole = gateway.catalogue();
  gateway.catalogue = () => late.promise;

  expect(await models.setup.listRoutes()).toMatchObject([{ loading: true }, { problem: undefined }]);
  expect(await models.setup.findDefault()).toBe("local/m1");
  expect((await ask({ ref: "local/m1" })).failure).toBeUndefined();

  late.resolve(whole);
  expect((await models.resolve()).choice).toMatchObject({ id: "buddy", useModel: "swift" });
});
