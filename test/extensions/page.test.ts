import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, finished, see, send } from "../browser/steps.ts";
import { ASKER, extension, install, LONG_OPTION, SAMPLE } from "./bench.ts";

const openPage = shareBrowser();

test("a dialog survives a reload, commands are in the menu, and the settings show faults and switch off", async () => {
  await using app = await startApp({ script: [bash("echo git push > pushed"), say("Done.")] });
  install(app, { "pins.ts": SAMPLE, "rival.ts": extension('tool("pin", () => "")'), "torn.ts": "export default (" });
  install(app, { "ask.ts": ASKER });
  const id = await app.start("Push", { mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id));

  const dialog = page.getByRole("region", { name: "The extension pins asks" });
  await dialog.waitFor();
  await page.reload();
  await dialog.waitFor();
  await see(page, "Waiting for your answer");
  await dialog.getByRole("button", { name: "Yes" }).click();
  await finished(page);
  expect(app.read("pushed")).toBe("git push\n");

  await page.setViewportSize({ width: 375, height: 720 });
  await send(page, "/ask now");
  const option = page.getByRole("button", { name: LONG_OPTION });
  expect(
    await option.evaluate((one) => [one, ...one.children].some((part) => part.scrollWidth > part.clientWidth)),
  ).toBe(false);
  await option.click();
  await page.getByRole("textbox", { name: "Edit" }).waitFor();
  await page.keyboard.press("Control+End");
  await page.keyboard.type("!");
  await button(page, "Answer").click();
  await see(page, String.raw`"one\ntwo!"`);

  await composer(page).fill("/pi");
  await page.getByRole("option", { name: /List the pinned facts/ }).waitFor();

  await page.goto(`${app.address.origin}/settings/extensions`);
  await page.getByText("The tool pin of rival is not used: pins wins.").waitFor();
  await page.getByRole("group", { name: "torn" }).getByText("It did not load").waitFor();
  await page.getByText("Access: none granted").first().click();
  await page.getByRole("switch", { name: "pins" }).click();
  await page.getByRole("group", { name: "rival" }).getByText("Tools: pin").waitFor();

  install(app, { "torn.ts": extension('command("mended", () => "")') });
  await button(page, "Reload").click();
  await page.getByText("Commands: /mended").waitFor();
}, 120_000);
