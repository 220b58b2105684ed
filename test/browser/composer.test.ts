import { rmSync, truncateSync } from "node:fs";
import { basename, join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { gate, read, reply, say } from "../../src/testkit/model-server/script.ts";
import {
  button,
  composer,
  finished,
  pickFolder,
  pickMode,
  pickModel,
  see,
  send,
  storedConversation,
  storedMessages,
} from "./steps.ts";

const openPage = shareBrowser();

const textFile = (name: string) => ({ name, mimeType: "text/plain", buffer: Buffer.from(`Inside ${name}`) });
const chooser = (page: Page) => page.getByTestId("file-upload-input");
const tag = (page: Page, name: string) =>
  page.getByRole("list", { name: "Attachments" }).getByRole("button", { name: `Remove ${name}` });
const sent = (app: App) =>
  storedMessages(app)
    .filter(({ position }) => position === "right")
    .map(({ content }) => content);

async function attachFolder(page: Page, path: string) {
  await button(page, "Attach").click();
  await page.getByRole("menuitem", { name: "Attach a folder" }).click();
  await page.getByLabel("Path").fill(path);
  await button(page, "Use this folder").click();
  await tag(page, basename(path)).waitFor();
}

async function enter(page: Page, text: string, key = "Enter") {
  await composer(page).fill(text);
  await composer(page).press(key);
  await expect.poll(() => composer(page).inputValue(), { timeout: 20_000 }).toBe("");
}

test("folders and files survive a reload and reach the agent; too much is refused, and a lost folder explained", async () => {
  const readAttached = () => {
    const { attachedFiles, attachedDirs } = sent(app).at(-1);
    return reply(
      ...[...attachedFiles, ...attachedDirs.map((folder: string) => join(folder, "note"))].map((path) => read(path)),
    );
  };
  await using app: App = await startApp({ script: [readAttached, say("One"), readAttached, say("Two"), say("Three")] });
  writeFiles(app.root, {
    "red/note": "Inside red",
    "green/note": "Inside green",
    "blue/note": "Inside blue",
    "huge.bin": "",
  });
  truncateSync(join(app.root, "huge.bin"), 100 * 2 ** 20);
  const [red, green, blue] = ["red", "green", "blue"].map((name) => join(app.root, name));
  await using page = await openPage(await app.serve());

  await pickModel(page, "m2");
  await pickMode(page, "auto_edit");
  await attachFolder(page, red);
  await chooser(page).setInputFiles(textFile("a.txt"));
  await tag(page, "a.txt").waitFor();
  await composer(page).fill("Read these");
  await page.reload();
  await tag(page, "a.txt").waitFor();
  await composer(page).press("Enter");
  await finished(page);
  expect(storedConversation(app)).toMatchObject({ model: "m2", extra: { sessionMode: "auto_edit" } });
  expect(sent(app)).toEqual([
    { content: "Read these", attachedDirs: [red], attachedFiles: [expect.stringMatching(/a\.txt$/)] },
  ]);

  await attachFolder(page, green);
  await attachFolder(page, blue);
  await chooser(page).setInputFiles(["b.txt", "c.txt", "unwanted.txt", "d.txt"].map(textFile));
  await tag(page, "d.txt").waitFor();
  await tag(page, "unwanted.txt").click();
  await send(page, "And these");
  await finished(page, 2);
  expect(sent(app)[1].attachedDirs).toEqual([green, blue]);
  expect(app.model.requests[3].toolResults).toEqual(
    ["a.txt", "red", "b.txt", "c.txt", "d.txt", "green", "blue"].map((name) =>
      expect.stringContaining(`Inside ${name}`),
    ),
  );

  await chooser(page).setInputFiles(join(app.root, "huge.bin"));
  await page.getByRole("alert").getByText("huge.bin is too large").waitFor();
  await composer(page).evaluate((field) => {
    const dataTransfer = new DataTransfer();
    for (let index = 0; index <= 1000; index++) dataTransfer.items.add(new File(["x"], `${index}.txt`));
    field.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  });
  await page.getByRole("alert").getByText("A message can have 1,000 files").waitFor();

  rmSync(green, { recursive: true });
  await page.getByRole("list", { name: "Attached folders" }).getByRole("button", { name: "Remove red" }).click();
  await button(page, "Remove red").waitFor({ state: "detached" });
  await send(page, "Still there?");
  await finished(page, 3);
  await see(page, /green is no longer there/);
  expect(sent(app)[2]).toEqual({ content: "Still there?" });
  expect(storedConversation(app).extra.attachedDirs).toEqual([green, blue]);
});

test("an assistant, a first shell command, the menus, an input method and the queue all do as the person meant", async () => {
  const held = gate();
  await using app = await startApp({
    script: (request) =>
      request.messages.at(-1)?.text.includes("Look at") ? reply(say("Looking"), held) : say("Done"),
    files: { "src/my notes.md": "", "other.txt": "" },
    config: { assistants: { poet: { name: "Poet", mode: "auto_edit", instructions: "Answer in rhyme." } } },
  });
  await using page = await openPage(await app.serve());

  await pickFolder(page, app.workspace);
  await button(page, "Poet").click();
  await send(page, "!echo made > made.txt");
  await page.locator("header").getByText("Poet").waitFor();
  await expect
    .poll(() => storedMessages(app).length > 0 && storedConversation(app).status, { timeout: 20_000 })
    .toBe("finished");
  await see(page, "echo made");
  expect(app.read("made.txt")).toBe("made\n");
  expect(app.model.requests).toEqual([]);

  await composer(page).fill("/mod");
  await composer(page).press("Enter");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByRole("combobox", { name: "Model: m2" }).waitFor();

  await composer(page).fill("Look at @myno");
  await page.getByRole("option", { name: /notes/ }).waitFor();
  await composer(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await composer(page).dispatchEvent("compositionend");
  await composer(page).dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  expect(await composer(page).inputValue()).toBe("Look at @myno");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await see(page, "Looking");

  for (const text of ["/unknown second", "typo", "dropped"]) await enter(page, text);
  await enter(page, "steered", "Control+Enter");
  const row = (text: string) =>
    page.getByRole("list", { name: "Queued" }).getByRole("listitem").filter({ hasText: text });
  await row("dropped").getByRole("button", { name: "Remove from the queue" }).click();
  await row("dropped").waitFor({ state: "detached" });
  await button(page, "typo").click();
  await page.getByLabel("Queued text").fill("first");
  await page.keyboard.press("Enter");
  await page.getByLabel("Queued text").waitFor({ state: "detached" });
  await row("first").getByRole("button", { name: "Move up" }).click();
  await row("second").getByRole("button", { name: "Move up" }).waitFor();
  await composer(page).press("ArrowUp");
  expect(await composer(page).inputValue()).toBe("steered");

  held.release();
  await expect.poll(() => app.model.requests.length, { timeout: 20_000 }).toBe(4);
  expect(sent(app).map(({ content }) => content)).toEqual([
    "!echo made > made.txt",
    'Look at @"src/my notes.md" ',
    "steered",
    "first",
    "/unknown second",
  ]);
  expect(app.model.requests[0]).toMatchObject({ model: "m2", system: expect.stringContaining("Answer in rhyme.") });
  expect(storedConversation(app).extra.sessionMode).toBe("auto_edit");
});
