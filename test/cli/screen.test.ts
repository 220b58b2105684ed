import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, gate, hang, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { EMPTY_EDITOR, KEY, onScreen } from "../../src/testkit/terminal.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";

const ENDED = /\d requests? · [\d,]+ tokens\n+─+\n› Ask/;
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const numbered = (count, name) => Array.from({ length: count }, (_, index) => `${name} ${index + 1}`);
const lastSaid = (app) => app.model.requests.at(-1).messages.findLast(({ role }) => role === "user").text;

test("the scrollback keeps what was there and each line once, through resizes, the expanded view and Ctrl-Z", async () => {
  const [first, second] = [gate(), gate()];
  const code = numbered(60, "行 🙂").map((line) => `${line}\n`);
  const items = numbered(40, "- item").map((line) => `${line}\n`);
  const parts = [say("```\n", code.slice(0, 30)), first, say(code.slice(30), "```\n\n", items), second, say("\nEnd.")];
  await using app = await startApp({ script: [bash("seq 101 130"), reply(...parts)] });
  const shell = onScreen(app, ["chat", "--mode", "auto"], { inShell: true });

  await shell.see("$");
  shell.type("echo EARLIER; belay Go\r");
  await shell.see("行 🙂 30");
  shell.type("半 written");
  await shell.see("› 半 written");
  shell.resize(50, 16);
  await shell.see(/\n─{50}\n› 半 written\n─{50}\n/);
  first.release();
  await shell.see("- item 40");
  shell.resize(120, 30);
  await shell.see(/\n─{120}\n› 半 written\n─{120}\n/);
  second.release();
  await shell.see("Receipt");

  expect(shell.all).toMatch(/● bash seq 101 130 {2}30 lines/);
  shell.type(KEY.ctrl("o"));
  await shell.see("Expanded");
  shell.type("\x1b[H");
  await shell.see("│ 115");
  shell.type("q");
  await shell.see("› 半 written");

  shell.type(KEY.ctrl("z"));
  await shell.see("Stopped");
  shell.type("stty -a | grep -o '.icanon'; fg\r");
  await shell.see(/\n icanon\n.*› 半 written/s);

  expect(shell.all).toContain("\nEARLIER\n");
  expect(shell.all).not.toContain("│ 115");
  expect(shell.all.match(/行 🙂 \d+/g)).toEqual(numbered(60, "行 🙂"));
  expect(shell.all.match(/- item \d+/g)).toEqual(numbered(40, "- item"));
  expect(shell.all.match(/半 written/g)).toHaveLength(1);
  shell.type(KEY.ctrl("c") + KEY.ctrl("d"));
  await shell.see("To go on");
  shell.type("exit\r");
  await shell.command.waitForExit();
});

test("a stray warning goes above the editor, and a crash gives the terminal back as it was", async () => {
  const crash = `process.on("SIGURG", () => console.error("Beware"));
    process.on("SIGUSR2", () => { throw new Error("Broken"); });`;
  await using app = await startApp({ files: { "crash.cjs": crash } });
  const env = { NODE_OPTIONS: `--require ${join(app.workspace, "crash.cjs")}` };
  const shell = onScreen(app, ["chat"], { inShell: true, env });
  await shell.see("$");
  shell.type("belay; printf 'after '; stty -a | grep -o '.icanon'; read -r\r");
  await shell.see(EMPTY_EDITOR);
  const chat = shell.command.descendants().findLast(({ args }) => args.includes("chat"));
  process.kill(chat.pid, "SIGURG");
  await shell.see(/\nBeware\n.*─\n› Ask/s);

  shell.type(KEY.ctrl("o"));
  await shell.see("Expanded");
  process.kill(chat.pid, "SIGUSR2");
  await shell.see(/Error: Broken.*after {2}icanon/s);
  expect(shell.terminal.buffer.active.type).toBe("normal");
  expect(shell.terminal.modes).toMatchObject({ bracketedPasteMode: false, wraparoundMode: true });
  shell.type("\rexit\r");
  await shell.command.waitForExit();
});

