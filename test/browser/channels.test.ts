import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { Service } from "../../src/testkit/channels/service.ts";
import { startTelegram } from "../../src/testkit/channels/telegram.ts";

const openPage = shareBrowser();

test("a channel is added, paired, edited, tested and removed in the settings", async () => {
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
  await button("Edit", row).click();
  await row.getByLabel("Mode").selectOption("plan");
  await button("Save", row).click();
  await row.locator("form").waitFor({ state: "detached" });
  await button("Send a test", row).click();
  await row.getByText("Approvals can be answered there").waitFor();
  await chat.waitForPost(/^A test from Belay/);

  await button("Remove", ntfy).click();
  await button("Remove", page.getByRole("dialog")).click();
  await ntfy.waitFor({ state: "detached" });
  expect(await app.api.listChannels({})).toMatchObject([
    { name: "chat", pairedWith: "Person", mode: "plan", workspace: app.workspace },
  ]);
});

test("a channel that is moved to another server does not take its token there", async () => {
  await using first = await new Service().start();
  await using second = await new Service().start();
  await using app = await startApp();
  await app.serve();
  const params = { channel: "hook" };
  await app.api.addChannel({ body: { name: "hook", type: "webhook", url: first.url, token: "a-secret" } });

  for (const url of [`${first.url}/other`, second.url]) {
    await app.api.changeChannel({ params, body: { url } });
    await app.api.testChannel({ params });
  }
  expect([first, second].map(({ taken }) => "webhook-signature" in taken[0].headers)).toEqual([true, false]);
});
