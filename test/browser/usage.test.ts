import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, fail, reply, say, usage } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl, see } from "./steps.ts";

const openPage = shareBrowser();

const cells = (place, name) =>
  place
    .getByRole("row", { name: new RegExp(name) })
    .getByRole("cell")
    .allTextContents();

test("a spent budget asks, the usage shows by turn, request and day, and the form changes the budget", async () => {
  await using app = await startApp({
    script: [reply(bash("printf x >> ran.txt"), usage(2000, 100)), fail(503), reply(say("Done"), usage(2400, 100))],
    config: ({ baseUrl }) => {
      const models = [{ id: "m1", contextWindow: 10_000, cost: { input: 100, output: 500 } }];
      return {
        routes: { local: { baseUrl, models, retry: { firstDelayMs: 1 } } },
        budgets: { conversation: { dollars: 0.2 } },
      };
    },
  });
  const id = await app.start("Work", { mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id));

  await see(page, "This conversation has used $0.25 of a budget of $0.20.");
  expect(app.model.requests).toHaveLength(1);
  await button(page, "Allow as much again").click();
  await see(page, "2,500 tokens · $0.29");
  expect(app.read("ran.txt")).toBe("x");

  await button(page, "25% Context: 2,500 of 10,000 tokens, final. Show usage").click();
  await button(page, /^Turn 1/).click();
  expect(await cells(page, "local/m1")).toEqual(["4,400", "200", "0", "0", "$0.54"]);
  expect(await cells(page, "Retry before output")).toEqual(["1", expect.stringMatching(/ s$/), "2,500", "$0.29"]);
  await page.getByRole("region", { name: "Turns and their requests" }).getByText("Provider error").waitFor();

  await page.getByText("$0.29 of $0.20 since you allowed as much again").waitFor();

  await page.getByRole("link", { name: "All usage and budgets" }).click();
  await page.getByRole("img", { name: /^Tokens by day and model/ }).waitFor();
  await page.getByRole("radio", { name: "Cost" }).check();
  const chart = page.getByRole("img", { name: /^Cost by day and model/ });
  await chart.getByText("$0.60").waitFor();
  const bar = await chart.getByTitle("local/m1: 4,600 tokens").locator("div").getAttribute("style");
  expect(Number(bar.match(/height: ([\d.]+)%/)[1])).toBeCloseTo(90);
  await button(page, "Show as a table").click();
  expect(await cells(page.getByRole("region", { name: "By day" }), "local/m1")).toEqual(["3", "4,600", "$0.54"]);

  await page.getByLabel("Dollars per conversation").fill("");
  await page.getByLabel("Tokens per day").fill("50000");
  await button(page, "Save").click();
  await page.getByText("Saved").waitFor();
  expect(JSON.parse(app.read(`${app.home}/config.json`)).budgets).toEqual({
    conversation: {},
    day: { tokens: 50_000 },
  });
});

test("after the model is priced in Settings, a run that paused for want of a price simply continues", async () => {
  await using app = await startApp({
    script: [reply(say("Done"), usage(2000, 100))],
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, models: [{ id: "claude-x" }] } },
      defaultModel: "local/claude-x",
      budgets: { day: { dollars: 1 } },
    }),
  });
  const id = await app.start("Work");
  await using page = await openPage(conversationUrl(app, id));
  await button(page, "Go on without counting it").waitFor();

  await page.goto(`${app.address.origin}/settings/providers`);
  await button(page, /^local/).click();
  await button(page, /claude-x/)
    .last()
    .click();
  await page.getByLabel("Input, $").fill("30");
  await page.getByLabel("Output, $").fill("150");
  expect(await page.getByLabel("Cache read, $").getAttribute("placeholder")).toBe("3");
  await button(page, "Save changes").click();
  await page.getByText("Changes saved").waitFor();

  await page.goto(conversationUrl(app, id));
  await button(page, "Continue").click();
  await see(page, "2,100 tokens · $0.075");
  await button(page, /Context:/).click();
  await page.getByText("$0.075 of $1.00").waitFor();
});