test("code is coloured, and with NO_COLOR nothing is", async () => {
  await using app = await startApp({ script: () => say("```js\nconst a = 1 < 2;\n```") });
  const [plain, coloured] = [{ NO_COLOR: "1" }, {}].map((env) => onScreen(app, ["chat", "Go"], { env }));
  for (const chat of [plain, coloured]) await chat.see("const a = 1 < 2;");

  expect(coloured.command.stdout).toContain("\x1b[35mconst");
  expect(plain.command.stdout).not.toMatch(/\[[34]\d(;[\d;]+)?m/);
});

test("the editor completes files and commands, folds a paste, recalls messages and opens $EDITOR", async () => {
  const files = { "src/说明 one.md": "", "shot.png": Buffer.from(PNG, "base64") };
  await using app = await startApp({ script: () => say("Noted."), files });
  writeFiles(app.home, { "prompts/polish.md": "Polish it" });
  await app.run(["From yesterday"]);
  const chat = onScreen(app, ["chat"], { env: { EDITOR: "sed -i s/yesterday/today/" } });

  await chat.see(EMPTY_EDITOR);
  await waitFor("the earlier message", () => {
    chat.type(KEY.up);
    return chat.visible.includes("› From yesterday");
  });
  chat.type(KEY.ctrl("g"));
  await chat.see("› From today");
  chat.type(" @说");
  await chat.see("→ src/说明 one.md");
  chat.type(KEY.tab);
  const pasted = numbered(500, "row\t").join("\n");
  chat.type(`@shot.png ${KEY.paste(pasted)}`);
  await chat.see("[paste #1 +500 lines]");
  chat.type(KEY.enter);
  await chat.see(/\+ shot.png\n.*Noted\..*1 request/s);
  expect(lastSaid(app)).toContain(`From today @"src/说明 one.md" @shot.png ${pasted}`);

  chat.type("/pol");
  await chat.see("→ polish");
  chat.type(KEY.enter);
  await waitFor("the template", () => lastSaid(app) === "Polish it");
});

test("a memory that is refused opens again as it was typed, and Ctrl-C there ends only the editor", async () => {
  const editor = 'if grep -q 2000 "$1"; then echo Reopened; read -r _; else seq 2000 > "$1"; fi';
  await using app = await startApp({ files: { "editor.sh": editor } });
  const shell = onScreen(app, ["chat"], { inShell: true, env: { EDITOR: `sh ${join(app.workspace, "editor.sh")}` } });
  await shell.see("$");
  shell.type("belay; echo left with $?\r");

  await shell.send("/memory ");
  await shell.see("About you");
  shell.type(KEY.enter);
  await shell.see("open it again");
  shell.type("y");
  await shell.see("Reopened");
  shell.type(KEY.ctrl("c"));
  await shell.see(/failed\..*› Ask/s);
  shell.type(KEY.ctrl("d"));
  await shell.see("left with 0");
  shell.type("exit\r");
  await shell.command.waitForExit();
});

test("a chat that only looks at the page's conversation leaves its jobs running", async () => {
  await using app = await startApp({ script: [say("Hello.")] });
  const conversationId = await app.start("From the page");
  const params = { conversationId };
  await app.waitForSnapshot(conversationId, ({ runs }) => runs[0]?.outcome);
  const chat = onScreen(app, ["chat", "--conversation", conversationId]);
  await chat.see("Hello.");

  await app.api.runShell({ params, body: { command: "sleep 600", background: true } });
  await app.waitForSnapshot(conversationId, ({ runs }) => runs[1]?.outcome);
  chat.type(KEY.ctrl("d"));
  await chat.command.waitForExit();
  expect(await app.api.listJobs({ params })).toMatchObject([{ status: "running" }]);
});

test("a second Enter steers, and Up takes a queued message back", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, bash("true")), say("Steered.")] });
  const chat = onScreen(app, ["chat", "Go", "--mode", "auto"]);
  await held.reached;

  await chat.send("Turn left");
  await chat.see("Queued: Turn left");
  chat.type(KEY.up);
  await chat.see("› Turn left");
  chat.type(" now\r");
  await chat.see("Queued: Turn left now");
  chat.type(KEY.enter);
  await chat.see("Steering: Turn left now");
  held.release();
  await chat.see("Steered.");
  expect(lastSaid(app)).toBe("Turn left now");
});

