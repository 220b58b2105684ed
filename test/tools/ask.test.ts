import { expect, test } from "vitest";
import { composeItem } from "../../src/host/away/channels/notices.ts";
import { readReplies } from "../../src/protocol/questions.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, reply, say, write } from "../../src/testkit/model-server/script.ts";

const PORT = { question: "Which port?", options: ["2", "8080"] };
const NAME = { question: "What is it called?" };
const ask = (...questions) => call("ask", { questions });
const plan = (...statuses) =>
  call("update_plan", { plan: statuses.map((status, at) => ({ step: `Step ${at}`, status })) });

test.for([
  [[PORT], "1", ["2"]],
  [[PORT], " 2 ", ["2"]],
  [[PORT], "3000; or any", ["3000; or any"]],
  [[PORT], "no", ["no"]],
  [[PORT, NAME], "1; Rope", ["2", "Rope"]],
  [[PORT, NAME], "8080\r\n\r\nA; B\n", ["8080", "A; B"]],
  [[PORT, NAME], "As you like", ["As you like"]],
])("%j answered with %j", ([questions, typed, replies]) => {
  expect(readReplies(questions, typed)).toEqual(replies);
});

test("a question has a card of its own, outlives a crash in the inbox, and allows nothing", async () => {
  const options = [{ label: "Red", description: "warm" }, "Blue"];
  await using app = await startApp({
    script: [
      reply(write("a.txt", "a"), call("AskUserQuestion", { question: "Colour?", options }), write("b.txt", "b")),
      say("Done"),
    ],
  });
  const id = await app.start("Paint it");
  const writes = await app.waitForApproval(id);
  expect(writes.items.map(({ tool }) => tool)).toEqual(["write", "write"]);
  await expect(app.answer(writes, { choice: "once", replies: ["Red"] })).rejects.toThrow("0 questions");
  await app.answer(writes, { choice: "once", except: [2] });
  await app.waitForSnapshot(id, ({ approvals }) => approvals[0]?.items[0].tool === "ask");

  await app.kill();
  await app.serve();
  const [item] = await app.api.listInbox({});
  expect(item).toMatchObject({ kind: "question", summary: "Colour?" });
  const { notice, buttons } = composeItem(item, undefined, { fits: () => true, hideKeys: (text) => text });
  expect(notice.text).toMatch(/Colour\?.*1\. Red: warm.*2\. Blue/s);
  expect(buttons.map(({ answer }) => answer)).toEqual(["Red: warm", "Blue"]);

  expect((await app.cli(["inbox", "answer", item.id, "2"])).code).toBe(0);
  await app.waitForEnd(id);
  expect(app.model.requests).toHaveLength(2);
  expect(app.model.requests[1].toolResults[1]).toBe("The person answered: Blue");
  expect([app.exists("a.txt"), app.exists("b.txt")]).toEqual([true, false]);
});

test("with nobody to answer the model goes on, and its checklist is shown and outlives a summary", async () => {
  await using app = await startApp({
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, models: [{ id: "m1", contextWindow: 20_000 }] } },
    }),
    script: [plan("completed", "in_progress"), ask(PORT), reply(say("word ".repeat(14_000)), call("ls")), say("Done")],
    side: say("A summary."),
  });
  const { code, stderr } = await app.run(["Go"]);

  expect(code).toBe(0);
  expect(stderr).toContain("• Plan\n  [x] Step 0\n  [>] Step 1\n");
  expect(app.model.requests[2].toolResults[1]).toMatch(/Nobody can answer.*assumption, state it/);
  const { messages, briefings } = app.model.requests[3];
  expect(messages.flatMap(({ calls }) => calls.map(({ name }) => name))).not.toContain("update_plan");
  expect(briefings).toEqual([expect.stringContaining("[x] Step 0\n[>] Step 1")]);
});

test("a terminal answers questions, and edits the plan before it has it carried out as a draft", async () => {
  await using app = await startApp({ script: [ask(PORT, NAME), say("1. Use tabs"), write("a.txt", "a"), say("Done")] });
  const run = app.spawn(["run", "--mode", "plan", "Go"], {
    terminal: true,
    env: { EDITOR: "sed -i.old s/tabs/spaces/" },
  });

  for (const [seen, keys] of [
    ["A number or your own words", "8080"],
    ["Your answer (", ""],
    ["Approve the plan", "e"],
    ["Approve the edited plan", "d"],
  ]) {
    await run.waitForOutput(seen);
    run.type(`${keys}\r`);
  }
  expect((await run.waitForExit()).code).toBe(0);
  expect(app.model.requests[1].toolResults[0]).toMatch(/Which port\?\n→ 8080\nWhat is it called\?\n→ No answer/);
  expect(app.model.requests[2].messages.at(-1).text).toMatch(/edited the plan.*\n1\. Use spaces$/s);
  expect(app.exists("a.txt")).toBe(false);
  expect((await app.cli(["draft", "apply", "--yes"])).code).toBe(0);
  expect(app.read("a.txt")).toBe("a");
});
