import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { startTelegram } from "../../src/testkit/channels/telegram.ts";

const openPage = shareBrowser();

test("a channel is added, paired, tested and removed in the settings", async () => {
  await using chat = await startTelegram();
  await using app = await startApp();
  await using page = await openPage(await app.serve());
  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  await app.api.addChannel({ body: { name: "chat", url: chat.url, workspace: app.workspace, ...chat.setUp } });
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("link", { name: "Channels" }).click();

  await page.getByLabel("Server or topic").fill(chat.url);
  await button("Add the channel").click();
  const ntfy = page.getByRole("listitem", { name: "ntfy" });
  expect(await ntfy.locator("code").textContent()).toMatch(/\/belay-[\da-f]{32}$/);

  const row = page.getByRole("listitem", { name: "chat" });
  await button("Pair", row).click();
  chat.write(await row.locator("code").textContent());
  await row.locator("code").waitFor({ state: "detached" });
  await button("Send a test", row).click();
  await row.getByText("Approvals can be answered there").waitFor();
  await chat.waitForPost(/^A test from Belay/);

  await button("Remove", ntfy).click();
  await button("Remove", page.getByRole("dialog")).click();
  await ntfy.waitFor({ state: "detached" });
  expect(await app.api.listChannels({})).toMatchObject([{ name: "chat", pairedWith: "Person" }]);
});
