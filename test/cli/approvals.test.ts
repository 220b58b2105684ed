import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";
import { parseAnswer } from "../../src/cli/approvals/answer.ts";
import { drawCard } from "../../src/cli/approvals/card.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, edit, gate, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";

async function answer(run, nth, keys) {
  await run.waitForOutput("Allow? [", nth);
  run.type(keys);
}

test("a host is asked about while its command waits", async () => {
  const { url } = await serve((_, response) => response.end("pong"));
  await using app = await startApp({ script: [bash(`curl -s ${url}`), say("Done")] });
  const run = app.spawn(["run", "--mode", "auto", "Go"], { terminal: true });

  await answer(run, 1, "y\r");
  expect((await run.waitForExit()).code).toBe(0);
  expect(run.text).toContain(`to reach ${new URL(url).host}`);
  expect(app.model.requests.at(-1).toolResults).toEqual(["pong"]);
});

test("once, always and deny with a reason, also when stdin was piped", async () => {
  await using app = await startApp({
    files: { "a.txt": "old\n" },
    script: [read("a.txt"), read("a.txt"), edit("a.txt", "old", "new"), bash("rm -rf a.txt"), say("Done")],
  });
  const run = app.spawn(["run", "Change it"], { terminal: true, stdin: "piped" });

  await answer(run, 1, "a\r");
  await answer(run, 2, "y\r");
  await answer(run, 3, "n it is still needed\r");

  expect((await run.waitForExit()).code).toBe(0);
  expect(app.read("a.txt")).toBe("new\n");
  expect(run.text).toContain(`edit ${join(app.workspace, "a.txt")}`);
  expect(run.text).toContain("│ -old\n  │ +new");
  expect(run.text).toContain("│ rm -rf a.txt\n  Risk: destructive\n  ! `rm` deletes files.\n");
  expect(run.text).toMatch(/always allow, in this conversation: \w/);
  expect(JSON.stringify(app.model.requests.at(-1).body)).toContain("it is still needed");
});

test("some calls of a batch can be picked, and keys typed earlier answer nothing", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, write("a", "a"), write("b", "b")), say("Done")] });
  const run = app.spawn(["run", "Write"], { terminal: true });
  await held.reached;
  run.type("yes\r");
  await run.waitForOutput("yes");
  held.release();

  await answer(run, 1, "2\r");

  expect((await run.waitForExit()).code).toBe(0);
  expect([app.exists("a"), app.exists("b")]).toEqual([false, true]);
});

test("Ctrl-C at the question stops the run", async () => {
  await using app = await startApp({ script: [write("a", "a")] });
  const run = app.spawn(["run", "Write"], { terminal: true });

  await answer(run, 1, "\x03");

  expect((await run.waitForExit()).code).toBe(130);
  expect(app.exists("a")).toBe(false);
  expect(app.model.requests).toHaveLength(1);
});

test("a question that expires goes away, and the run says how to go on", async () => {
  await using app = await startApp({ script: [write("a", "a")], config: { approvals: { timeoutSeconds: 0.5 } } });
  const run = app.spawn(["run", "Write"], { terminal: true });

  expect((await run.waitForExit()).code).toBe(1);
  expect(run.text).toMatch(/To go on: belay run --conversation \S{36}\n$/);
  expect(app.exists("a")).toBe(false);
});

test("a card shows the risk and the reasons, and offers always only where the host does", () => {
  const preview = { kind: "command", command: "rm x\ny   allow once", cwd: "/w" };
  const item = { index: 0, tool: "bash", preview, risk: "destructive", reasons: [{ text: "It runs unconfined." }] };

  const card = stripVTControlCharacters(drawCard({ items: [item] }));

  expect(card).toContain("bash in /w\n  │ rm x\n  │ y   allow once\n  Risk: destructive\n  ! It runs unconfined.\n");
  expect(card).not.toContain("always");
});

test("a card for a batch says which calls its always leaves out", () => {
  const item = (command, always) => ({
    tool: "bash",
    preview: { kind: "command", command, cwd: "/w" },
    reasons: [],
    always,
  });
  const card = stripVTControlCharacters(drawCard({ items: [item("ls", "read-only `ls` commands"), item("rm x")] }));

  expect(card).toContain('│ ls\n2. bash in /w\n  │ rm x\n  "Always" allows this call only once.\n');
  expect(card).toContain("always allow, in this conversation: read-only `ls` commands");
});

test.each(["", "yes but not b", "a", "0", "3", "1-2", "never mind"])("the unclear answer %j is asked again", (line) => {
  expect(parseAnswer(line, [{ index: 0 }, { index: 4 }])).toBeUndefined();
});

test("numbers count the calls on the card, not those of the batch", () => {
  expect(parseAnswer("1", [{ index: 2 }, { index: 4 }])).toEqual({ choice: "once", except: [4] });
});

test("a terminal starts in the default mode, and is asked to approve a plan", async () => {
  const script = [write("a", "a"), say("Made"), say("1. Write b"), write("b", "b"), say("Done")];
  await using app = await startApp({ script, config: { defaultMode: undefined } });
  expect((await app.run(["Write"], { terminal: true })).code).toBe(0);

  const run = app.spawn(["run", "Plan it", "--mode", "plan"], { terminal: true });
  await run.waitForOutput("carry it out in Auto mode?");
  run.type("y\r");
  expect((await run.waitForExit()).code).toBe(0);
  expect([app.read("a"), app.read("b")]).toEqual(["a", "b"]);
});
