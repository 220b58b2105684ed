import { readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, edit, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { GIT, shell } from "../checkpoints/place.ts";
import { numbered, withoutOverlays } from "../drafts/place.ts";
import { addAxe, findViolations } from "./axe.ts";
import { button, conversationUrl, finished, panel, pickFolder, send } from "./steps.ts";

const openPage = shareBrowser();
const PIXEL = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
const SERVER = `require("http").createServer((_, reply) => reply.end(require("fs").readFileSync("a.txt"))).listen(8123)`;

const fileIn = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

async function openReview(app: App, options = {}) {
  const id = await app.start("Change it", { draft: true });
  await app.waitForEnd(id);
  return openPage(`${conversationUrl(app, id)}&draft`, options);
}

async function tabTo(page: Page, target: Locator) {
  await target.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`Tab does not reach ${target}`);
}

test("by keyboard alone, lines are commented on, a conflict is handed over, and the result is applied", async () => {
  await using app = await startApp({
    files: { "a.txt": numbered(9) },
    script: [
      edit("a.txt", "line 2\n", "agent\n"),
      say("Done"),
      say("Noted"),
      bash("sed -i '/^<<<</,/^>>>>/c both' a.txt"),
      say("Settled"),
    ],
  });
  await using page = await openReview(app);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  await tabTo(page, button(page, "Comment on removed line 2"));
  await press("ArrowDown", "Enter");
  await page.locator("textarea:focus").waitFor();
  await page.keyboard.type("These three");
  await press("Escape", "ArrowDown", "ArrowDown", "Shift+Enter");
  await page.getByRole("textbox", { name: "Comment: Lines 2–4" }).and(page.locator(":focus")).waitFor();
  await press("Control+Enter");
  await finished(page, 2);
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain(
    "a.txt:2-4\n> agent\n> line 3\n> line 4\n\nThese three",
  );

  // The person comes back from their editor.
  const mine = numbered(9).replace("line 2\n", "mine\n");
  app.write({ "a.txt": mine });
  await page.evaluate(() => window.dispatchEvent(new Event("focus")));
  await fileIn(page, "In your folder meanwhile").getByText("mine").waitFor();
  await fileIn(page, "In the draft").getByText("agent").waitFor();
  expect(await button(page, "Apply ticked").isDisabled()).toBe(true);
  await addAxe(page);
  expect(await findViolations(page)).toEqual([]);

  await tabTo(page, button(page, "Hand to the agent"));
  await press("Enter");
  await finished(page, 3);
  await fileIn(page, "a.txt").getByText("both").waitFor();
  expect(app.read("a.txt")).toBe(mine);
  await tabTo(page, page.getByRole("checkbox", { name: "Apply a.txt" }));
  await press("Control+Enter", "Tab", "Tab", "Tab", "Enter");
  await page.getByText("1 file applied").waitFor();
  expect(app.read("a.txt")).toBe(mine.replace("mine", "both"));

  await button(page, "Undo").and(page.locator(":enabled")).waitFor();
  await press("Tab", "Enter");
  await page.getByText("The apply was undone").waitFor();
  expect(app.read("a.txt")).toBe(mine);
});

