import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { FIRST_PAGE_LIMIT_KB, markReady, weighScripts } from "../../src/testkit/page-weight.ts";
import { button, card, composer, finished, pickFolder, see, send, storedConversation, transcript } from "./steps.ts";

const openPage = shareBrowser();

test("the token leaves the address, and a missing or wrong one gets a page that says what to do", async () => {
  await using app = await startApp();
  await app.serve();
  await using page = await openPage(app.address.origin);
  await page.getByText("This browser needs Belay’s link").waitFor();

  await page.goto(`${app.address.origin}/?token=wrong`);
  await page.getByText("This link is not valid").waitFor();

  await page.goto(app.url);
  await composer(page).fill("A draft");
  expect(page.url()).toBe(`${app.address.origin}/`);
  await page.reload();
  expect(await composer(page).inputValue()).toBe("A draft");
});

test("the first page's scripts stay under their limit, in each language", async () => {
  await using app = await startApp();
  const url = await app.serve();

  for (const locale of ["en", "zh-CN"]) {
    await using page = await openPage(url, { locale, prepare: (blank) => blank.addInitScript(markReady) });
    await page.locator(`html[lang=${locale}] textarea`).waitFor();

    const { needed } = await weighScripts(page);
    expect(needed, locale).toBeGreaterThan(0);
    expect(needed, locale).toBeLessThan(FIRST_PAGE_LIMIT_KB);
  }
});

test("the tour is labelled as scripted, and really mends its copy of the sample", async () => {
  await using app = await startApp({ config: null });
  await using page = await openPage(await app.serve());

  await button(page, /^Take the tour/).click();
  await page.getByText("No model is involved.").waitFor();
  const end = transcript(page).getByText(/^Finished in/);
  for (;;) {
    await card(page).or(end).waitFor();
    if (await end.isVisible()) break;

    const shown = await card(page).elementHandle();
    await button(page, "Allow once").click();
    await shown.waitForElementState("hidden");
  }

  await see(page, "Fixed, and the check passes.");
  expect(app.read(join(storedConversation(app).extra.workspace, "config/service.conf"))).toContain("port = 8080");
});

test("a folder is browsed to, a missing one is refused, and a failed send keeps the text", async () => {
  await using app = await startApp({ script: [say("Here")] });
  writeFiles(app.userHome, { "projects/site/index.html": "" });
  await using page = await openPage(await app.serve());

  await pickFolder(page, "~/nowhere");
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await button(page, "projects").click();
  await button(page, "site").click();
  await button(page, "Use this folder").click();
  await button(page, "Folder: ~/projects/site").waitFor();

  await app.stop();
  await send(page, "Keep me");
  await page.getByText("Belay did not answer.").waitFor();
  expect(await composer(page).inputValue()).toBe("Keep me");

  await app.serve();
  await page.reload();
  await composer(page).press("Enter");
  await finished(page);
  expect(storedConversation(app).extra.workspace).toBe(join(app.userHome, "projects/site"));
});

test("a mistake in config.json is shown", async () => {
  await using app = await startApp();
  await app.serve();
  writeFiles(app.home, { "config.json": '{ "toolExecution": 3 }' });
  await using page = await openPage(app.url);

  expect(await page.getByRole("alert").innerText()).toMatch(/config\.json.*toolExecution/);
});

test("an Enter that confirms a composition or starts a line does not send", async () => {
  await using app = await startApp({ script: [say("Hello")] });
  await using page = await openPage(await app.serve());

  await composer(page).fill("你好");
  await composer(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await composer(page).press("Shift+Enter");
  await page.keyboard.type("again");
  await page.keyboard.press("Enter");
  await finished(page);

  expect(app.sql("SELECT content ->> 'content' AS text FROM messages WHERE position = 'right'")).toEqual([
    { text: "你好\nagain" },
  ]);
});
