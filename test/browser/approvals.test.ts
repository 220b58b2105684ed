import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, edit, gate, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import {
  answer,
  button,
  card,
  composer,
  conversationUrl,
  finished,
  pickFolder,
  pickMode,
  see,
  send,
  storedCalls,
  storedConversation,
} from "./steps.ts";

const openPage = shareBrowser();

test.each([
  { mode: "default", asked: ["notes.txt", "written.txt", "ran.txt"] },
  { mode: "auto_edit", asked: ["ran.txt"] },
  { mode: "yolo", asked: [] },
])("$mode, picked on the home page, is stored and asks about $asked", async ({ mode, asked }) => {
  const script = [read("notes.txt"), write("written.txt", "new"), bash("printf ran > ran.txt"), say("Done")];
  await using app = await startApp({ script, files: { "notes.txt": "old" } });
  await using page = await openPage(await app.serve());

  await pickFolder(page, app.workspace);
  await pickMode(page, mode);
  await send(page, "Work");
  for (const file of asked) {
    await card(page).filter({ hasText: file }).waitFor();
    expect(app.exists("ran.txt")).toBe(false);
    await answer(page, file);
  }
  await finished(page);

  expect(storedConversation(app).extra).toMatchObject({ sessionMode: mode, workspace: app.workspace });
  expect(app.sql("SELECT seq FROM events WHERE type = 'approval.requested'")).toHaveLength(asked.length);
  expect([app.read("written.txt"), app.read("ran.txt")]).toEqual(["new", "ran"]);
});

test("the sample task is done through its approvals, and survives a restart", async () => {
  const script = [
    reply(say("Reading the log."), read("logs/error.log")),
    edit("config/service.conf", "host = 127.0.0.1", "host = 127.0.0.1\nport = 8080"),
    bash("sh check.sh"),
    say("The check passes."),
    say("I added the port."),
  ];
  await using app = await startApp({ script });
  cpSync(new URL("../../samples/missing-port", import.meta.url), app.workspace, { recursive: true });
  await using page = await openPage(await app.serve());

  await pickFolder(page, app.workspace);
  await send(page, "The service will not start");
  await answer(page, "error.log");

  await card(page).getByRole("row", { name: "+ port = 8080" }).waitFor();
  expect(await card(page).innerText()).toContain(`${app.workspace}/config/service.conf`);
  await expect.poll(() => page.title()).toContain("(1) Waiting for you");
  expect(app.read("config/service.conf")).not.toContain("8080");
  await page.reload();
  await answer(page, "port = 8080");
  await answer(page, "sh check.sh");
  await finished(page);
  expect(app.read("config/service.conf")).toContain("port = 8080");

  await app.restart();
  await page.reload();
  await button(page, /^Run sh check.sh/).click();
  await see(page, /^OK: /);
  await send(page, "What did you change?");
  await finished(page, 2);

  expect(storedCalls(app).map(({ status }) => status)).toEqual(["Success", "Success", "Success"]);
  expect(JSON.stringify(app.model.requests.at(-1).body)).toContain("missing required setting: port");
});

test("typing never answers an approval, hidden characters show, and a denial carries its reason", async () => {
  const held = gate();
  await using app = await startApp({
    script: [reply(held, bash("touch made # \u202egnp")), say("Fine"), say("Noted")],
  });
  await using page = await openPage(conversationUrl(app, await app.start("Go")));

  await composer(page).pressSequentially("yes ");
  held.release();
  expect(await card(page).innerText()).toContain("touch made # U+202Egnp");
  await page.keyboard.type("a y");
  await page.keyboard.press("Enter");
  await page.getByRole("list", { name: "Queued" }).getByText("yes a y").waitFor();

  await pickMode(page, "yolo");
  await button(page, "Mode: YOLO").waitFor();
  expect(storedCalls(app)).toMatchObject([{ status: "Confirming" }]);

  await page.getByLabel("Reason for denying").fill("Not that file");
  await answer(page, "touch made", "Deny");
  await finished(page, 2);
  expect(app.exists("made")).toBe(false);
  expect(JSON.stringify(app.model.requests[1].body)).toContain("Not that file");
});

test("on a phone, part of a batch is allowed", async () => {
  const long = "line\n".repeat(80);
  await using app = await startApp({ script: [reply(write("a.txt", long), write("b.txt", long)), say("Done")] });
  const phone = { viewport: { width: 375, height: 667 }, isMobile: true, hasTouch: true };
  await using page = await openPage(conversationUrl(app, await app.start("Write both")), phone);

  await button(page, "More below").waitFor();
  await page.getByRole("checkbox", { name: /b\.txt/ }).uncheck();
  const box = await button(page, "Allow 1 of 2").boundingBox();
  expect(box.y + box.height).toBeLessThan(667);
  expect(box.x + box.width).toBeLessThan(375);
  await button(page, "Allow 1 of 2").tap();
  await finished(page);

  expect([app.exists("a.txt"), app.exists("b.txt")]).toEqual([true, false]);
});

test("always says what it allows, and the next such call does not ask", async () => {
  await using app = await startApp({
    script: [read("a.txt"), read("b.txt"), say("Done")],
    files: { "a.txt": "a", "b.txt": "b" },
  });
  const id = await app.start("Read both");
  await using page = await openPage(conversationUrl(app, id));

  const { items } = await app.waitForApproval(id);
  expect(await card(page).innerText()).toContain(`allows ${items[0].always}`);
  await answer(page, "a.txt", "Always allow");
  await finished(page);

  expect(storedCalls(app).map(({ decision }) => decision.by)).toEqual(["person", "always"]);
});
