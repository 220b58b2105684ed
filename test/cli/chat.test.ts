import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, gate, hang, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { EMPTY_EDITOR, KEY, onScreen } from "../../src/testkit/terminal.ts";

test("a chat on a screen takes a paste, an approval, a queued message, Esc, a shell command and another model", async () => {
  const held = gate();
  const script = [
    reply(say("**Plums** 李子 🙂\n\n\x1b]0;title\x07 &#27;[2J &#27;[8m"), held, write("plan.txt", "pick")),
    say("Written."),
    reply(say("Slowly"), hang()),
    say("Seen."),
  ];
  await using app = await startApp({ script });
  const chat = onScreen(app, ["chat"]);

  await chat.see(EMPTY_EDITOR);
  chat.type(`never mind${KEY.ctrl("c")}${KEY.up}${KEY.ctrl("e")} at all`);
  await chat.see("› never mind at all");
  chat.type(`${KEY.ctrl("c")}${KEY.paste("Write\r\ta plan")}${KEY.enter}`);
  await chat.see(/Plums 李子 🙂\n\n␛\]0;title␇ .*\[2J .*\[8m/);

  // A message that is being written keeps the keys, however long the pause.
  chat.type("Go on, ");
  await chat.see("› Go on,");
  held.release();
  await chat.see("Tab turns to this card");
  chat.type("yay");
  await chat.see("› Go on, yay");
  chat.type(KEY.enter);
  await chat.answer("Approval needed", "y");
  expect(chat.bells).toBe(1);

  await chat.see("Slowly");
  chat.type(KEY.escape);
  await chat.see("Stopped. To go on: /continue");
  await chat.send("!echo $((6 * 7))");
  await chat.see(/│ 42\n(?!.*Working)/s);
  await chat.send("/mode wild");
  await chat.see("Use one of default");
  await chat.send("/model local/m2");
  await chat.see("Default · local/m2");
  await chat.send("Look");
  await chat.see(/Seen\.\n\n.*1 request/);
  chat.type(KEY.ctrl("d"));

  expect((await chat.command.waitForExit()).code).toBe(0);
  expect(app.read("plan.txt")).toBe("pick");
  expect(chat.all).toMatch(/● write plan.txt {2}\+1 -0\n.*Written\..*added +plan.txt.*› Go on, yay\n\nSlowly/s);
  for (const code of ["]0;title", "[2J", "[3J", "[8m"]) expect(chat.command.stdout).not.toContain(`\x1b${code}`);
  expect(app.model.requests[0].messages[0].text).toBe("Write\n\ta plan");
  expect(app.model.requests.at(-1).model).toBe("m2");
  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("Its result:\\n42");
});

test("a message that is begun under a card does not answer it, and is printed if the chat ends", async () => {
  await using app = await startApp({ script: [write("a.txt", "a")] });
  const chat = onScreen(app, ["chat", "Go"]);

  await chat.answer("a  always allow", "add tests");
  await chat.see(/Tab turns to this card.*› add tests/s);
  process.kill(chat.command.descendants().findLast(({ args }) => args.includes("chat")).pid, "SIGTERM");
  await chat.command.waitForExit();
  await chat.see("Not sent:\nadd tests");
  expect(app.exists("a.txt")).toBe(false);
});

test("typed lines with no screen go on after a backslash, and a paste is one message", async () => {
  await using app = await startApp({ script: [say("Noted.")] });
  const chat = onScreen(app, ["chat"], { env: { TERM: "dumb" } });

  await chat.see(/^>$/m);
  chat.type("One\\\rTwo\rThree\r");
  await chat.see("Noted.");
  expect(app.model.requests[0].messages[0].text).toBe("One\nTwo\nThree");
});

test("a message that a terminal queues in the server runs with that terminal's flags", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, say("One")), bash("touch two.txt"), say("Two")] });
  await app.serve();
  const chat = onScreen(app, ["chat", "Go", "--allow", "bash"]);
  await held.reached;

  await chat.send("Then this");
  await chat.see("Queued: Then this");
  held.release();
  await chat.see("Two");
  expect(app.exists("two.txt")).toBe(true);
});

test("run takes an assistant, a thinking level and attachments, and a piped chat goes on from there", async () => {
  const config = { assistants: { picker: { model: "local/m2" } } };
  const files = { "list.txt": "plums", "more/a": "" };
  await using app = await startApp({ script: [say("One"), say("Two"), say("Three")], config, files });

  await app.run(["Go", "--assistant", "picker", "--thinking", "LOW", "--attach", "list.txt", "--attach", "more"]);
  const [{ id, extra }] = app.sql("SELECT id, extra FROM conversations");
  const attachedDirs = [join(app.workspace, "more")];
  expect(JSON.parse(extra)).toMatchObject({ thinking: "low", model: { useModel: "m2" }, attachedDirs });

  const upload = join(app.home, "conversations", id, "uploads/list.txt");
  expect(app.read(upload)).toBe("plums");
  expect(app.model.requests[0].messages[0].text).toContain(upload);

  const chat = await app.cli(["chat", "--conversation", id.slice(0, 6)], { stdin: "\ufeffAgain\r\n\r\nOnce more\r\n" });
  expect(chat).toMatchObject({ code: 0, stdout: "Two\nThree\n" });
  expect((await app.cli(["Fix the tests"])).stderr).toContain("belay run");
});
