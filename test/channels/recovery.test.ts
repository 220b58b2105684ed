import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { startSlack } from "../../src/testkit/channels/slack.ts";
import { startTelegram } from "../../src/testkit/channels/telegram.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { asked } from "./asked.ts";

const KILLS = 20;

describe.each([
  ["Telegram", startTelegram],
  ["Slack", startSlack],
])("%s", (service, startChat) => {
  test("a rate limit is waited out, and a crash loses neither a notice nor what the person wrote meanwhile", async () => {
    await using chat = await startChat();
    await using app = await startApp({ script: [say("First"), say("Second")] });
    await app.serve();
    await chat.pair(app);

    chat.limitRate(0.01);
    chat.faults.push("hang");
    await app.start("One");
    await chat.waitForPost(/^Finished\n.*First/s);
    await app.kill();
    chat.write("Two");
    if ("giveUp" in chat) chat.giveUp();

    await app.serve();
    await chat.waitForPost(/Second/);
    expect(chat.posted.slice(1).map(({ text }) => text.split("\n")[0])).toEqual([
      // Slack can be asked whether a message has arrived.
      ...["Finished", ...(service === "Slack" ? [] : ["Finished (may be a repeat)"]), "Started.", "Finished"],
    ]);
    expect(asked(app)).toEqual(["One", "Two"]);
  });

  test(
    "kills at random moments take no message twice, and drop none",
    async () => {
      await using chat = await startChat();
      await using app = await startApp({
        script: ({ messages }) => say(`Did ${JSON.stringify(messages).match(/Task \d+\./)}`),
      });
      await app.serve();
      await chat.pair(app);

      const tasks = Array.from({ length: KILLS }, (_, count) => `Task ${count}.`);
      for (const task of tasks) {
        chat.write(`!new ${task}`);
        await setTimeout(Math.random() * 400);
        await app.kill();
        if (Math.random() < 0.3) chat.redeliver();
        await app.serve();
      }

      await waitFor("every task", () => asked(app).length >= KILLS);
      // A turn that is cut short three times in a row is told of as interrupted.
      for (const task of tasks) await chat.waitForPost(new RegExp(`^(Finished|Interrupted).*\\n${task}\\n`));
      expect(asked(app)).toEqual(tasks);
      const endings = chat.posted.map(({ text }) => text).filter((text) => text.startsWith("Finished\n"));
      expect(endings).toEqual([...new Set(endings)]);
    },
    20_000 + KILLS * 10_000,
  );
});

test("Slack: questions are answered by button and by reply, over new connections, and a name mentions nobody", async () => {
  await using chat = await startSlack();
  await using app = await startApp();
  writeFiles(app.home, {
    "extensions/ask.ts": `export default (pi) => pi.registerCommand("ask", { async handler(_, { ui }) {
      ui.notify(JSON.stringify([await ui.select("Which?", ["x", "y"]), await ui.input("Name?")]));
    } });`,
  });
  await app.serve();
  await chat.pair(app);

  const id = await app.start("/ask", { name: "<!channel> *now*" });
  const which = await chat.waitForPost(/Which\?/);
  expect(chat.taken.at(-1).body).toMatchObject({ text: "A question for you\n&lt;!channel&gt; *now*", mrkdwn: false });
  chat.askToReconnect();
  chat.press(which.buttons["2. y"]);
  const name = await chat.waitForPost(/Name\?/);
  chat.cutOff();
  chat.write("Quartz", { replyTo: name });

  await app.waitForSnapshot(id, ({ messages }) => JSON.stringify(messages).includes('[\\"y\\",\\"Quartz\\"]'));
  expect(chat.connections).toBe(3);
});

test("a restored backup sends and runs nothing old, and the chat must be paired again", async () => {
  await using chat = await startTelegram();
  await using app = await startApp({ script: [say("First"), say("Second")] });
  await app.serve();
  await chat.pair(app);
  chat.limitRate(3600);
  await app.waitForEnd(await app.start("One"));
  await waitFor("the limit", async () => (await app.api.listChannels({}))[0].state === "failing");
  await app.cli(["backup"]);

  await app.api.testChannel({ params: { channel: "chat" } });
  chat.write("Two");
  await chat.waitForPost(/Second/);
  await app.stop();
  expect(await app.cli(["restore"])).toMatchObject({ code: 0 });
  const before = chat.posted.length;
  chat.redeliver();
  await app.serve();
  await chat.waitUntilAcknowledged();

  expect(await app.api.listInbox({})).toContainEqual(
    expect.objectContaining({ summary: expect.stringContaining("pair it again") }),
  );
  await chat.pair(app);
  expect(chat.posted).toHaveLength(before + 1);
  expect(asked(app)).toEqual(["One"]);
  expect(app.sql("SELECT state FROM deliveries WHERE kind = 'finished'")).toEqual([{ state: "unknown" }]);
});

test("a mistake in the file of keys, then a wrong token, is a problem in the inbox until it is put right", async () => {
  await using chat = await startTelegram();
  await using app = await startApp({ config: { channels: { chat: { type: "telegram", url: chat.url } } } });
  const store = (token) =>
    writeFiles(app.home, { "credentials.json": `{ "channels": { "chat": { "token": ${token} } } }` });
  const waitForInbox = (pattern) =>
    waitFor(`${pattern}`, async () =>
      pattern.test((await app.api.listInbox({})).map(({ summary }) => summary).join("\n")),
    );

  store("unquoted");
  await app.serve();
  await waitForInbox(/^They cannot start.*credentials\.json/);
  store('"7001:revoked-long-ago"');
  await waitForInbox(/^It cannot receive.*401 \(Unauthorized\)\. Check the channel's token and address\.$/);
  store(`"${chat.setUp.token}"`);
  await waitForInbox(/^$/);
});
