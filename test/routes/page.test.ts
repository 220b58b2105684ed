import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { startGateway } from "../../src/testkit/gateway.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { button, finished, pickModel, send, storedConversation } from "../browser/steps.ts";

const openPage = shareBrowser();

test("the picker groups usable routes with their multipliers, and each pick is stored and called", async () => {
  const routes = ({ baseUrl }) => ({
    routes: {
      local: { baseUrl, models: [{ id: "m1" }, { id: "m2" }] },
      off: { baseUrl, models: [{ id: "m3" }], enabled: false },
      locked: { baseUrl, models: [{ id: "m4" }], accounts: [{ apiKeyEnv: "UNSET" }] },
    },
  });
  await using app = await startApp({ config: routes, script: () => say("Done") });
  await using gateway = await startGateway(app.model);
  await app.serve();
  await app.api.saveRoute({ params: { routeId: "buddy" }, body: gateway.route });
  await using page = await openPage(`${app.address.origin}/settings/providers?token=${app.address.token}`);

  await button(page, /^buddy/).click();
  await page.getByLabel("X-Domain").fill("lab");
  await page.getByLabel("Key", { exact: true }).fill("gateway-key");
  await button(page, "Add account").click();
  await page.getByText("Stored key").waitFor();
  await page.getByRole("link", { name: "New conversation" }).click();

  await page.getByRole("combobox", { name: "Model: m1" }).click();
  const offered = (route) => page.getByRole("group", { name: route }).getByRole("option");
  await offered("buddy").first().waitFor();
  expect((await offered("buddy").allInnerTexts()).map((text) => text.split("\n")[0])).toEqual([
    "Swift · x0.11",
    "Deep · x2.20",
    "Plain",
  ]);
  expect([await offered("local").count(), await page.getByRole("option").count()]).toEqual([2, 5]);
  await page.keyboard.press("Escape");

  const picks = [
    ["local", "m2"],
    ["local", "m1"],
    ["buddy", "swift"],
  ];
  for (const [index, [id, useModel]] of picks.entries()) {
    await pickModel(page, `${id}/${useModel}`);
    await page.getByRole("combobox", { name: new RegExp(`^Model: ${useModel}`, "i") }).waitFor();
    await send(page, "Hello");
    await finished(page, index + 1);
    expect(storedConversation(app).extra.model).toMatchObject({ id, useModel });
  }
  expect(app.model.requests.map(({ model }) => model)).toEqual(["m2", "m1", "swift"]);
  expect(app.model.requests[2]).toMatchObject({ key: "gateway-key", headers: { "x-domain": "lab" } });
});

test("a first run adds a server and a provider, edits and uses them, and with both gone says how to add one", async () => {
  await using app = await startApp({ config: null, script: [say("OK"), say("Connected")] });
  await using page = await openPage(await app.serve());
  const config = () => JSON.parse(app.read(join(app.home, "config.json")));
  const setUp = page.getByRole("link", { name: /Set up a provider/ });

  await setUp.click();
  await page.getByLabel("API key").fill("PLANTED-hosted");
  await button(page, "Save provider").click();
  await page.getByText(/^Anthropic is saved, with \d+ models/).waitFor();
  await button(page, "Add another").click();
  await page.getByRole("radio", { name: "Your own server" }).check();
  await page.getByLabel("Address").fill(app.model.baseUrl);
  await page.getByLabel("Name", { exact: true }).fill("mine");
  await page.getByLabel("API key").fill("PLANTED-first");
  await button(page, "Find models").click();
  await page.getByRole("checkbox", { name: "m1" }).uncheck();
  await button(page, "Save provider").click();
  await page.getByText("mine is saved, with 1 model.").waitFor();
  await button(page, "Test connection").click();
  await page.getByText(/^default: m2 answered in/).waitFor();

  const mine = page.getByRole("listitem", { name: "mine" });
  await button(mine, /^mine/).click();
  await mine.getByLabel("Key", { exact: true }).fill("PLANTED-second");
  await button(mine, "Add account").click();
  await button(mine, "Move account-2 up").click();
  await button(mine, "Details of m2").click();
  await mine.getByLabel("Context, in tokens").fill("64000");
  await mine.getByLabel("Input, $").fill("0.5");
  await mine.getByLabel("Output, $").fill("2");
  await mine.getByRole("checkbox", { name: "Sees images" }).check();
  await button(mine, "Save changes").click();
  await mine.getByText("Changes saved").waitFor();
  for (const purpose of [/^Default model/, /^Fallback models/]) {
    await page.getByRole("combobox", { name: purpose }).click();
    await page.getByRole("group", { name: "mine" }).getByRole("option").click();
    await page.getByRole("listbox").waitFor({ state: "hidden" });
    await button(page, "Reset").waitFor();
  }
  await button(page, "Remove mine/m2").waitFor();
  expect(config()).toMatchObject({ defaultModel: "mine/m2", fallbackModels: ["mine/m2"] });
  expect(config().routes.mine.models).toEqual([
    { id: "m2", contextWindow: 64_000, cost: { input: 0.5, output: 2 }, input: ["text", "image"] },
  ]);
  expect((await page.content()) + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain("PLANTED");

  await page.getByRole("link", { name: "Start a conversation" }).click();
  await send(page, "Hello");
  await finished(page);
  expect(app.model.requests).toMatchObject([{ key: "PLANTED-first" }, { key: "PLANTED-second", model: "m2" }]);

  await page.goto(`${app.address.origin}/settings/providers`);
  await page.getByRole("switch", { name: "Use Anthropic" }).click();
  await page.getByText("Disabled").waitFor();
  await button(mine, /^mine/).click();
  await button(mine, "Remove provider").click();
  await button(page, "Remove").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.goto(app.address.origin);
  await setUp.waitFor();
  expect(config()).toEqual({ routes: { anthropic: { enabled: false } }, fallbackModels: [] });
});

test("settings saved from an older page keep what was changed elsewhere, and a conflict is refused", async () => {
  const cost = { input: 1, output: 2, cacheRead: 0.1 };
  const routes = ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", cost }, { id: "m2" }] } } });
  await using app = await startApp({ config: routes });
  await app.serve();
  await using page = await openPage(`${app.address.origin}/settings/providers?token=${app.address.token}`);
  const config = () => JSON.parse(app.read(join(app.home, "config.json")));

  await button(page, /^local/).click();
  await page.getByRole("checkbox", { name: "m1" }).uncheck();
  await page.getByRole("checkbox", { name: "m1" }).check();
  await button(page, "Save changes").click();
  await page.getByText("Changes saved").waitFor();
  expect(config().routes.local.models).toContainEqual({ id: "m1", cost });

  await page.goto(`${app.address.origin}/usage`);
  await page.locator("[name='limits.maxSteps']").fill("7");
  await app.api.saveSpending({ body: { budgets: { day: { dollars: 5 } } } });
  await button(page, "Save").click();
  await expect.poll(() => page.locator("[name='budgets.day.dollars']").inputValue()).toBe("5");

  await page.locator("[name='budgets.day.dollars']").fill("50");
  await app.api.saveSpending({ body: { budgets: { day: { dollars: 1 } } } });
  await button(page, "Save").click();
  await page.getByText("was changed elsewhere").waitFor();
  expect(config()).toMatchObject({ budgets: { day: { dollars: 1 } }, limits: { maxSteps: 7 } });
});
