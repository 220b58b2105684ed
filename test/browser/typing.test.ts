import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, gate, reply, say } from "../../src/testkit/model-server/script.ts";
import { button, card, composer, conversationUrl, finished, said, storedMessages } from "./steps.ts";

const openPage = shareBrowser();
const sent = (app) =>
  storedMessages(app).flatMap(({ position, content }) => (position === "right" ? content.content : []));

test("typing on after Enter loses nothing and repeats nothing, also when sending fails", async () => {
  await using app = await startApp({ script: () => say("Heard") });
  await using page = await openPage(await app.serve());
  const slow = Promise.withResolvers<void>();
  await page.route("**/api/conversations", async (route) => {
    if (route.request().method() === "POST") await slow.promise;
    await route.continue();
  });

  await composer(page).focus();
  await page.keyboard.type("one\ntwo\nth");
  expect(await composer(page).inputValue()).toBe("th");
  slow.resolve();
  await finished(page, 2);
  await page.keyboard.type("ree");
  expect(await composer(page).inputValue()).toBe("three");

  const failing = Promise.withResolvers<void>();
  await page.route("**/messages", (route) => failing.promise.then(() => route.abort()), { times: 1 });
  await page.keyboard.type("\nfour\nfive");
  failing.resolve();
  await expect.poll(() => composer(page).inputValue()).toBe("three\n\nfour\n\nfive");
  expect(sent(app)).toEqual(["one", "two"]);
});

test("a rewrite, a queued message's edit, a reason and a message on its way outlast a reload", async () => {
  const held = gate();
  await using app = await startApp({ script: [say("Hi"), reply(held, bash("touch x")), say("Left"), say("Last")] });
  const id = await app.start("Hello");
  await using page = await openPage(conversationUrl(app, id));
  await finished(page);
  await button(page, "Edit and resend").click();
  await page.getByLabel("Edited text").fill("Hello again");

  await app.send(id, "Go");
  await held.reached;
  await app.send(id, "Typo");
  await button(page, "Typo").click();
  await page.getByLabel("Queued text").fill("Mended");
  held.release();
  await card(page).getByRole("textbox").fill("Not there");
  await page.route("**/messages", () => {}, { times: 1 });
  await composer(page).fill("Stuck");
  await composer(page).press("Enter");

  await page.reload();
  expect(await page.getByLabel("Edited text").inputValue()).toBe("Hello again");
  expect(await page.getByLabel("Queued text").inputValue()).toBe("Mended");
  await expect.poll(() => composer(page).inputValue()).toBe("Stuck");

  await card(page).getByRole("textbox").press("Enter");
  await finished(page, 2);
  expect(app.model.requests[2].toolResults).toEqual([expect.stringContaining("and said: Not there")]);
  expect(await composer(page).evaluate((field) => field === document.activeElement)).toBe(true);
  await page.getByLabel("Queued text").press("Enter");
  await said(page, ["Hi", "Go", "Left", "Mended", "Last"]);
});
