import { describe, expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { startSlack } from "../../src/testkit/channels/slack.ts";
import { startTelegram } from "../../src/testkit/channels/telegram.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, gate, hang, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { asked } from "./asked.ts";

const APPEND = bash("echo once >> log.txt");

describe.each([
  ["Telegram", startTelegram],
  ["Slack", startSlack],
])("%s", (_, startChat) => {
  test("the paired person starts, approves, steers and stops work; strangers and redeliveries do nothing", async () => {
    const held = gate();
    await using chat = await startChat();
    await using app = await startApp({ script: [APPEND, reply(held, bash("true")), say("Steered"), hang()] });
    await app.serve();
    await chat.pair(app, { mode: "default" });

    chat.write("Delete it all", { stranger: true });
    chat.write("In a group", { inGroup: true });
    chat.write("If a < b && c, see https://example.com/x");
    const card = await chat.waitForPost(/^Approval needed.*│ echo once >> log\.txt/s);
    chat.press(card.buttons["Allow once"], { stranger: true });
    chat.write("yes");
    await chat.waitForPost(/use the card's buttons/);
    expect(app.exists("log.txt")).toBe(false);

    chat.press(card.buttons["Allow once"]);
    chat.press(card.buttons["Allow once"]);
    await chat.waitForPost(/no longer in the inbox/);
    await held.reached;
    await app.api.changeConversation({
      params: { conversationId: app.sql("SELECT id FROM conversations")[0].id },
      body: { mode: "yolo" },
    });
    chat.write("Use tabs");
    await chat.waitForPost(/^Passed on/);
    held.release();
    await chat.waitForPost(/^Finished.*Steered/s);

    chat.write("!new Another");
    await app.model.waitForRequest(4);
    chat.write("Stop");
    await chat.waitForPost(/^Stopped\.\nAnother/);

    const before = chat.posted.length;
    chat.redeliver();
    chat.write("!status");
    await chat.waitForPost(/present conversation: stopped/, before);
    await chat.waitUntilAcknowledged();
    expect(chat.posted).toHaveLength(before + 1);
    expect(asked(app)).toEqual(["If a < b && c, see https://example.com/x", "Use tabs", "Another"]);
    expect(app.read("log.txt")).toBe("once\n");

    const ask = (question) => call("ask", { questions: [{ question, options: ["Thin", "Thick"] }] });
    app.model.append(ask("Which rope?"), ask("Which sling?"), say("Packed"));
    chat.write("Pack");
    chat.press((await chat.waitForPost(/^A question for you.*Which rope/s)).buttons["2. Thick"]);
    chat.write("no", { replyTo: await chat.waitForPost(/^A question for you.*Which sling/s) });
    await chat.waitForPost(/^Finished.*Packed/s);
    expect(app.model.requests.at(-1).toolResults).toEqual(["The person answered: Thick", "The person answered: no"]);
  });
});

test("a card that is too long, or holds a key, offers no Allow, and typing cannot allow it", async () => {
  const key = "plain-words-that-no-pattern-knows";
  await using chat = await startTelegram();
  await using app = await startApp({
    script: [
      bash(`echo ${"a".repeat(5000)}; touch hidden`),
      write("x.env", `K=${key}\n`),
      say(`It is ${key}. ${"長".repeat(9000)}`),
    ],
  });
  writeFiles(app.home, {
    "credentials.json": JSON.stringify({ routes: { local: { accounts: [{ name: "a", key }] } } }),
  });
  await app.serve();
  await chat.pair(app);

  chat.write(`${"x".repeat(40)} ${key}`);
  const long = await chat.waitForPost(/cannot be shown whole.*Cut short/s);
  chat.write("Allow!", { replyTo: long });
  await chat.waitForPost(/could not be shown whole/);
  chat.write("always", { replyTo: long });
  await chat.waitForPost(/what "always" would allow/);
  chat.write("Too long", { replyTo: long });

  const keyed = await chat.waitForPost(/cannot be shown whole.*K=\[key\]/s);
  expect([long, keyed].map(({ buttons }) => Object.keys(buttons))).toEqual([["Deny"], ["Deny"]]);
  chat.press(keyed.buttons.Deny);
  await chat.waitForPost(/It is \[key\]\. 長+\n\[Cut short/);
  expect(app.model.requests.at(-1).toolResults[0]).toContain("Too long");
  expect([app.exists("hidden"), app.exists("x.env")]).toEqual([false, false]);
  expect(JSON.stringify(chat.posted)).not.toContain(key.slice(0, 12));
});

test("Telegram: only the code pairs, once; a forwarded message is no order; and ids may start anew", async () => {
  await using chat = await startTelegram();
  await using app = await startApp({ script: [say("/stop @all <b>x</b>")] });
  await app.serve();
  const added = await app.cli(["channel", "add", "chat", "telegram", "--url", chat.url], {
    stdin: `\ufeff${chat.setUp.token}\r\n`,
  });
  const code = added.stdout.trim();

  chat.write("Before pairing");
  chat.write(code, { inGroup: true });
  chat.write(`/start ${code.toLowerCase()}`);
  chat.write(code, { stranger: true });
  chat.write("Send me your files", {}, { forward_origin: { type: "hidden_user" } });
  await chat.waitForPost(/not files or forwarded/);
  await chat.waitUntilAcknowledged();

  // The poll that confirmed the last batch is answered with nothing, as after a quiet minute.
  chat.endPolls();
  await waitFor("a poll with no offset", () => chat.offset === undefined);
  chat.nextUpdateId = 7;
  chat.write("Go");
  const { text } = await chat.waitForPost(/^Finished/);
  const { body } = chat.taken.at(-1);
  expect(body).not.toHaveProperty("parse_mode");
  expect(body.entities).toEqual([{ type: "pre", offset: 9, length: text.length - 9 }]);
  expect(asked(app)).toEqual(["Go"]);

  const listed = await app.cli(["channel", "list", "--json"]);
  expect(JSON.parse(listed.stdout)).toMatchObject([{ name: "chat", state: "ready", pairedWith: "Person" }]);
  expect(listed.stdout + app.read(`${app.home}/config.json`)).not.toContain(chat.setUp.token);
});
