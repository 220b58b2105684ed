import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { seedHome } from "../../bench/seed.ts";
import { openHome } from "../../src/host/base/home.ts";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { bash, fail, gate, hang, reply, say, think } from "../../src/testkit/model-server/script.ts";
import { extension, install } from "../extensions/bench.ts";
import {
  answer,
  button,
  card,
  composer,
  conversationUrl,
  finished,
  pickModel,
  said,
  see,
  send,
  storedConversation,
  storedMessages,
  transcript,
} from "./steps.ts";

const openPage = shareBrowser();

const UUID = expect.stringMatching(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);

test("a plain message gets its own folder and the documented rows, and deleting it removes them all", async () => {
  await using app = await startApp({ script: [say("Hello back")] });
  await using page = await openPage(await app.serve());
  const began = Date.now();
  const moment = expect.toSatisfy((at) => at >= began && at <= Date.now());

  expect(await page.locator("[data-agent-backend=builtin]").getAttribute("data-agent-selected")).toBe("true");
  await send(page, "Hello there");
  await finished(page);

  const conversation = storedConversation(app);
  expect(page.url()).toBe(`${app.address.origin}/conversation/builtin/${conversation.id}`);
  expect(conversation).toMatchObject({
    id: UUID,
    name: "Hello there",
    type: "builtin",
    model: "m1",
    status: "finished",
    created_at: moment,
    updated_at: moment,
    extra: {
      sessionMode: "default",
      sessionId: expect.any(String),
      lastTokenUsage: { totalTokens: expect.toSatisfy((tokens) => tokens > 0) },
      model: { id: "local", useModel: "m1", name: "local", baseUrl: app.model.baseUrl, platform: expect.any(String) },
    },
  });
  const messages = storedMessages(app);
  const shared = { id: UUID, conversation_id: conversation.id, msg_id: expect.any(String), created_at: moment };
  const done = { ...shared, type: "text", status: "finish", active: 1 };
  expect(messages).toMatchObject([
    { ...done, position: "right", parent_id: null, content: { content: "Hello there" } },
    { ...done, position: "left", parent_id: messages[0].id, content: { content: "Hello back" } },
  ]);
  expect(existsSync(conversation.extra.workspace)).toBe(true);

  await button(page, /^Actions for/).click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Name", { exact: true }).fill("Greetings");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Greetings" }).waitFor();
  expect(storedConversation(app).name).toBe("Greetings");

  await button(page, /^Actions for/).click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  expect(await page.getByRole("dialog").innerText()).toContain("its own folder");
  await button(page, "Delete").click();
  await page.waitForURL(`${app.address.origin}/`);

  expect(app.sql("SELECT id FROM conversations UNION ALL SELECT id FROM messages")).toEqual([]);
  expect(existsSync(conversation.extra.workspace)).toBe(false);
});

test("thinking and text show while they stream, and are stored", async () => {
  const [midThought, midText] = [gate(), gate()];
  const script = [
    reply(think("Weighing ", "it up."), midThought, say("First **half**"), midText, say(", second half.")),
  ];
  await using app = await startApp({ script });
  await using page = await openPage(await app.serve());

  await send(page, "Think first");
  await see(page, "Weighing it up.");
  midThought.release();
  await see(page, "First half");
  expect(storedConversation(app).status).toBe("running");

  await page.reload();
  await see(page, "First half");
  midText.release();
  await finished(page);

  expect(await page.locator("[data-position=left]").innerText()).toBe("First half, second half.");
  await button(page, /^Thought for/).click();
  await see(page, "Weighing it up.");
  expect(storedMessages(app).slice(1)).toMatchObject([
    { type: "thinking", content: { content: "Weighing it up.", status: "done", duration: expect.any(Number) } },
    { type: "text", status: "finish", content: { content: "First **half**, second half." } },
  ]);
});

test("Stop ends the model's request and marks the reply, and Continue picks the turn up", async () => {
  await using app = await startApp({ script: [reply(say("Half a thought"), hang()), say("The rest")] });
  await using page = await openPage(await app.serve());

  await send(page, "Go on");
  await see(page, "Half a thought");
  await send(page, "Never mind this");
  await button(page, "Remove from the queue").click();
  await page.getByText("Never mind this").waitFor({ state: "detached" });

  await button(page, "Stop").click();
  await see(page, /^Stopped after/);
  await see(page, "This reply was cut off.");
  await app.model.requests[0].closed;
  expect(storedMessages(app)[1].status).toBe("canceled");

  await button(page, "Continue").click();
  await finished(page);
  await see(page, "The rest");
  expect(JSON.stringify(app.model.requests.map(({ body }) => body))).not.toContain("Never mind this");
});