test("a plan is approved as a draft, whose turn asks, delegates and is applied", async () => {
  const script = [
    say("I will write a.txt."),
    call("update_plan", { plan: [{ step: "Write it", status: "in_progress" }] }),
    call("ask", { questions: [{ question: "Which rope?", options: ["Thin", "Thick"] }, { question: "How long?" }] }),
    call("task", { description: "Scout", prompt: "Look around" }),
    say("The scout's report"),
    write("a.txt", "rope\n"),
    say("Done."),
  ];
  await using app = await startApp({ script });
  const chat = onScreen(app, ["chat"]);

  await chat.see(EMPTY_EDITOR);
  for (const mode of ["Auto-Accept Edits", "Auto", "Plan"]) {
    chat.type(KEY.shiftTab);
    await chat.see(`  ${mode} · local/m1`);
  }
  await chat.send("Plan it");
  await chat.answer("Approve the plan?", "d");
  await chat.answer("2  Thick", "2");
  await chat.answer("(2 of 2)", "十 metres\r");
  await chat.see("/draft reviews it");
  expect(chat.all).toMatch(/▸ Write it.*● ask.*Thick.*十 metres.*● task Scout/s);
  expect(app.exists("a.txt")).toBe(false);

  await chat.send("/subagents ");
  await chat.see("→ Scout");
  chat.type(KEY.enter);
  await chat.see("The scout's report");
  chat.type("q");
  await chat.send("/draft ");
  await chat.see("read the diff");
  chat.type("d");
  await chat.see(/1 \+ rope.*Esc closes/s);
  chat.type("q");
  await chat.see("apply it");
  chat.type("a");
  await chat.see("Applied 1 file");
  expect(app.read("a.txt")).toBe("rope\n");
});

test("a script's YOLO mode is asked about before anything is sent, and its turn can be rewound", async () => {
  await using app = await startApp({
    script: [write("a.txt", "a"), say("Wrote it."), write("b.txt", "b"), say("No.")],
  });
  await app.run(["Write a", "--mode", "yolo"]);
  const chat = onScreen(app, ["chat", "--continue", "Write b"]);

  await chat.answer("Stay in YOLO mode?", "n");
  expect(chat.all).toMatch(/› Write a.*Wrote it\./s);
  await chat.answer("Approval needed", "t");
  await chat.see("What should the agent do instead?");
  chat.type("Leave it\r");
  await chat.see(/No\..*Refused/s);
  expect(app.exists("b.txt")).toBe(false);
  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("Leave it");

  await chat.send("/rewind ");
  for (const [shown, keys] of [
    ["1. Write a", KEY.down + KEY.enter],
    ["both files", "b"],
    ["delete    a.txt", "y"],
  ]) {
    await chat.see(shown);
    chat.type(keys);
  }
  await chat.see(/Rewound: 1 file changed\..*› Write a/s);
  expect(app.exists("a.txt")).toBe(false);
});

test("a paused script's YOLO mode is asked about before its budget", async () => {
  const script = [write("a.txt", "a"), write("b.txt", "b")];
  await using app = await startApp({ script, config: { budgets: { conversation: { tokens: 1000 } } } });
  await app.run(["Go", "--mode", "yolo"]);
  const chat = onScreen(app, ["chat", "--continue"]);

  await chat.answer("Stay in YOLO mode?", "n");
  await chat.answer("The budget has paused the turn", "y");
  await chat.see(/Approval needed\nwrite .*b.txt/);
});

test("a turn moves from the page to the terminal and back, and attach ends with it", async () => {
  await using app = await startApp({ script: [write("a.txt", "a"), write("b.txt", "b"), say("Both.")] });
  const id = await app.start("From the page");
  await app.waitForApproval(id);

  const chat = onScreen(app, ["chat"]);
  await chat.send("/inbox ");
  await chat.see("→ E2E");
  chat.type(KEY.enter);
  await chat.answer(/Approval needed\nwrite .*a.txt/, "y");
  await chat.see(/Approval needed\nwrite .*b.txt/);
  chat.type(KEY.ctrl("d"));
  await chat.see("The turn goes on");
  await chat.command.waitForExit();

  const attached = onScreen(app, ["attach", id]);
  await attached.see(/Approval needed\nwrite .*b.txt/);
  await app.answer(await app.waitForApproval(id), "once");
  expect((await attached.command.waitForExit()).code).toBe(0);
  await attached.see(/Both\..*Receipt/s);
  expect(attached.all).not.toContain("Approval needed");
  expect(await app.api.listConversations({ query: {} })).toHaveLength(1);
});

test("/page hands a turn that began with no server to one, with the terminal's flags", async () => {
  await using app = await startApp({ script: [reply(say("Slowly"), hang()), bash("touch a.txt"), say("Done.")] });
  const chat = onScreen(app, ["chat", "Go", "--allow", "bash"], { size: [200, 24] });
  await chat.see("Slowly");
  await chat.send("/page ");
  await chat.see("/conversation/builtin/");
  await chat.command.waitForExit();

  app.url = /http\S+/.exec(chat.all)[0];
  const { runs } = await app.waitForSnapshot(
    app.sql("SELECT id FROM conversations")[0].id,
    ({ runs }) => runs[1]?.outcome,
  );
  expect(runs[1].outcome).toBe("finished");
  expect(app.exists("a.txt")).toBe(true);
  await app.cli(["serve", "--stop"]);
});

