import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, edit, reply, say } from "../../src/testkit/model-server/script.ts";
import { addAxe, findViolations } from "./axe.ts";
import { button, composer, finished, panel, transcript } from "./steps.ts";

const openPage = shareBrowser();

test("no main screen or dialog has a serious accessibility fault, light or dark", { timeout: 180_000 }, async () => {
  const text = "See [this](https://example.com):\n\n```js\nconst a = 'b'; // c\n```\n\n| A |\n| - |\n| 1 |";
  const script = [reply(say(text), edit("notes.txt", "old word", "new word"), bash("rm -f gone")), say("Done")];
  await using app = await startApp({ script, files: { "notes.txt": "old word\n" } });
  await app.waitForApproval(await app.start("Mend the notes", { name: "Notes" }));
  await using page = await openPage(app.url);
  await addAxe(page);

  const faults: string[] = [];
  const link = (name: string | RegExp) => page.getByRole("link", { name, exact: true });
  async function check(screen: string, landmark = page.getByRole("dialog")) {
    await landmark.first().waitFor();
    await page.getByText("Loading…").first().waitFor({ state: "detached" });
    faults.push(...(await findViolations(page)).map((fault) => `${screen}: ${fault}`));
  }
  async function checkAndClose(screen: string, landmark = page.getByRole("dialog")) {
    await check(screen, landmark);
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  async function command(name: string) {
    await page.keyboard.press("Control+k");
    await page.getByRole("option", { name, exact: true }).click();
  }

  await check("home", composer(page));
  await button(page, /^Folder:/).click();
  await checkAndClose("folder picker");
  await page.getByRole("combobox", { name: /^Model:/ }).click();
  await checkAndClose("model picker");

  await link(/^Inbox/).click();
  await check("inbox", page.getByRole("heading", { name: "Inbox" }));
  await link("Schedules").click();
  await button(page, "New schedule").click();
  await checkAndClose("new schedule");

  // On a phone, one tap leads to the approval, and its answer is on the screen.
  await page.setViewportSize({ width: 360, height: 640 });
  await link(/^Waiting for you/).click();
  await check("approval", transcript(page));
  const box = await button(page, "Allow once").boundingBox();
  expect(box.width).toBeGreaterThan(280);
  expect(box.y + box.height).toBeLessThan(640);
  await button(page, "Allow once").click();
  await finished(page);
  await page.setViewportSize({ width: 1600, height: 800 });

  await button(page, "Show or hide the side panel").click();
  for (const tab of ["Changes", "Files", "Audit", "Usage"]) {
    await panel(page).getByRole("tab", { name: tab }).click();
    await check(tab, panel(page).getByRole("tab", { name: tab, selected: true }));
  }
  await button(page, "Close the panel").click();
  await button(page, "Rewind…").last().click();
  await checkAndClose("rewind");

  await page.keyboard.press("Control+k");
  await page.keyboard.type("n");
  await checkAndClose("palette", page.getByRole("option").locator("mark"));
  for (const dialog of ["Keyboard shortcuts", "Import a conversation", "Rename", "Delete"]) {
    await command(dialog);
    await checkAndClose(dialog, page.getByRole("dialog").getByRole("heading"));
  }

  await link("Usage").click();
  await check("usage", page.getByText("By model"));
  await link("Settings").click();
  for (const section of ["Providers", "Agents", "Assistants", "Permissions", "Channels", "General", "Appearance"]) {
    await link(section).click();
    await check(section, page.getByRole("heading", { name: section, exact: true }));
  }

  expect(faults).toEqual([]);
});
