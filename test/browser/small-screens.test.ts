import type { Locator } from "playwright-core";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, fail, say, write } from "../../src/testkit/model-server/script.ts";
import { button, card, conversationUrl, finished, panel, pickMode, see } from "./steps.ts";

const openPage = shareBrowser();
const phone = (width = 375, height = 553) => ({ viewport: { width, height }, hasTouch: true, isMobile: true });

/** Whether its first and last lines are on the screen, with nothing over them. */
const isInSight = (locator: Locator) =>
  locator.evaluate((element) => {
    const { left, top, bottom } = element.getBoundingClientRect();
    return [top + 3, bottom - 3].every((y) => element.contains(document.elementFromPoint(left + 10, y)));
  });

test.each([
  [375, 553],
  [667, 375],
  [568, 320],
])("at %i by %i an approval shows its command and its answers together", async (width, height) => {
  await using app = await startApp({ script: [bash("npm install left-pad"), say("Done")] });
  const id = await app.start("Install it");
  await app.waitForApproval(id);
  await app.send(id, "Then run the tests");
  await using page = await openPage(conversationUrl(app, id), phone(width, height));

  for (const part of [card(page).locator("code").first(), button(page, "Deny"), button(page, "Allow once")]) {
    await expect.poll(() => isInSight(part)).toBe(true);
  }
  await button(page, "Stop").tap();
  await see(page, /^Stopped after/);
});

test("on a phone, an open rewind follows the files, and then shows what it did and its Undo", async () => {
  await using app = await startApp({ script: [write("a.txt", "1"), say("Wrote"), write("b.txt", "2"), say("Again")] });
  const id = await app.start("Write", { mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id), phone());
  const dialog = page.getByRole("dialog");
  await finished(page);
  await button(page, "Review").tap();
  await panel(page).getByRole("button", { name: "Rewind…" }).tap();
  await dialog.getByText("1 turn leaves").waitFor();

  await app.send(id, "More");
  await dialog.getByText("2 turns leave").waitFor();
  app.write({ "b.txt": "mine" });
  await page.evaluate(() => window.dispatchEvent(new Event("focus")));
  await dialog.getByText("Someone else has changed it since").waitFor();

  await dialog.getByRole("radio", { name: "Files" }).check();
  await dialog.getByText("The conversation stays as it is").waitFor();
  await dialog.getByRole("checkbox", { name: "Overwrite" }).check();
  await button(page, "Rewind").tap();
  await expect.poll(() => isInSight(button(page, "Undo"))).toBe(true);
  await expect.poll(() => page.getByText("1 change rewound").count()).toBe(2);
});

test("on a phone, an unknown outcome shows its output and takes a note, and the audit tells it in words", async () => {
  await using app = await startApp({ script: [bash("echo sent $((1 + 2)); sleep 600"), fail(401)] });
  const id = await app.start("Send them", { mode: "yolo" });
  await expect.poll(() => app.sql("SELECT state FROM effects")).toEqual([{ state: "started" }]);
  const socket = await app.connect();
  await socket.follow(id);
  await socket.waitForFrame(({ kind }) => kind === "output");
  await app.restart();

  await using page = await openPage(conversationUrl(app, id), phone());
  const question = page.getByRole("region", { name: "Unknown outcome" });
  expect(await question.getByRole("region", { name: "Output" }).innerText()).toBe("sent 3");
  await question.getByRole("textbox").fill("Three went out");
  await button(page, "Partly").tap();
  await see(page, /^Failed after/);

  await button(page, "Show or hide the side panel").tap();
  await page.getByRole("tab", { name: "Audit" }).tap();
  for (const text of ["Partly done", "Three went out", "The turn was interrupted", "Access refused · HTTP 401"]) {
    await panel(page).getByText(text).waitFor();
  }
  await page.getByRole("tab", { name: "Trace" }).tap();
  await panel(page).getByText("Failed: Access refused · HTTP 401").waitFor();
});

test("the archive shows what waits, and a stray click leaves a form that has been typed in", async () => {
  await using app = await startApp({ script: [bash("touch x")] });
  const id = await app.start("Go", { name: "Asking" });
  await app.waitForApproval(id);
  await using page = await openPage(`${app.address.origin}/settings/assistants?token=${app.address.token}`);

  await button(page, "List options").click();
  await page.getByRole("menuitem", { name: "Show the archive" }).click();
  await page.getByRole("list", { name: "Waiting for you" }).getByText("Asking").waitFor();

  await button(page, "New assistant").click();
  await page.getByLabel("Instructions").fill("Keep my voice");
  await page.mouse.click(5, 5);
  await page.getByLabel("Name").fill("Editor");
  await page.reload();
  expect(await page.getByLabel("Instructions").inputValue()).toBe("Keep my voice");
});

test("on a phone, a job leaves room for the title, and a dialog's buttons are in sight", async () => {
  await using app = await startApp({ script: [bash("sleep 600", { background: true }), say("Started")] });
  const id = await app.start("Serve it", { mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id), phone());

  await button(page, "1 job").waitFor();
  expect((await page.getByRole("heading", { level: 1 }).boundingBox())?.width).toBeGreaterThan(150);

  await page.setViewportSize({ width: 667, height: 375 });
  await page.goto(app.url);
  await button(page, /^Folder:/).tap();
  await page.getByText("Parent folder").waitFor();
  expect(await isInSight(button(page, "New empty folder"))).toBe(true);
});

test("on a phone, a plan is carried out in the mode that was left for it, unless another is picked", async () => {
  await using app = await startApp({ script: () => say("Fine") });
  const id = await app.start("Hello", { mode: "auto_edit" });
  await using page = await openPage(conversationUrl(app, id), phone());
  const choice = page.getByLabel("Mode for the work");
  await finished(page);

  await pickMode(page, "plan");
  await choice.waitFor();
  await page.reload();
  expect([await choice.inputValue(), await isInSight(choice)]).toEqual(["auto_edit", true]);
  await choice.selectOption("auto");
  await button(page, "Approve plan").click();
  await finished(page, 2);
  expect((await app.snapshot(id)).conversation.extra.sessionMode).toBe("auto");
});

test("on a phone, a draft's line numbers have room for a finger, and an upload that a reload cut off is named", async () => {
  await using app = await startApp({ script: [write("new.txt", "one\ntwo\n"), say("Done")] });
  const id = await app.start("Write", { draft: true });
  await app.waitForEnd(id);
  await using page = await openPage(conversationUrl(app, id), phone());

  await page.route("**/uploads?*", () => {});
  await page
    .getByTestId("file-upload-input")
    .setInputFiles({ name: "slow.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
  await button(page, "Cancel the upload of slow.txt").waitFor();
  await page.reload();
  await page.getByText("slow.txt was still uploading").waitFor();

  await page.goto(`${app.address.origin}${new URL(page.url()).pathname}?draft`);
  expect((await button(page, /line 2/).boundingBox())?.height).toBeGreaterThanOrEqual(32);
});
