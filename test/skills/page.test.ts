import { packTar } from "modern-tar";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { reply, say } from "../../src/testkit/model-server/script.ts";
import { button, composer, conversationUrl, see } from "../browser/steps.ts";
import { skillFile } from "../trust/place.ts";

const openPage = shareBrowser();
const servers = (name) =>
  JSON.stringify({ mcpServers: { db: { command: "node", args: [name], env: { LEVEL: "2" } } } });

test("the page asks for trust in what it shows, offers the skills, and switches one off", async () => {
  await using app = await startApp({
    script: [reply(say("Hello"))],
    files: { ".mcp.json": servers("one.js"), ".claude/skills/tidy/SKILL.md": skillFile("tidy", "See [it](gone.md).") },
  });
  writeFiles(app.home, { "prompts/review.md": "Review $1" });
  const id = await app.start("Hi");
  await app.waitForEnd(id);
  await using page = await openPage(conversationUrl(app, id));
  await see(page, "This folder is not trusted");

  // A question that is taller than the window opens at its top.
  await page.setViewportSize({ width: 800, height: 360 });
  await button(page, "Review").click();
  await page.getByText("db: node one.js").waitFor();
  await page.locator("[data-modal]:focus-within").waitFor();
  expect(await page.getByRole("dialog").evaluate(({ scrollTop }) => scrollTop)).toBe(0);
  await page.setViewportSize({ width: 1280, height: 800 });
  app.write({ ".mcp.json": servers("two.js") });
  await button(page, "Trust").click();
  await page.getByText("has changed since it was shown").waitFor();
  await page.getByText("db: node two.js").waitFor();
  expect(await app.api.listTrust()).toEqual([]);
  await button(page, "Trust").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await composer(page).fill("/skill");
  await page.getByRole("option", { name: /skill:tidy/ }).waitFor();

  await page.goto(`${app.address.origin}/settings/mcp`);
  await page.getByRole("listitem", { name: "db" }).waitFor();

  await page.getByRole("link", { name: "Skills" }).click();
  await page.getByRole("switch", { name: "/review" }).click();
  await page.getByRole("switch", { name: "/review", checked: false }).waitFor();
  expect(await app.api.listSkillCommands({ query: { folder: app.workspace } })).toMatchObject([
    { name: "tidy" },
    { name: "office" },
  ]);
  await page.getByText("gone.md is referred to").waitFor();

  await button(page, "Forget").click();
  await page.getByRole("switch", { name: "/skill:tidy" }).waitFor({ state: "detached" });
  await page.getByText("You have added no skills yet.").waitFor();

  await page.getByLabel("Add skills").fill(`${app.workspace}/.claude/skills/tidy`);
  await page.keyboard.press("Enter");
  await page.getByText("gone.md is referred to").waitFor();

  const body = skillFile("tidy");
  const buffer = Buffer.from(await packTar([{ header: { name: "SKILL.md", size: body.length }, body }]));
  await page
    .locator("form input[type=file]")
    .setInputFiles({ name: "tidy.tar", mimeType: "application/x-tar", buffer });
  await button(page, "Replace").click();
  await page.getByText("gone.md is referred to").waitFor({ state: "detached" });

  await button(page, "Remove /skill:tidy").click();
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
  await page.getByText("You have added no skills yet.").waitFor();
});
