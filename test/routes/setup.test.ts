import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { describeTools } from "../../src/host/tools/registry.ts";
import { fail, say } from "../../src/testkit/model-server/script.ts";
import { KEY, listen, openLocal, openModels, openServer } from "../models/setup.ts";

const labels = ({ accounts }) => accounts.map(({ label }) => label);

test("a price is known when it is given, even as zero, or when the server is on this machine", async () => {
  const listed = [
    { id: "unknown" },
    { id: "free", cost: { input: 0, output: 0 } },
    { id: "paid", cost: { input: 2, output: 8, cacheRead: 1 } },
  ];
  const { models } = openModels({ routes: { far: { baseUrl: "https://model.test", models: listed }, ollama: {} } });

  const found = await Promise.all(
    ["far/unknown", "far/free", "far/paid", "ollama/any"].map((ref) => models.resolve(ref, { checkOnly: true })),
  );
  expect(found.map(({ priced }) => priced)).toEqual([false, true, true, true]);
  expect(found[2].definition.cost).toEqual({ input: 2, output: 8, cacheRead: 1, cacheWrite: 2.5 });
});

test("stored keys and variables are tried in the order given, and a spent one shows its hold", async () => {
  const { models, ask, server } = await openLocal([fail(402, { error: { message: "Spent" } }), say("Hi")]);
  await models.setup.addAccount("local", { apiKey: "first-key" });
  expect(labels(await models.setup.addAccount("local", { apiKey: "second-key" }))).toEqual([
    "default",
    "account-2",
    "KEY_A",
  ]);
  await models.setup.orderAccounts("local", ["KEY_A", "account-2"]);
  await models.setup.addAccount("local", { name: "account-2", apiKey: "mended-key" });

  await ask({ once: false });
  expect(server.requests.map(({ key }) => key)).toEqual([KEY, "mended-key"]);
  expect((await models.setup.getRoute("local")).accounts.map(({ hold }) => hold?.reason)).toEqual([
    "QUOTA",
    undefined,
    undefined,
  ]);

  await models.setup.removeAccount("local", "KEY_A");
  expect(labels(await models.setup.removeAccount("local", "default"))).toEqual(["account-2"]);
});

test("an order that was typed by hand holds in spite of letter case and spaces", async () => {
  const { models, home } = await openLocal([]);
  const accounts = ["work", "home"].map((name) => ({ name, key: `key-of-${name}` }));
  writeFileSync(home.credentialsFile, JSON.stringify({ routes: { local: { accounts, order: [" Home", "key_a"] } } }));

  expect(labels(await models.setup.getRoute("local"))).toEqual(["home", "KEY_A", "work"]);
});

test("a connection test tells the good account from the bad, with one request each", async () => {
  const answer = ({ key }) => (key === "good-key" ? say("OK") : fail(500, { error: { message: `No ${key}` } }));
  const server = await openServer(answer);
  const { models } = openModels();
  await models.setup.saveRoute("lab", { baseUrl: server.baseUrl, apiKey: "good-key" });
  await models.setup.addAccount("lab", { name: "old", apiKey: "bad-key" });

  expect(await models.setup.testRoute("lab", "m2", describeTools)).toMatchObject([
    { account: "default", model: "m2", failure: undefined },
    { account: "old", failure: { code: "SERVER", message: expect.stringContaining("No [key]") } },
  ]);
  expect(server.requests).toHaveLength(2);
});

test("no saved key follows a route to another address", async () => {
  const seen = [];
  const { origin } = await listen((request, response) => {
    seen.push(request.headers.authorization);
    response.end('{"data":[]}');
  });
  const { models } = await openLocal([]);
  await expect(models.setup.saveRoute("local", { baseUrl: origin })).rejects.toThrow("another address");
  await models.setup.addAccount("local", { apiKey: "first-key" });
  await models.setup.addAccount("local", { apiKey: "second-key" });

  await models.setup.discoverModels({ routeId: "local", baseUrl: origin });
  await expect(models.setup.saveRoute("local", { baseUrl: origin, apiKey: "new-key" })).rejects.toThrow(
    "another address",
  );
  expect(seen).toEqual([undefined]);
});

test("a route that is turned off stops being the default, and one that is removed leaves nothing behind", async () => {
  const { models, settings, home } = await openLocal([]);
  await models.setup.addAccount("deepseek", { apiKey: "hosted-key" });
  const ref = (await models.setup.getRoute("deepseek")).models[0].ref;
  await models.setup.saveDefaults({ defaultModel: ref, fallbackModels: [ref, "local/m1"] });

  await models.setup.saveRoute("deepseek", { enabled: false });
  expect(await models.setup.findDefault()).toBe("local/m1");
  await models.setup.removeRoute("deepseek");

  expect(models.setup.getDefaults()).toEqual({ defaultModel: null, fallbackModels: ["local/m1"] });
  expect(Object.keys(settings.current().routes)).toEqual(["local"]);
  expect(readFileSync(home.credentialsFile, "utf8")).not.toContain("hosted-key");
});

test.each([
  ["addAccount", ["locl", { apiKey: "k" }], 'Did you mean "local"?'],
  ["addAccount", ["local", { apiKey: " \n" }], "The key is empty"],
  ["addAccount", ["local", { apiKey: "short-key", name: "short-key" }], "is not its key"],
  ["addAccount", ["local", { apiKey: "k", name: "KEY_A" }], "variables has that name"],
  ["addAccount", ["local", { apiKey: "k", headers: { "User-Agent": "Other" } }], "other than User-Agent"],
  ["removeAccount", ["local", "nobody"], "It has: KEY_A."],
  ["orderAccounts", ["local", ["nobody"]], "no account of that name"],
  ["removeRoute", ["anthropic"], "is not in config.json"],
  ["saveRoute", ["locl", { enabled: false }], "There is no provider"],
  ["saveDefaults", [{ defaultModel: "local/m9" }], 'has no model "m9"'],
  ["saveDefaults", [{ fallbackModels: ["m1"] }], "PROVIDER/MODEL"],
])("%s %j is refused, and changes nothing", async (method, args, words) => {
  const { models } = await openLocal([]);
  const before = [await models.setup.listRoutes(), models.setup.getDefaults()];

  await expect(models.setup[method](...args)).rejects.toThrow(words);
  expect([await models.setup.listRoutes(), models.setup.getDefaults()]).toEqual(before);
});