test("a killed extensions' process shows as a failure, and the next message works", async () => {
  await using app = await startApp({ script: [reply(say("Starting"), hang()), say("Back again")] });
  install(app, { "idle.ts": extension("") });
  await using page = await openPage(await app.serve());

  await send(page, "First");
  await see(page, "Starting");
  for (const pid of app.extensionPids()) process.kill(pid, "SIGKILL");

  await transcript(page).getByRole("alert").waitFor();
  await page.getByRole("img", { name: "Interrupted" }).waitFor();
  expect(storedConversation(app).status).toBe("error");
  expect(app.sql("SELECT seq FROM events WHERE type = 'error'")).toHaveLength(1);

  await send(page, "Second");
  await finished(page);
  await see(page, "Back again");
  expect(storedConversation(app).status).toBe("finished");
});

test("a provider's failure shows once with its layer and request id, and another model takes the next message", async () => {
  const refusal = fail(401, { error: { message: "Bad key" } }, { "x-request-id": "req-77" });
  await using app = await startApp({ script: [refusal, say("Fine now")] });
  await using page = await openPage(await app.serve());

  await send(page, "Try");
  await see(page, /^Failed after/);
  expect(await transcript(page).getByRole("alert").innerText()).toMatch(/Model provider.*Request id req-77/);

  await pickModel(page, "m2");
  await page.getByRole("combobox", { name: "Model: m2" }).waitFor();
  await page.getByRole("switch", { name: "Network" }).click();
  await page.getByRole("switch", { checked: true }).waitFor();
  await send(page, "Again");
  await finished(page);

  expect(app.model.requests.at(-1).body.model).toBe("m2");
  expect(storedConversation(app).extra).toMatchObject({ network: true, model: { useModel: "m2" } });
});

test("markup, script links, images and escape codes in a reply stay text, and nothing is fetched", async () => {
  await using app = await startApp();
  await app.serve();
  const bait = `${app.address.origin}/bait.png`;
  app.model.append(
    say(
      `<img src="${bait}" onerror="document.title='run'">\n\n<script>document.title='run'</script>\n\n`,
      `[click me](javascript:document.title='run') and ![chart](${bait}) and ![far](${app.model.origin}/far.png)\n\n`,
      "\u001b[31mred\u001b]0;title\u0007\n\n| a | b |\n| - | - |\n| 1 | 2 |\n\n```js\nconst tag = '<b>';\n```\n",
    ),
  );
  await using page = await openPage(app.url);
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));

  await send(page, "Show <i>me</i>");
  await finished(page);
  await page.getByText("click me").click();
  await page.locator("pre span[style*=keyword]").first().waitFor();

  const text = await transcript(page).innerText();
  expect(text).toContain("Show <i>me</i>");
  expect(text).toContain(`<img src="${bait}" onerror="document.title='run'">`);
  expect(text).toContain("<script>document.title='run'</script>");
  expect(text).toContain("␛[31mred␛]0;title␇");
  expect(await transcript(page).locator("img, script, a, b, i").count()).toBe(0);
  expect(await transcript(page).getByRole("cell").allInnerTexts()).toEqual(["1", "2"]);
  expect(await page.title()).not.toBe("run");
  expect(fetched.filter((url) => url.endsWith(".png"))).toEqual([]);
});

test("the list follows a stream only while the reader is at its end", async () => {
  const held = gate();
  const paragraphs = (from) => Array.from({ length: 60 }, (_, index) => `Paragraph ${from + index}.\n\n`);
  await using app = await startApp({ script: [reply(say(paragraphs(0)), held, say(paragraphs(60)))] });
  await using page = await openPage(await app.serve());
  const toEnd = () => transcript(page).evaluate((list) => list.scrollHeight - list.clientHeight - list.scrollTop);
  const top = () => transcript(page).evaluate((list) => list.scrollTop);

  await send(page, "Talk");
  await see(page, "Paragraph 59.");
  await expect.poll(toEnd, { timeout: 10_000 }).toBeLessThan(2);

  await transcript(page).evaluate((list) => list.scrollTo(0, 300));
  await button(page, "Jump to the latest").waitFor();
  held.release();
  await see(page, "Paragraph 119.");
  expect(await top()).toBe(300);

  await button(page, "Jump to the latest").click();
  await finished(page);
  await expect.poll(toEnd, { timeout: 10_000 }).toBeLessThan(2);
});

test("a link to a recent message leaves the list there, and not at its end", async () => {
  await using app = await startApp({ script: [say("Line.\n\n".repeat(80))] });
  const id = await app.start("The question");
  const { messages } = await app.waitForEnd(id);
  await using page = await openPage(`${conversationUrl(app, id)}&message=${messages[0].id}`);

  await button(page, "Jump to the latest").waitFor();
  await transcript(page).locator("[aria-current]").getByText("The question").waitFor();
  expect(await transcript(page).evaluate((list) => list.scrollTop)).toBe(0);
});