test("with no model it walks the person through adding one, and never shows the key", async () => {
  await using app = await startApp({ script: () => say("Hello."), config: null });
  const chat = onScreen(app, ["chat", "Hi"]);

  for (const [shown, keys] of [
    ["Where does the model run?", "OpenAI-compatible server"],
    ["→ OpenAI-compatible server", KEY.enter],
    ["The address of", `${app.model.baseUrl}\r`],
    ["Your key for", "made-up-key"],
    ["•".repeat(11), KEY.enter],
    ["Which model?", KEY.down + KEY.enter],
  ]) {
    await chat.see(shown);
    chat.type(keys);
  }
  await chat.see(ENDED);
  expect(chat.visible).toMatch(/› Hi\n\nHello\..*openai-compatible\/m2/s);
  expect(chat.command.stdout).not.toContain("made-up");
  expect(app.model.requests.at(-1).headers.authorization).toBe("Bearer made-up-key");
});

test("one who leaves the setup after adding a server goes on with its first model", async () => {
  await using app = await startApp({ script: () => say("Hello."), config: null });
  const chat = onScreen(app, ["chat", "Hi"]);

  for (const [shown, keys] of [
    ["Where does the model run?", "OpenAI-compatible server"],
    ["→ OpenAI-compatible server", KEY.enter],
    ["The address of", `${app.model.baseUrl}\r`],
    ["Your key for", KEY.enter],
    ["Which model?", KEY.escape],
    ["Where does the model run?", KEY.escape],
  ]) {
    await chat.see(shown);
    chat.type(keys);
  }
  await chat.see(ENDED);
  expect(chat.visible).toMatch(/› Hi\n\nHello\..*openai-compatible\/m1/s);
});

test("after a kill, a chat answers the card that was left, and says what became of a command", async () => {
  await using app = await startApp({ script: [bash("touch began; sleep 600"), say("Noted.")] });
  const first = onScreen(app, ["chat", "Go"]);
  const kill = ({ command }) => {
    process.kill(command.descendants().findLast(({ args }) => args.includes("chat")).pid, "SIGKILL");
    return command.waitForExit();
  };
  await first.see("Approval needed");
  await kill(first);

  const second = onScreen(app, ["chat", "--continue"]);
  await second.answer("Approval needed", "y");
  await waitFor("the command", () => app.exists("began"));
  await kill(second);

  const third = onScreen(app, ["chat", "--continue"]);
  await third.answer("may have happened", "y");
  await third.send("/continue");
  await third.see("Noted.");
  expect(app.sql("SELECT state FROM effects")).toEqual([{ state: "completed" }]);
});

test("a spent budget is renewed with one key, and a batch is allowed in part", async () => {
  const script = [reply(write("a.txt", "a"), write("b.txt", "b")), say("Done.")];
  await using app = await startApp({ script, config: { budgets: { conversation: { tokens: 1000 } } } });
  const chat = onScreen(app, ["chat", "Go"], { size: [80, 40] });

  await chat.answer("Approval needed for 2 calls", "s");
  await chat.see("Allow which calls?");
  chat.type("2\r");
  await chat.answer("The budget has paused the turn", "y");
  await chat.see("Done.");
  expect([app.exists("a.txt"), app.exists("b.txt")]).toEqual([false, true]);
});

test("another agent's own commands are offered and sent, and what it cannot do is not offered", async () => {
  await using app = await startWithPuppet({ script: [write("a.txt", "a"), say("Done."), reply(hang())] });
  const chat = onScreen(app, ["chat", "--agent", "modelled", "Go"]);
  await chat.answer("Approval needed", "y");
  await chat.see(ENDED);

  chat.type("/tid");
  await chat.see(/→ tidy +Tidies up/);
  chat.type(KEY.enter);
  await waitFor("the command", () => lastSaid(app).includes("/tidy"));
  await chat.send("Later");
  await chat.see("Queued: Later\n  ↑ takes it back");
  chat.type(KEY.escape);
  await chat.see("Stopped");

  await chat.send("/rewind ");
  await chat.see("1. Go");
  chat.type(KEY.down + KEY.enter);
  await chat.see("delete    a.txt");
});

