import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, call, edit, gate, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import {
  answer,
  button,
  card,
  conversationUrl,
  finished,
  panel,
  pickMode,
  see,
  send,
  storedCalls,
  transcript,
} from "./steps.ts";

const openPage = shareBrowser();

test("a write is granted, denied, stopped, left to expire and abandoned, and the audit says which", async () => {
  const names = ["granted", "denied", "stopped", "expired", "abandoned"];
  await using app = await startApp({ script: names.map((name) => write(name, "text")) });
  const id = await app.start("Write");
  await using page = await openPage(conversationUrl(app, id));

  async function setLimits(timeout: string, grace: string) {
    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByRole("link", { name: "Permissions" }).click();
    await page.getByLabel("Seconds to wait").fill(timeout);
    await page.getByLabel("Seconds after").fill(grace);
    await button(page, "Save").click();
    await page.getByText("Saved.").waitFor();
    await page.getByRole("link", { name: /E2E-/ }).click();
  }

  await answer(page, "granted");
  await answer(page, "denied", "Deny");
  await card(page).filter({ hasText: "stopped" }).waitFor();
  await send(page, "And then this");
  await page.getByRole("list", { name: "Queued" }).waitFor();
  await button(page, "Stop").click();
  await button(page, /^Write stopped.*Not run$/).waitFor();

  await setLimits("1", "");
  await button(page, "Send now").click();
  await button(page, /^Write expired.*Not run$/).waitFor();
  await see(page, "And then this");

  await setLimits("", "0");
  await button(page, "Continue").click();
  await card(page).filter({ hasText: "abandoned" }).waitFor();
  await page.close();
  await app.waitForEnd(id);
  expect(names.filter((name) => app.exists(name))).toEqual(["granted"]);
  expect(storedCalls(app).map(({ status }) => status)).toEqual(["Success", ...Array(4).fill("Canceled")]);

  await using later = await openPage(conversationUrl(app, id));
  await button(later, "Show or hide the side panel").click();
  await later.getByRole("tab", { name: "Audit" }).click();
  await panel(later).getByRole("listitem").first().waitFor();
  expect(await panel(later).getByRole("listitem").allTextContents()).toEqual(
    [
      /Done.*Allowed by you/,
      /Denied by you/,
      /you stopped/,
      /turn was stopped/,
      /request expired/,
      /turn was paused/,
      /window was closed/,
      /turn was paused/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test("what was denied in one mode runs unasked in the next, and a switch leaves an approval waiting", async () => {
  const [change, command] = [edit("a.txt", "old", "new"), bash("printf x >> ran")];
  await using app = await startApp({
    script: [change, say("No"), change, command, say("No"), command, say("Done")],
    files: { "a.txt": "old" },
  });
  await using page = await openPage(conversationUrl(app, await app.start("Edit")));

  await answer(page, "a.txt", "Deny");
  await finished(page);
  await pickMode(page, "auto_edit");
  await button(page, "Mode: Auto-Accept Edits").waitFor();
  await send(page, "Again");

  await card(page).filter({ hasText: "printf" }).waitFor();
  await pickMode(page, "yolo");
  await button(page, "Mode: YOLO").waitFor();
  await answer(page, "printf", "Deny");
  await finished(page, 2);
  expect(app.exists("ran")).toBe(false);
  await send(page, "Again");
  await finished(page, 3);

  expect(storedCalls(app).map(({ status, decision }) => `${status} by ${decision.by}`)).toEqual([
    "Canceled by person",
    "Success by mode",
    "Canceled by person",
    "Success by mode",
  ]);
  expect([app.read("a.txt"), app.read("ran")]).toEqual(["new", "x"]);
});

test("an approval raised off screen is marked, survives a reload and works, and a saved rule holds", async () => {
  const held = gate();
  await using app = await startApp({
    script: [reply(held, write("late.txt", "text")), reply(bash("touch barred"), call("read", {})), say("Done")],
  });
  await app.serve();
  await app.start("Write", { workspace: undefined });
  await using page = await openPage(app.url.replace("/?", "/settings/permissions?"));

  await button(page, "Add a rule").click();
  await page.getByLabel("Decision").selectOption("deny");
  await page.getByLabel("Tool").fill("shell");
  await page.getByLabel("Match").fill(" touch ");
  await button(page, "Save").click();
  await page.getByRole("alert").getByText(/bash/).waitFor();
  await page.getByLabel("Tool").fill("bash");
  await button(page, "Save").click();
  await page.getByText("Saved.").waitFor();
  const { rules } = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
  expect(rules).toEqual([{ decision: "deny", tool: "bash", match: "touch" }]);

  held.release();
  const mark = page.getByRole("img", { name: "Waiting for you" });
  await mark.waitFor();
  await page.reload();
  await mark.click();
  expect(await card(page).innerText()).not.toContain(app.home);
  await answer(page, "Conversation folder/late.txt");
  await finished(page);

  await button(page, /^Read The model’s call was not valid/).waitFor();
  expect(storedCalls(app).map(({ status }) => status)).toEqual(["Success", "Canceled", "Error"]);
});

test("after a crash the home page offers Continue, and the person settles what is unknown", async () => {
  await using app = await startApp({
    script: [
      bash("printf x >> once; sleep 60"),
      bash("echo listening; sleep 60", { background: true }),
      bash("mkdir .belay && printf {} > .belay/config.json"),
      say("Done"),
    ],
  });
  await app.start("Go", { mode: "yolo" });
  await waitFor("the command to start", () => app.exists("once"));
  await app.kill();
  await using page = await openPage(await app.serve());

  await page.getByRole("region", { name: "Needs you" }).getByRole("link").click();
  await transcript(page).waitFor();
  await page.getByRole("region", { name: "Unknown outcome" }).getByText("printf x >> once").waitFor();
  await button(page, "It happened").click();
  await button(page, /^Run printf x.*Done$/).waitFor();
  await finished(page);
  expect(app.read("once")).toBe("x");
  expect(await transcript(page).getByRole("alert").count()).toBe(0);

  expect(app.exists(".belay")).toBe(false);
  await see(page, /A change to protected files was undone/);
  await button(page, "It was mine: put it back").click();
  await see(page, /was put back/);
  expect(app.exists(".belay")).toBe(true);

  await button(page, "1 job").click();
  await panel(page).getByRole("region", { name: "Output" }).getByText("listening").waitFor();
  await button(page, "Stop the job").click();
  await panel(page)
    .getByText(/^Stopped/)
    .waitFor();
  await button(page, "1 job").waitFor({ state: "detached" });
});