test("4,000 messages show few rows, take a new one, page back without a jump, and open at an early one", async () => {
  await using app = await startApp({ script: [say("A fresh reply")] });
  const [id] = await seedHome(openHome(app.env), { messages: 4000, workspace: app.workspace });
  await app.serve();
  await using page = await openPage(conversationUrl(app, id));
  const rowCount = () => page.locator("[data-position]").count();
  const topOf = async (text) => Math.round((await page.getByText(text).boundingBox()).y);

  await see(page, "(#3999)");
  expect(await rowCount()).toBeLessThan(40);

  const earlier = gate();
  await page.route(/before=.*limit=100$/, (route) => earlier.pass().then(() => route.continue()));
  await transcript(page).hover();
  await page.mouse.wheel(0, -300);
  await button(page, "Jump to the latest").waitFor();
  await transcript(page).evaluate((list) => list.scrollTo(0, 0));
  await earlier.reached;
  await see(page, "(#3900)");
  const top = await topOf("(#3900)");
  earlier.release();
  await see(page, "(#3899)");
  await expect.poll(async () => Math.abs((await topOf("(#3900)")) - top)).toBeLessThan(2);

  await composer(page).pressSequentially("Still there?");
  await page.keyboard.press("Enter");
  await see(page, "Still there?");
  await app.waitForEnd(id);
  await see(page, "A fresh reply");

  const [early] = app.sql("SELECT id FROM messages WHERE content LIKE '%(#1003)%'");
  await page.goto(`${conversationUrl(app, id)}&message=${early.id}`);
  await transcript(page).locator("[aria-current]").getByText("(#1003)").waitFor();
  await expect.poll(() => topOf("(#1003)")).toSatisfy((y) => y > 50 && y < 400);
  expect(await rowCount()).toBeLessThan(40);
});

test("two conversations in two windows share no approval, stop, model, entry or session", async () => {
  await using app = await startApp({ script: [bash("touch left.txt")] });
  const left = await app.start("Left asks");
  await app.waitForApproval(left);
  app.model.append(reply(say("Right talks"), hang()), say("Left is done"), say("Right again"));
  const right = await app.start("Right asks");
  await using one = await openPage(conversationUrl(app, left));
  await using other = await openPage(conversationUrl(app, right));

  await card(one).waitFor();
  await see(other, "Right talks");
  expect(await card(other).count()).toBe(0);

  await pickModel(other, "m2");
  await button(other, "Stop").click();
  await see(other, /^Stopped after/);
  await answer(one, "touch left.txt");
  await finished(one);
  await send(other, "Right once more");
  await said(other, ["Right asks", expect.stringContaining("Right talks"), "Right once more", "Right again"]);
  await said(one, ["Left asks", "Left is done"]);

  const [leftBody, rightBody] = app.model.requests.slice(-2).map(({ body }) => body);
  expect([leftBody.model, rightBody.model, app.exists("left.txt")]).toEqual(["m1", "m2", true]);
  expect(JSON.stringify(leftBody)).not.toContain("Right asks");
  expect(JSON.stringify(rightBody)).not.toContain("Left asks");

  const sessions = app.sql("SELECT DISTINCT extra ->> 'sessionId' AS id FROM conversations");
  expect(sessions).toEqual([{ id: expect.any(String) }, { id: expect.any(String) }]);
  const entriesOf = (id) => JSON.stringify(app.sql("SELECT * FROM agent_entries WHERE conversation_id = ?", id));
  expect([left, right].map((id) => entriesOf(id).match(/(Left|Right) asks/g))).toEqual([["Left asks"], ["Right asks"]]);
});

test("a typed command shows its output as it comes, and a compaction leaves the history readable", async () => {
  await using app = await startApp({
    script: [say("word ".repeat(30_000)), say("Second reply")],
    side: say("The gist"),
  });
  const conversationId = await app.start("First");
  const params = { conversationId };
  await app.waitForEnd(conversationId);
  await app.send(conversationId, "Second");
  await app.waitForEnd(conversationId);
  await using page = await openPage(conversationUrl(app, conversationId));

  await app.api.runShell({ params, body: { command: "echo $((6 * 7)); until [ -e go ]; do sleep 0.05; done" } });
  await page.getByRole("img", { name: "Your command" }).waitFor();
  await page.getByRole("region", { name: "Output" }).getByText("42").waitFor();
  await page.reload();
  await page
    .getByRole("region", { name: "Output" })
    .getByText(/^42\s*$/)
    .waitFor();
  app.write({ go: "" });
  await app.waitForEnd(conversationId);

  await app.api.compact({ params, body: {} });
  await button(page, "Earlier messages were summarised").click();
  await see(page, "The gist");
  await transcript(page).hover();
  await page.mouse.wheel(0, -1_000_000);
  await see(page, /^First$/);
});