test("attach follows a turn that the page steers, and Enter leaves a message that is being edited there", async () => {
  const [first, second] = [gate(), gate()];
  const script = [reply(first, bash("true")), reply(say("Left, "), second, say("then.")), say("One."), say("Two.")];
  await using app = await startApp({ script });
  const conversationId = await app.start("Go", { mode: "auto" });
  const chat = onScreen(app, ["attach", conversationId]);
  await first.reached;
  await chat.see("Working");

  await app.api.sendMessage({ params: { conversationId }, body: { text: "Turn left", steer: true } });
  first.release();
  await chat.see(/Steered: .*› Turn left\n\nLeft,/s);

  await chat.send("Half a thought");
  await chat.see("Queued: Half a thought");
  const [{ id: queuedId }] = (await app.snapshot(conversationId)).conversation.state.queue;
  const change = (body) => app.api.changeQueued({ params: { conversationId, queuedId }, body });
  await change({ editing: true });
  second.release();
  await chat.see(/then\.\n.*tokens\n+ {2}Being edited in the app: Half a thought\n {2}↑ takes it back/s);

  // Ctrl-Enter, since a plain Enter that arrives together with the next keys would start a line.
  chat.type("\x1b[13;5u");
  await chat.send("/rename Waiting");
  await chat.see('now "Waiting"');
  await change({ editing: false, text: "A whole thought" });
  await chat.see("One.");
  expect(lastSaid(app)).toBe("A whole thought");
});

test("after Esc, Enter sends the queued messages in their order", async () => {
  await using app = await startApp({ script: [reply(say("Slowly"), hang()), say("One."), say("Two.")] });
  const chat = onScreen(app, ["chat", "Go"]);
  await chat.see("Slowly");
  for (const text of ["First", "Second"]) await chat.send(text);
  await chat.see("Queued: Second");
  chat.type(KEY.escape);
  await chat.see("Enter sends");
  chat.type(KEY.enter);
  await chat.see(/› First\n\nOne\..*› Second\n\nTwo\./s);
});

test("rows say what came of a call and expand, and a subagent's card is told of behind them", async () => {
  const held = gate();
  const calls = reply(bash("seq 42 42"), bash("seq 101 160"), call("grep", { pattern: "rope" }));
  const task = reply(held, call("task", { description: "Scout", prompt: "Look" }));
  const script = [calls, task, bash("touch x"), say("Report"), say("Done."), bash("seq 201 203"), say("Again.")];
  await using app = await startApp({ script, files: { "a.txt": "rope\n".repeat(3) } });
  const chat = onScreen(app, ["chat", "Go", "--allow", "bash:seq", "--allow", "grep"]);
  await chat.see(/→ 42.*60 lines.*grep rope {2}\d lines/s);

  chat.type(KEY.ctrl("o"));
  await chat.see("Expanded");
  chat.type("\x1b[D");
  await chat.see(/^● bash seq 101 160.*\n {2}│ 101/);
  held.release();
  await chat.see("A card waits");
  chat.type("q");
  await chat.answer('The subagent "Scout" asks', "y");
  await chat.see(/Done\..*Receipt/s);
  expect(app.exists("x")).toBe(true);

  await chat.send("/expand ");
  await chat.send("More");
  await chat.see(/│ 201\n {2}│ 202\n {2}│ 203\n\nAgain\./);
});

test("a paste that is too long comes back folded, one within the limit is sent whole, and a memory is saved", async () => {
  await using app = await startApp({ script: () => say("Noted.") });
  const chat = onScreen(app, ["chat"], { env: { EDITOR: "sed -i 1iTea" } });
  await chat.send("/memory ");
  await chat.see("→ About you");
  chat.type(KEY.enter);
  await chat.see("Saved");

  const lines = (count) => numbered(count, "a line of a log\t").join("\n");
  chat.type(KEY.paste(lines(50_000)));
  await chat.see("[paste #1 +50000 lines]");
  chat.type(KEY.enter);
  await chat.see(/the most is 1,000,000 characters.*› \[paste #1 \+50000 lines\]/s);

  chat.type(KEY.ctrl("c") + KEY.paste(lines(2000)) + KEY.ctrl("g"));
  await chat.see("[paste #1 +2001 lines]");
  chat.type(KEY.enter);
  await chat.see("Noted.");
  expect(lastSaid(app)).toContain(`Tea\n${lines(2000)}`);
  expect((await app.cli(["memory"])).stdout).toContain("Tea");
});
