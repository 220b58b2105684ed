import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, fail, read, say, write } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl } from "./steps.ts";

const openPage = shareBrowser();
const CHINESE = { locale: "zh-CN" };

/** Three words in a row. All that the scripted models, servers and people write here is Chinese. */
const SENTENCE = /\b[A-Za-z][a-z']*,? [a-z']+,? [a-z']{2,}\b.*/g;

/** Commands to type, and a line of the tour's sample. */
const NOT_PROSE = /belay [a-z]+( [a-z-]+)?|Settings of the orders service/g;

/** What is on screen, and in tooltips and labels, but for code and what a call printed. */
async function readEnglish(page: Page) {
  const texts = await page.evaluate(() => {
    const found: string[] = [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const parent = walker.currentNode.parentElement;
      if (parent?.checkVisibility() && !parent.closest("pre, code, textarea"))
        found.push(walker.currentNode.textContent);
    }
    for (const name of ["title", "aria-label", "placeholder"]) {
      for (const element of document.querySelectorAll(`[${name}]`)) found.push(element.getAttribute(name));
    }
    return found;
  });
  return [...new Set(texts.flatMap((text) => text.replace(NOT_PROSE, "").match(SENTENCE) ?? []))];
}

/** Waits for these words, and then finds no English beside them. */
async function expectChinese(page: Page, ...words: (string | RegExp)[]) {
  for (const text of words) await page.getByText(text).filter({ visible: true }).first().waitFor();
  await expect.poll(() => readEnglish(page), { timeout: 10_000, message: page.url() }).toEqual([]);
}

const visit = (app: App, page: Page, path: string) => page.goto(app.address.origin + path);

test("the tour is Chinese from its name to its summary, with its cards, its receipt and its rewind", async () => {
  await using app = await startApp({ config: { routes: {} } });
  await using page = await openPage(await app.serve(), CHINESE);
  await expectChinese(page, "观看演示");
  await page.getByText("观看演示").click();

  await expectChinese(page, "演示：缺失的端口", "先从错误日志看起", "在此文件夹中读取");
  await button(page, "始终允许").click();
  await expectChinese(page, "在此文件夹中编辑");
  await button(page, "允许一次").click();
  await expectChinese(page, "会运行这里没有显示的脚本");
  await button(page, "允许一次").click();
  await expectChinese(page, "脚本演示到此结束");

  await page.getByRole("button", { name: /^回退/ }).last().click();
  await expectChinese(page, "这里运行过命令");
  await visit(app, page, "/settings/permissions");
  await expectChinese(page, "在此文件夹中读取");
});

test("what Belay adds to a call's row, to its decision and to a fork's name is Chinese", async () => {
  await using app = await startApp({
    files: { "甲.txt": "一\n二\n" },
    script: [read("甲.txt", { offset: 2 }), bash("true", { background: true }), say("完成")],
  });
  const id = await app.start("你好", { name: "问候", mode: "auto" });
  await app.waitForEnd(id);
  await using page = await openPage(conversationUrl(app, id), CHINESE);

  await page.getByText("后台：true").waitFor();
  await page.getByText("甲.txt（从第 2 行起）").click();
  await page.getByText("由当前模式允许（自动）").waitFor();
  await button(page, "从这里派生").click();
  await page.getByRole("heading", { name: "问候 (派生)" }).waitFor();
});

test("the rows of the jobs, memory and browser tools, the turns in Usage and the Markdown export are Chinese", async () => {
  await using app = await startApp({
    files: { "AGENTS.md": "长".repeat(30_000) },
    script: [
      call("jobs", { action: "list" }),
      call("memory", { action: "add", target: "user", content: "喜欢喝茶" }),
      call("browser", { action: "snapshot" }),
      say("完成"),
    ],
  });
  const id = await app.start("你好", { name: "问候", mode: "yolo" });
  await using page = await openPage(conversationUrl(app, id), CHINESE);
  await button(page, "允许一次").click();
  await app.waitForEnd(id);
  await expectChinese(page, "超过 64 KB", "列出", "添加（关于你）喜欢喝茶", "读取页面");

  await page.getByRole("textbox", { name: "消息" }).fill("/export markdown ");
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByTestId("builtin-send-btn").click()]);
  const markdown = readFileSync(await download.path(), "utf8");
  expect(markdown.match(/^## .*/gm)).toEqual(["## 你", "## 智能体"]);
  expect(markdown).toContain("**jobs** 列出 (已完成)");
  expect(markdown.replace(/```.*?```/gs, "").match(SENTENCE)).toBeNull();

  await page.getByRole("button", { name: /查看用量/ }).click();
  await expectChinese(page, "第 1 轮");
});

test("what goes wrong with extensions is Chinese, as is the refusal that a critical one causes", async () => {
  await using app = await startApp({
    config: { extensions: { guard: { critical: true } } },
    script: [write("甲.txt", "一"), say("完成")],
  });
  writeFiles(app.home, {
    "agents/bare.md": "没有头部",
    "extensions/guard.ts": "export default 1;\n",
    "extensions/hooked.ts": 'export default (pi) => pi.on("agent_start", () => { throw new Error("坏了"); });\n',
    "extensions/lab.ts": 'export default (pi) => pi.registerProvider("lab", { baseUrl: "ftp://x", models: [] });\n',
  });
  const id = await app.start("你好", { name: "问候", mode: "yolo" });
  await app.waitForEnd(id);
  await using page = await openPage(conversationUrl(app, id), CHINESE);

  await page.getByText("甲.txt").first().click();
  await expectChinese(
    page,
    "默认导出不是函数",
    "agent_start 钩子出错：坏了",
    "应为以 http://",
    "关键扩展“guard”未能加载",
  );
  await visit(app, page, "/settings/extensions");
  await expectChinese(page, "默认导出不是函数");
});

test("failures, notices and the reasons on a card are Chinese in the conversation, the inbox and diagnostics", async () => {
  await using app = await startApp({
    script: [
      fail(401, { error: { message: "密钥无效" } }),
      bash("git init -q . && printf x > .git/hooks/pre-commit"),
      say("完成"),
      write("../外面.txt", "你好"),
      bash("rm -r 旧文件 && git push --force"),
    ],
  });
  const refused = await app.start("你好", { name: "拒绝" });
  await app.waitForEnd(refused);
  const hooked = await app.start("/skill:没有", { name: "钩子", mode: "yolo" });
  await app.waitForEnd(hooked);
  await app.waitForApproval(await app.start("写", { name: "写入" }));
  await app.waitForApproval(await app.start("删", { name: "删除" }));

  await using page = await openPage(conversationUrl(app, refused), CHINESE);
  await expectChinese(page, "local 拒绝访问（HTTP 401）：密钥无效。");
  await page.goto(conversationUrl(app, hooked));
  await expectChinese(page, "这里没有技能 没有", "Belay 移走了新出现的");
  await visit(app, page, "/inbox");
  await expectChinese(page, "此路径在本对话的文件夹之外", "会覆盖或删除远程仓库的历史", "拒绝访问（HTTP 401）");
  await visit(app, page, "/diagnostics");
  await expectChinese(page, "调用修改了日后可能在沙箱之外运行代码的文件");
  await visit(app, page, "/trace/ffff");
  await expectChinese(page, /ffff/);
  await visit(app, page, `/conversation/builtin/${crypto.randomUUID()}`);
  await expectChinese(page, "此对话不存在");

  const { failure } = (await app.snapshot(refused)).runs[0];
  expect(failure.message).toBe("local refused access (HTTP 401): 密钥无效.");
});

test("what is wrong with the installation is Chinese in the doctor's checks and on every settings screen", async () => {
  await using app = await startApp({
    config: ({ baseUrl }) => ({
      routes: {
        local: {
          baseUrl,
          models: [
            { id: "m1", contextWindow: 128_000 },
            { id: "m2", contextWindow: 131_072 },
          ],
        },
        keyless: { baseUrl, accounts: [{ apiKeyEnv: "UNSET_KEY" }], models: [{ id: "m3" }] },
      },
      fallbackModels: ["local/m9"],
      mcpServers: {
        lost: { command: "no-such-program", autoApprove: ["x"] },
        odd: { url: "ftp://x" },
        nested: { command: "x", args: [{}] },
      },
      channels: { bot: { type: "telegram", url: baseUrl } },
    }),
  });
  writeFiles(app.home, {
    "skills/bare/SKILL.md": "没有头部",
    "skills/local/SKILL.md": "---\nname: local\ndescription: 本地\n---\n读 /home/ming/notes/a.txt\n",
    "extensions/needy.ts": 'import x from "no-such-package";\nexport default () => x;\n',
  });
  await using page = await openPage(await app.serve(), CHINESE);
  await page.getByRole("combobox", { name: /m1/ }).click();
  await expectChinese(page, "12.8万", "131,072");

  const screens = {
    "/settings/providers": "没有密钥",
    "/settings/mcp": "找不到命令 no-such-program",
    "/settings/extensions": "它需要软件包 no-such-package",
    "/settings/skills": "没有头部信息",
    "/settings/channels": "需要机器人的令牌",
    "/settings/assistants": "找出改动中的问题",
    ...Object.fromEntries(["memory", "search", "appearance", "about"].map((name) => [`/settings/${name}`, "设置"])),
    "/schedules": "定时任务",
    "/usage": "用量",
  };
  for (const [path, words] of Object.entries(screens)) {
    await visit(app, page, path);
    await expectChinese(page, words);
  }

  await visit(app, page, "/diagnostics");
  await button(page, "开始检查").click();
  await expectChinese(page, "运行了一条命令", "备用模型 local/m9 无法使用", "MCP 服务器 lost 无法工作");

  writeFiles(app.home, { "config.json": '{ "defaultMode": "yoloo" }' });
  await button(page, "重新检查").click();
  await expectChinese(page, "第 1 行第 3 列", '你是指 "yolo" 吗？', "未检查，因为");
});

test("two folders of one name are told apart, and a refused folder and a short /compact are worded", async () => {
  await using app = await startApp({ script: () => say("好"), files: { "甲/proj/a": "", "乙/proj/a": "" } });
  await app.serve();
  let id = "";
  for (const parent of ["甲", "乙"]) {
    const workspace = join(app.workspace, parent, "proj");
    id = await app.start("你好", { name: "问候", workspace });
    await app.waitForEnd(id);
    await app.api.addSchedule({ body: { name: "日报", prompt: "总结", workspace, trigger: { every: "1d" } } });
    await app.api.addGrant({ body: { kind: "env", value: "CI", folder: workspace } });
  }
  await using page = await openPage(app.url, CHINESE);
  const bothIn = async (role) => {
    for (const name of ["甲/proj", "乙/proj"]) await page.getByRole(role).getByText(name).first().waitFor();
  };

  await bothIn("navigation");
  await button(page, /^文件夹/).click();
  await bothIn("dialog");
  await page.getByLabel("路径").fill("相对");
  await page.keyboard.press("Enter");
  await expectChinese(page, "“相对”不是完整路径。");
  for (const path of ["/inbox", "/schedules", "/settings/permissions"]) {
    await visit(app, page, path);
    await bothIn("main");
    await expectChinese(page);
  }

  await page.goto(conversationUrl(app, id));
  await page.getByRole("textbox", { name: "消息" }).fill("/compact ");
  await page.getByTestId("builtin-send-btn").click();
  await expectChinese(page, "对话还很短");
  const { conversation, runs } = await app.waitForEnd(id);
  expect([conversation.state.lastOutcome, ...runs.map(({ failure }) => failure)]).toEqual([
    "finished",
    undefined,
    undefined,
  ]);
});
