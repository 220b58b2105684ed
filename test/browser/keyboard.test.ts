import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, hang, say } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, finished, panel } from "./steps.ts";

const openPage = shareBrowser();

async function choose(page: Page, label: string) {
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox", { name: /^Search messages/ }).fill(label);
  await page.getByRole("option", { name: label }).click();
  await page.getByRole("combobox", { name: /^Search messages/ }).waitFor({ state: "detached" });
}

test("the focus outlasts a control that goes or is disabled, and the palette reaches tabs, forks and schedules", async () => {
  await using app = await startApp({ script: [hang(), say("Done"), bash("rm -r old")] });
  const id = await app.start("Go");
  await using page = await openPage(conversationUrl(app, id));
  const focus = page.locator(":focus");

  await expect.poll(() => app.model.requests.length).toBe(1);
  for (const name of ["Stop", "Continue"]) {
    await button(page, name).press("Enter");
    await composer(page).and(focus).waitFor();
  }
  await finished(page);

  await choose(page, "Side panel: Audit");
  await panel(page).getByRole("tab", { name: "Audit", selected: true }).press("Shift+Escape");
  await composer(page).and(focus).waitFor();
  expect(await panel(page).isVisible()).toBe(true);

  await choose(page, "/fork");
  await page.waitForURL((url) => !url.pathname.includes(id));

  await choose(page, "New schedule");
  await page.getByRole("textbox", { name: "Task" }).fill("Tidy up");
  await page.getByLabel("When", { exact: true }).fill("every 2 hours");
  await button(page, "Save").press("Enter");
  await page.locator("main:focus-within").waitFor();
  expect(await page.getByRole("link", { name: "Schedules" }).getAttribute("aria-current")).toBe("page");

  await button(page, "Run now").press("Enter");
  await page.getByRole("region", { name: "History" }).getByText("Waiting for you").waitFor();
  await button(page, "Run now").and(focus).waitFor();

  await choose(page, "Settings: Memory");
  await page.getByRole("heading", { name: "Memory" }).waitFor();
  await page.locator("main:focus-within").waitFor();
});

test("a message field that loads late leaves the focus in the palette, so a search is not sent as a task", async () => {
  await using app = await startApp();
  const status = Promise.withResolvers<void>();
  await using page = await openPage(await app.serve(), {
    prepare: (fresh) => fresh.route("**/api/status", (route) => status.promise.then(() => route.continue())),
  });

  await page.getByRole("button", { name: "Search" }).click();
  await page.locator("[role=combobox]:focus").waitFor();
  status.resolve();
  await page.locator("[data-composer]").waitFor();
  await page.keyboard.type("heron");
  expect(await page.getByRole("combobox", { name: /^Search messages/ }).inputValue()).toBe("heron");
});
