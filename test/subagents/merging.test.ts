import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, fail, gate, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { aionrs, installStandIn } from "../agents/subjects.ts";
import { numbered } from "../drafts/place.ts";
import { cast, explore, heardBy, requestsOf, task, teamOf } from "./cast.ts";

const TEXT = numbered(30);
const files = { "a.txt": TEXT };
const change = (line: number, to: string) => edit("a.txt", `line ${line}\n`, `${to}\n`);

test("writers work apart and are merged, a conflict goes to the parent with both sides, and a rewind takes all back", async () => {
  const [second, third] = [gate(), gate()];
  const script = cast({
    Lead: [
      reply(task("One"), task("Two"), task("Three"), task("Broken")),
      ({ toolResults }) =>
        call("task", {
          description: "Settle",
          prompt: "Settle it",
          task_id: /task_id (\w+)/.exec(toolResults[2] ?? "")?.[1],
        }),
      say("Done"),
    ],
    One: [
      change(2, "one"),
      write("new.txt", "new"),
      () => Promise.all([second.reached, third.reached]).then(() => say("Did one")),
    ],
    Two: [change(20, "two"), reply(second, say("Did two"))],
    Three: [
      change(2, "three"),
      reply(third, say("Did three")),
      bash("sed -i '/^<<<</,/^>>>>/c both' a.txt"),
      say("Settled"),
    ],
    Broken: [write("half.txt", "half"), fail(400)],
  });
  await using app = await startApp({ script, files });
  const id = await app.start("Lead", { mode: "auto" });
  await app.waitForSnapshot(id, ({ messages }) => JSON.stringify(messages).includes("Belay merged 2 files"));
  expect(app.read("a.txt")).toBe(TEXT.replace("line 2\n", "one\n"));
  second.release();
  third.release();

  const { runs } = await app.waitForEnd(id);
  const [, two, three, broken] = requestsOf(app, "Lead")[1]?.toolResults ?? [];
  expect(two).toContain('Belay merged 1 file: "a.txt".');
  expect(three).toMatch(/for a conflict: "a.txt".*subagent changed it:.*\+three\n.*meanwhile:.*\+one\n/s);
  expect(broken).toContain("Its changes to 1 file are not merged");
  expect(app.read("a.txt")).toBe(TEXT.replace("line 2\n", "both\n").replace("line 20\n", "two\n"));
  expect(runs[0]?.receipt?.files).toMatchObject([{ path: "a.txt" }, { path: "new.txt" }]);
  expect(app.exists("half.txt")).toBe(false);
  expect([await app.api.listDrafts({ query: {} }), await app.api.listInbox()]).toMatchObject([
    [],
    [{ kind: "finished" }],
  ]);

  expect(await app.cli(["rewind", "--yes"])).toMatchObject({ code: 0 });
  expect([app.read("a.txt"), app.exists("new.txt")]).toEqual([TEXT, false]);
  await app.api.deleteConversation({ params: { conversationId: id } });
  expect(readdirSync(join(app.home, "drafts"))).toEqual([]);
});

test("a writer's draft spares it no question that its parent would be asked", async () => {
  const script = cast({
    Lead: [task("Write"), say("Done")],
    Write: [write("b.txt", "b"), bash("touch c.txt"), write(".belay/config.json", "{}"), say("Tried")],
  });
  await using app = await startApp({ script });

  expect(await app.run(["--mode", "auto_edit", "Lead"])).toMatchObject({ code: 3 });
  expect(["b.txt", "c.txt", ".belay"].map((path) => app.exists(path))).toEqual([true, false, false]);
});

test("the team of a draft works in that draft, and the person's folder stays as it is", async () => {
  const script = cast({
    Lead: [change(2, "lead"), task("Write"), explore("Look"), say("Done")],
    Write: [bash("sed -i 's/^lead$/lead and child/' a.txt"), say("Wrote")],
    Look: [read("a.txt"), say("Seen")],
  });
  await using app = await startApp({ script, files });

  const { code, stderr } = await app.run(["--draft", "Lead"]);
  expect(code, stderr).toBe(0);
  expect(heardBy(app, "Look")).toContain("lead and child");
  expect(app.read("a.txt")).toBe(TEXT);
  await app.cli(["draft", "apply", "--yes"]);
  expect(app.read("a.txt")).toBe(TEXT.replace("line 2\n", "lead and child\n"));
});

test("the built-in agent leads other agents in a folder of its own, and a read-only one changes nothing", async () => {
  const steps = {
    Lead: [
      reply(
        task("Ask aionrs", { subagent_type: "rust" }),
        task("Ask ACP", { subagent_type: "acp" }),
        task("Ask reader", { subagent_type: "reader" }),
      ),
      say("Done"),
    ],
    "Ask aionrs": [aionrs.bash("echo one > one.txt"), say("From aionrs")],
    "Ask ACP": [bash("echo two > two.txt"), say("From ACP")],
    "Ask reader": [aionrs.bash("echo three > three.txt"), say("From the reader")],
  };
  await using app = await startWithPuppet({ script: cast(steps) });
  installStandIn(app);
  const define = (fields: string): string => `---\ndescription: Helps.\n${fields}\n---\nHelp.`;
  writeFiles(app.home, {
    "agents/rust.md": define("agent: aionrs"),
    "agents/acp.md": define("agent: modelled\nmodel: local/m2"),
    "agents/reader.md": define("agent: aionrs\nreadonly: true"),
  });
  const id = await app.start("Lead", { mode: "auto", workspace: undefined });

  const { conversation } = await app.waitForEnd(id);
  expect(heardBy(app, "Lead")).toMatch(/From aionrs.*From ACP.*From the reader/s);
  expect(readdirSync(conversation.extra.workspace).sort()).toEqual(["one.txt", "two.txt"]);
  expect(await teamOf(app, id)).toMatchObject([{ type: "aionrs" }, { type: "modelled", model: "m2" }, { model: "m1" }]);
  expect(conversation.state.usage.requests).toBe(8);
});
