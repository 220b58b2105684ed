import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { changeServer, mask } from "../../src/host/addons/mcp/editing.ts";
import { openSection } from "../../src/host/base/config/settings.ts";
import { endpoints } from "../../src/protocol/api.ts";
import { openLocal } from "../models/setup.ts";
import { makeHome } from "./home.ts";

const rule = (match, decision = "deny") => ({ tool: "bash", match, decision });
const [a, b, c] = ["a", "b", "c"].map((match) => rule(match));
const cost = { input: 1, output: 2 };

test.each([
  ["adding keeps another's rule", [a], [a, b], [a, c], [a, c, b]],
  ["adding keeps another's removal", [a], [a, b], [], [b]],
  ["removing keeps another's rule", [a, b], [b], [a, b, c], [b, c]],
  ["leaving the list alone keeps another's rule", [a], [a], [a, c], [a, c]],
  ["the same edit twice is no conflict", [a], [b], [b], [b]],
  ["two edits of one rule conflict", [a], [b], [c], undefined],
  ["removing a rule that was edited conflicts", [a, b], [b], [c, b], undefined],
])("from an older copy, %s", (_, base, wanted, current, expected) => {
  const { settings } = makeHome({ rules: current });
  const save = () => openSection(settings, ["rules"]).save({ rules: wanted, base: { rules: base } });

  if (expected) save();
  else expect(save).toThrow("A setting was changed elsewhere");
  expect(settings.current().rules).toEqual(expected ?? current);
});

test("a save keeps the budgets that it does not edit or name, and the comments beside what it does", () => {
  const { settings, home } = makeHome(`{ "budgets": {
    // Agreed with the team
    "day": { "dollars": 5 } }, "rules": [/* never */ ${JSON.stringify(a)}] }`);
  const spending = openSection(settings, ["budgets", "limits"]);
  const save = (body) => spending.save(endpoints.saveSpending.body.parse(body));

  save({ base: { budgets: {} }, budgets: { conversation: { tokens: 9 } } });
  expect(save({ limits: { maxSteps: 7 } })).toMatchObject({
    budgets: { conversation: { tokens: 9 }, day: { dollars: 5 } },
    limits: { maxSteps: 7 },
  });
  expect(() => save({ base: { budgets: {} }, budgets: { day: { dollars: 50 } } })).toThrow("was changed elsewhere");

  openSection(settings, ["rules"]).save({ rules: [a, b] });
  expect(readFileSync(home.configFile, "utf8")).toMatch(/Agreed with the team.*never/s);
  expect(save({ budgets: {} }).budgets).toEqual({ conversation: {}, day: {} });
});

test("editing an MCP server keeps its secret, and the switch that was turned meanwhile", () => {
  const shown = { command: "old", env: { TOKEN: "secret" } };
  const { settings } = makeHome({ mcpServers: { one: { ...shown, disabled: true } } });

  changeServer(settings, "one", { json: JSON.stringify({ ...mask(shown), command: "new" }), base: mask(shown) });
  expect(settings.current().mcpServers.one).toEqual({ ...shown, command: "new", disabled: true });
});

test("a model that is unticked and ticked again has its price", async () => {
  const { models, settings } = await openLocal([]);
  await models.setup.saveRoute("local", { models: [{ id: "m1", cost }, "m2"] });
  await models.setup.saveRoute("local", { models: ["m2"] });
  await models.setup.saveRoute("local", { models: ["m2", "m1"] });

  expect(settings.current().routes.local.models).toEqual([{ id: "m2" }, { id: "m1", cost }]);
  expect(settings.current().routes.local.modelDetails).toBeUndefined();
});

test("pricing or picking one model of a catalogue keeps the default and the fallback", async () => {
  const { setup } = (await openLocal([])).models;
  const all = (await setup.saveRoute("anthropic", { apiKey: "hosted-key" })).models;
  const defaults = await setup.saveDefaults({ defaultModel: all[0].ref, fallbackModels: [all[1].ref] });

  const priced = await setup.saveRoute("anthropic", { models: [], modelDetails: [{ id: all[2].id, cost }] });
  expect(priced.models).toEqual(
    all.with(2, { ...all[2], cost: expect.objectContaining(cost), costRisesAbove: undefined }),
  );

  const picked = await setup.saveRoute("anthropic", { models: [all[2].id] });
  expect(picked.chosenModels).toEqual([{ id: all[2].id, cost }, { id: all[0].id }, { id: all[1].id }]);
  expect(setup.getDefaults()).toEqual(defaults);
});

test("a new key replaces the one that is tried first, and never one that the person was not shown", async () => {
  const { models, home } = await openLocal([]);
  const { setup } = models;
  await setup.saveRoute("anthropic", { apiKey: "first-key" });
  await setup.addAccount("anthropic", { name: "work", apiKey: "second-key" });
  await setup.orderAccounts("anthropic", ["work"]);
  await setup.saveRoute("anthropic", { apiKey: "new-key" });

  for (const stale of [
    () => setup.saveRoute("anthropic", { apiKey: "lost-key", base: { storedAccount: "default" } }),
    () => setup.saveRoute("anthropic", { apiKey: "lost-key", base: { configured: false } }),
    () => setup.addAccount("anthropic", { name: "work", apiKey: "lost-key", replace: false }),
  ]) {
    await expect(stale()).rejects.toThrow("was changed elsewhere");
  }
  expect(JSON.parse(readFileSync(home.credentialsFile, "utf8")).routes.anthropic.accounts).toEqual([
    { name: "default", key: "first-key" },
    { name: "work", key: "new-key" },
  ]);
});

test("an older copy of a route or of the fallbacks keeps what was added since", async () => {
  const { setup } = (await openLocal([])).models;
  const base = { models: (await setup.saveRoute("local", { models: [{ id: "m1" }] })).chosenModels };
  const noDefaults = setup.getDefaults();
  await setup.saveRoute("local", { models: [{ id: "m1", cost }] });
  await setup.saveDefaults({ fallbackModels: ["local/m1"] });

  const saved = await setup.saveRoute("local", { models: [{ id: "m1" }, { id: "m2" }], base });
  expect(saved.chosenModels).toEqual([{ id: "m1", cost }, { id: "m2" }]);
  await setup.saveDefaults({ fallbackModels: ["local/m2"], base: noDefaults });
  expect(setup.getDefaults().fallbackModels).toEqual(["local/m1", "local/m2"]);
});
