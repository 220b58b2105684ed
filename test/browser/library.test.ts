import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { button, card, conversationUrl, finished, see } from "./steps.ts";

const openPage = shareBrowser();

const focused = (page: Page) => page.evaluate(() => document.activeElement?.textContent);

test("a call is approved and a message is found by keyboard alone", async () => {
  const script = [say("The <b>heron</b> stands still."), bash("printf ran > ran.txt"), say("Done")];
  await using app = await startApp({ script });
  const birds = await app.start("Birds?", { name: "Birds" });
  const { messages } = await app.waitForEnd(birds);
  await app.waitForApproval(await app.start("Run it", { name: "Runner" }));
  await using page = await openPage(app.url);
  await expect.poll(() => page.title(), { timeout: 20_000 }).toContain("(1) Waiting for you");

  await page.keyboard.press("Control+j");
  await card(page).waitFor();
  await page.keyboard.press("Control+j");
  await page.keyboard.press("Enter");
  for (let presses = 0; presses < 8 && (await focused(page)) !== "Allow once"; presses++) {
    await page.keyboard.press("Tab");
  }
  expect(app.exists("ran.txt")).toBe(false);
  await page.keyboard.press("Enter");
  await finished(page);
  expect(app.read("ran.txt")).toBe("ran");

  await page.keyboard.press("Control+k");
  await page.keyboard.type("STILL heron");
  const hit = page.getByRole("option", { name: /<b>\s?heron/ });
  await hit.waitFor();
  expect(await hit.locator("mark").allTextContents()).toEqual(["heron", "still"]);
  const visited: string[] = [];
  page.on("framenavigated", (frame) => visited.push(frame.url()));
  await page.keyboard.press("Enter");
  await see(page, "stands still");
  expect(visited).toContain(`${app.address.origin}/conversation/builtin/${birds}?message=${messages.at(-1)?.id}`);

  await page.keyboard.press("Alt+ArrowUp");
  await page.getByRole("heading", { name: "Runner" }).waitFor();
});

test("in Chinese, a conversation is pinned, archived, found, exported and imported", async () => {
  await using app = await startApp({ script: [say("第三季度的收入增长了百分之十。")] });
  const id = await app.start("总结报告", { name: "季报" });
  await app.waitForEnd(id);
  const catalogues: string[] = [];
  await using page = await openPage(conversationUrl(app, id), {
    locale: "zh-CN",
    prepare: async (fresh) => {
      fresh.on("request", (request) => catalogues.push(...(request.url().match(/(?<=assets\/)(en|zh)(?=-)/g) ?? [])));
    },
  });
  const list = page.getByRole("navigation", { name: "对话" });
  const choose = async (menu: string, item: string) => {
    await button(page, menu).click();
    await page.getByRole("menuitem", { name: item, exact: true }).click();
  };
  const act = (item: string) => choose("“季报”的操作", item);
  const save = async (item: string) => (await Promise.all([page.waitForEvent("download"), act(item)]))[0].path();

  await act("置顶");
  await list.getByRole("list", { name: "已置顶" }).getByText("季报").waitFor();
  expect(await page.locator("html").getAttribute("lang")).toBe("zh-CN");
  expect([...new Set(catalogues)]).toEqual(["zh"]);

  await act("归档");
  await list.getByText("季报").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "新对话" }).click();
  await button(page, "搜索").click();
  await page.keyboard.insertText("收入");
  await page
    .getByRole("option")
    .filter({ has: page.locator("mark", { hasText: "收入" }) })
    .click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.getByText("此对话已归档。").waitFor();

  await choose("列表选项", "查看已归档的对话");
  expect(readFileSync(await save("导出为 Markdown"), "utf8")).toContain("收入增长");
  const exported = await save("导出为 JSONL");

  app.write({ "broken.jsonl": "not a session\n" });
  await choose("列表选项", "导入对话");
  await page.getByRole("dialog").getByLabel("文件").setInputFiles(join(app.workspace, "broken.jsonl"));
  await button(page, "导入").click();
  await page.getByRole("alert").getByText("这不是 Pi 的会话文件").waitFor();
  await page.getByRole("dialog").getByLabel("文件").setInputFiles(exported);
  await button(page, "导入").click();
  await page.waitForURL((url) => !url.pathname.includes(id));
  await page.getByRole("main").getByText("第三季度的收入增长了百分之十。").waitFor();
  expect(app.sql("SELECT extra ->> 'archived' AS archived FROM conversations ORDER BY rowid")).toEqual([
    { archived: 1 },
    { archived: null },
  ]);

  await page.keyboard.press("Control+k");
  await page.keyboard.insertText("english");
  await page.getByRole("option", { name: "语言：English" }).click();
  await page.getByRole("link", { name: "New conversation" }).waitFor();
});