test.each(["overlay", "copy"])(
  "as %s, files that are not text show what became of them, and the draft is tried and kept",
  async (kind) => {
    await using app = await startApp({
      files: {
        "a.txt": "real\n",
        "old.txt": "old\n",
        "run.sh": "true\n",
        "server.js": SERVER,
        "package.json": '{"scripts":{"dev":"node server.js"}}',
      },
      script: [
        bash(
          `echo drafted > a.txt; mv old.txt moved.txt; chmod 755 run.sh; ln -s a.txt link; echo ${PIXEL} | base64 -d > 'a #1.gif'`,
        ),
        say("Done"),
      ],
    });
    if (kind === "copy") app.env.BELAY_BWRAP = withoutOverlays(app.root);
    const sh = (command: string) => shell(app.workspace, app.env, command);
    sh(`git init -q; git add -A; ${GIT} commit -qm first`);
    await using page = await openReview(app);

    await fileIn(page, "moved.txt").getByText("Moved from old.txt.").waitFor();
    await fileIn(page, "run.sh").getByText("It can now be run.").waitFor();
    await fileIn(page, "link").getByText("A symbolic link to a.txt").waitFor();
    expect(
      await page
        .getByRole("img", { name: "a #1.gif" })
        .evaluate((image) => image.decode().then(() => image.naturalWidth)),
    ).toBe(1);
    expect(await page.getByText("Conversation folder").count()).toBe(0);

    await button(page, /^Try it/).click();
    await expect.poll(() => page.getByLabel("The command that starts it").inputValue()).toBe("npm run dev");
    await button(page, "Start").click();
    const address = await panel(page)
      .getByRole("link", { name: /^Open port 8123/ })
      .getAttribute("href");
    expect(await (await fetch(address)).text()).toBe("drafted\n");
    await button(page, "Stop the job").click();

    await button(page, "Keep as a branch…").click();
    await page.getByLabel("Branch", { exact: true }).fill("kept");
    await button(page, "Make the branch").click();
    await page.getByText("Kept as the branch kept.").waitFor();
    expect([String(sh("git show kept:a.txt")).trim(), app.read("a.txt")]).toEqual(["drafted", "real\n"]);

    await page.getByRole("checkbox", { name: "Apply a.txt" }).uncheck();
    await button(page, "Apply 4 files").click();
    await page.getByText("4 files applied").waitFor();
    expect([app.read("a.txt"), app.exists("old.txt"), readlinkSync(join(app.workspace, "link"))]).toEqual([
      "real\n",
      false,
      "a.txt",
    ]);
    expect(statSync(join(app.workspace, "run.sh")).mode & 0o777).toBe(0o755);

    await button(page, "Discard…").click();
    await button(page, "Discard").click();
    await page.getByText("Nothing to review").waitFor();
    expect([await app.api.listDrafts({ query: {} }), app.read("a.txt")]).toEqual([[], "real\n"]);
  },
);

test("a comment outlives its lines, and ticked hunks do not outlive theirs", async () => {
  await using app = await startApp({
    files: { "a.txt": numbered(30) },
    script: [
      reply(edit("a.txt", "line 2\n", "top\n"), edit("a.txt", "line 29\n", "bottom\n")),
      say("Done"),
      edit("a.txt", "top\n", "other\n"),
      say("Done"),
      say("Noted"),
    ],
  });
  await using page = await openReview(app);
  await button(page, "Comment on line 2").click();
  await panel(page).getByRole("textbox").fill("Not this word");
  await page.getByRole("checkbox", { name: "Change 2 of 2" }).uncheck();
  await send(page, "Go on");
  await page.getByText("These lines of a.txt have changed since").waitFor();
  await finished(page, 2);
  expect(await button(page, "Apply ticked").isDisabled()).toBe(true);

  await button(page, "Send 1 comment").click();
  await finished(page, 3);
  expect(app.model.requests.at(-1).messages.at(-1).text).toContain("> top\nNot this word");
});

test("a draft of 2,100 files and a diff of 20,000 lines draws only their start, and is applied whole", async () => {
  await using app = await startApp({
    script: [bash("seq 20000 > 0-long.txt; mkdir many; for n in $(seq 2099); do echo $n > many/$n; done"), say("Done")],
  });
  await using page = await openReview(app);
  await panel(page).getByText("2100 files changed").waitFor();
  expect(await panel(page).getByRole("checkbox").count()).toBe(101);

  const long = fileIn(page, "0-long.txt");
  await long.getByRole("button").click();
  await long.getByRole("button", { name: /^Show 1000 more lines/ }).click();
  await expect.poll(() => long.locator("tr").count()).toBe(1499);

  await button(page, "Apply all").click();
  await page.getByText("2100 files applied").waitFor();
  expect(app.read("many/999")).toBe("999\n");
});

