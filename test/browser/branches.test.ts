import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { say, write } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, finished, said, see, send, transcript } from "./steps.ts";

const openPage = shareBrowser();

const lastRequest = (app) => JSON.stringify(app.model.requests.at(-1).body.messages);

async function edit(page, index, text) {
  await button(page, "Edit and resend").nth(index).click();
  await page.getByLabel("Edited text").fill(text);
  await page.keyboard.press("Enter");
}

test("a saved conversation is branched, switched, and forked before and at a message", async () => {
  await using app = await startApp({
    script: ["Hello", "Red", "Oak", "Elm", "Forked reply"].map((text) => say(text)),
    side: say("They chose a **colour**."),
  });
  const id = await app.start("Hi");
  await app.waitForEnd(id);
  await app.restart();
  await using page = await openPage(conversationUrl(app, id));
  await send(page, "A colour?");
  await finished(page, 2);

  await button(page, "Edit and resend").last().click();
  await page.keyboard.press("Escape");
  await page.locator("[aria-label='Edit and resend']:focus").waitFor();

  await edit(page, 1, "A tree?");
  await said(page, ["Hi", "Hello", "A tree?", "Oak"]);
  expect(lastRequest(app)).toContain("Hello");
  expect(lastRequest(app)).not.toContain("A colour?");

  await finished(page, 2);
  await button(page, "Regenerate").last().click();
  await said(page, ["Hi", "Hello", "A tree?", "Elm"]);
  await button(page, "Branch 3 of 3").waitFor();
  await button(page, "Previous branch").click();
  await said(page, ["Hi", "Hello", "A tree?", "Oak"]);

  // A link to a message on another branch asks before it switches.
  const [red] = app.sql("SELECT id FROM messages WHERE content ->> 'content' = 'Red'");
  await page.goto(`${conversationUrl(app, id)}&message=${red.id}`);
  await button(page, "Switch to its branch").click();
  await transcript(page).locator("[aria-current]").getByText("Red").waitFor();
  await said(page, ["Hi", "Hello", "A colour?", "Red"]);

  await button(page, "Branch 1 of 3").click();
  await page.getByRole("menuitemcheckbox").click();
  await page.getByRole("menuitem", { name: "3 A tree?" }).click();
  await button(page, "Summary of the branch that you left").click();
  await see(page, "They chose a colour.");
  expect(JSON.stringify(app.model.sideRequests.at(-1).body)).toContain("A colour?");
  await finished(page, 3);

  await button(page, "Fork into a new conversation").last().click();
  await page.getByRole("menuitem", { name: /^Fork at/ }).click();
  await said(page, ["Hi", "Hello", "A tree?"]);
  await page.goBack();
  await said(page, ["Hi", "Hello", "A tree?", "Elm"]);

  await button(page, "Fork into a new conversation").last().click();
  await page.getByRole("menuitem", { name: /^Fork before/ }).click();
  await said(page, ["Hi", "Hello"]);
  expect(await composer(page).inputValue()).toBe("A tree?");
  await send(page, "Something else");
  await said(page, ["Hi", "Hello", "Something else", "Forked reply"]);
  expect(lastRequest(app)).not.toContain("A tree?");
  expect(app.sql("SELECT id FROM conversations")).toHaveLength(3);
  expect(JSON.stringify((await app.snapshot(id)).messages)).not.toContain("Something else");
});

test("leaving turns that changed files asks whether to rewind them first", async () => {
  await using app = await startApp({
    script: [write("one.txt", "1"), say("Wrote `one.txt`"), write("two.txt", "2"), say("Wrote two"), say("Nothing")],
  });
  await using page = await openPage(conversationUrl(app, await app.start("Write", { mode: "yolo" })));
  const files = () => [app.exists("one.txt"), app.exists("two.txt")];
  await finished(page);
  await page.getByTitle("Preview one.txt").waitFor();

  await button(page, "Regenerate").click();
  await page.getByRole("dialog").getByText("one.txt").waitFor();
  await button(page, "Rewind and resend").click();
  await said(page, ["Write", "Wrote two"]);
  await finished(page);
  expect(files()).toEqual([false, true]);

  await edit(page, 0, "Write less");
  await button(page, "Keep the files").click();
  await said(page, ["Write less", "Nothing"]);
  expect(files()).toEqual([false, true]);
  expect(lastRequest(app)).toContain("but not the files");
  await button(page, "Branch 3 of 3").waitFor();
});