test("several drafts are compared across a restart, one is applied, and the rest go only on request", async () => {
  const priced = (id: string, input: number) => ({ id, cost: { input, output: input } });
  await using app = await startApp({
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, models: [priced("m1", 1), priced("m2", 100)] } },
    }),
    files: { "a.txt": "old\n", "package.json": '{"scripts":{"test":"grep -q m2 a.txt"}}' },
    script: ({ model, toolResults }) =>
      toolResults.length > 0 ? say(`Done by ${model}`) : reply(write("a.txt", `${model}\n`), bash("npm test")),
  });
  await using page = await openPage(await app.serve());
  await pickFolder(page, app.workspace);
  await page.getByRole("switch", { name: "Draft" }).click();
  await button(page, "Try several").click();
  await button(page, "One more").click();
  await button(page, "One more").click();
  expect(await button(page, "One more").isDisabled()).toBe(true);
  await button(page, "Remove Draft 4").click();
  await page.reload();
  await page.getByText("The task runs as 3 drafts").waitFor();
  await send(page, "Name yourself");
  await button(page, "Apply").nth(2).waitFor();

  const { pathname } = new URL(page.url());
  await page.context().close();
  await app.restart();
  await using again = await openPage(`${app.address.origin}${pathname}?token=${app.address.token}`);
  const [first, second] = [fileIn(again, "Draft 1"), fileIn(again, "Draft 2")];
  await first.getByText("exited 1").waitFor();
  await second.getByText("passed").waitFor();
  await fileIn(again, "a.txt").getByText("The same as draft 1.").waitFor();
  const costs = await Promise.all(
    [first, second].map(async (card) => Number(/\$([\d.]+)/.exec(await card.innerText())[1])),
  );
  expect(costs[1]).toBeGreaterThan(costs[0] * 50);
  await addAxe(again);
  expect(await findViolations(again)).toEqual([]);

  await second.getByRole("button", { name: "Apply" }).click();
  await first.getByText("1 conflict").waitFor();
  expect([app.read("a.txt"), (await app.api.listDrafts({ query: {} })).length]).toEqual(["m2\n", 2]);
  await button(again, "Discard the rest…").click();
  await button(again, "Discard").click();
  await again.getByRole("dialog").waitFor({ state: "detached" });
  expect([app.read("a.txt"), await app.api.listDrafts({ query: {} })]).toEqual(["m2\n", []]);
  await first.getByText("Discarded").waitFor();
  await second.getByText("All applied").waitFor();
});

test("a schedule's draft waits in the inbox, fits a phone in Chinese, and is not deleted unawares", async () => {
  await using app = await startApp({ script: [write("a-rather/long/path/to/some/file.txt", "new\n"), say("Done")] });
  await app.serve();
  await using page = await openPage(app.url);
  await pickFolder(page, app.workspace);
  await page.getByRole("link", { name: "Schedules" }).click();
  await button(page, "New schedule").click();
  await page.getByLabel("Task").fill("Tidy up");
  await page.getByRole("textbox", { name: "When" }).fill("every 2h");
  await page.getByRole("checkbox", { name: /^Work on a draft/ }).check();
  await button(page, "Save").click();
  await button(page, "Run now").click();

  await using phone = await openPage(app.url, { locale: "zh-CN", viewport: { width: 360, height: 640 } });
  await phone.getByRole("link", { name: "审阅草稿" }).click();
  await button(phone, "评论第 1 行").click();
  await phone.getByRole("textbox", { name: "评论：第 1 行" }).fill("好");
  for (const name of ["丢弃…", "发送 1 条评论", "全部应用"]) {
    const { x, y, width, height } = await button(phone, name).boundingBox();
    expect([name, x >= 0 && x + width <= 360 && y + height <= 640]).toEqual([name, true]);
  }
  await phone.context().close();

  await button(page, /^Actions for Tidy up/).click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await page.getByText("Its draft has 1 changed file that you have not applied.").waitFor();
  await button(page, "Delete").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect([await app.api.listConversations(), app.exists("a-rather")]).toEqual([[], false]);
});

test("another agent competes with the built-in one, and the list leads to its review", async () => {
  await using app = await startWithPuppet({ script: [write("a.txt", "built in\n"), say("Done")] });
  await using page = await openPage(await app.serve());
  await pickFolder(page, app.workspace);
  await page.getByRole("switch", { name: "Draft" }).click();
  await button(page, "Try several").click();
  await page.getByRole("group", { name: "Draft 2" }).getByLabel("Agent").selectOption("puppet");
  await send(page, JSON.stringify([{ shell: "echo by the puppet > a.txt" }]));

  await fileIn(page, "Draft 2")
    .getByRole("heading", { name: /^Puppet/ })
    .waitFor();
  await fileIn(page, "a.txt").getByText("built in").waitFor();
  await fileIn(page, "a.txt").getByText("by the puppet").waitFor();
  await button(page, /^Actions for .*\(puppet/).click();
  await page.getByRole("menuitem", { name: "Review the draft" }).click();
  await button(page, "Apply all").click();
  await page.getByText("1 other draft of this task is still there.").waitFor();
  expect(app.read("a.txt")).toBe("by the puppet\n");
});
