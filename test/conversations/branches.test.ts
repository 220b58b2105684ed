import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail, gate, hang, read, reply, say } from "../../src/testkit/model-server/script.ts";

const texts = ({ messages }) => messages.filter(({ type }) => type === "text").map(({ content }) => content.content);
const heard = (request) => request.messages.filter(({ role }) => role !== "tool").map(({ text }) => text);
const echo = ({ messages }) => say(`Re: ${messages.at(-1).text.slice(0, 20)}`);

async function turn(app, conversationId, body) {
  await app.api.sendMessage({ params: { conversationId }, body });
  return app.waitForEnd(conversationId);
}

test("steering takes over between two steps, ahead of follow-ups, and the queue can be edited until then", async () => {
  const held = gate();
  await using app = await startApp({ files: { a: "A" }, script: echo });
  app.model.append(reply(held, read("a")));
  const conversationId = await app.start("First", { mode: "yolo" });
  const params = { conversationId };
  await held.reached;

  for (const id of ["later", "last", "now", "next"]) {
    await app.api.sendMessage({ params, body: { id, text: id, steer: id.startsWith("n") } });
  }
  await app.api.changeQueued({ params: { ...params, queuedId: "last" }, body: { text: "sooner", index: 0 } });
  held.release();
  const { runs } = await app.waitForEnd(conversationId);

  expect(runs.map(({ steered }) => steered)).toEqual([true, undefined, undefined, undefined, undefined]);
  expect(app.model.requests.map(({ messages }) => messages.at(-1).text)).toEqual([
    "First",
    "now",
    "next",
    "sooner",
    "later",
  ]);
  expect(app.model.requests[1].toolResults).toEqual([expect.stringContaining("A")]);
});

test("an edited message starts a branch, and either branch can be taken up again, also after a restart", async () => {
  await using app = await startApp({ script: echo, side: say("They asked for plums.") });
  const conversationId = await app.start("Root");
  const params = { conversationId };
  await app.waitForEnd(conversationId);
  const apples = (await turn(app, conversationId, { text: "Apples" })).messages[2];
  await turn(app, conversationId, { text: "More apples" });

  const edited = await turn(app, conversationId, { text: "Plums", replaces: apples.id });
  expect(texts(edited)).toEqual(["Root", "Re: Root", "Plums", "Re: Plums"]);
  expect(heard(app.model.requests.at(-1))).toEqual(["Root", "Re: Root", "Plums"]);
  expect(await app.api.listJunctions({ params })).toMatchObject([
    {
      ways: [
        { text: "Apples", active: false },
        { text: "Plums", active: true },
      ],
    },
  ]);

  await app.restart();
  await app.api.switchBranch({ params, body: { messageId: apples.id, summarise: true } });
  const back = await app.waitForEnd(conversationId);
  expect(back.conversation.state.turn).toBe(3);
  expect(back.messages.at(-1).content.summary).toContain("They asked for plums.");
  expect(app.model.sideRequests[0].messages[0].text).toContain("Plums");

  await turn(app, conversationId, { text: "On" });
  expect(heard(app.model.requests.at(-1)).slice(4)).toEqual([
    "More apples",
    "Re: More apples",
    expect.stringContaining("They asked for plums."),
    "On",
  ]);

  await app.api.switchBranch({ params, body: { messageId: edited.messages[2].id } });
  await turn(app, conversationId, { text: "Again" });
  expect(heard(app.model.requests.at(-1))).toEqual(["Root", "Re: Root", "Plums", "Re: Plums", "Again"]);
});

test("Stop ends a compaction and a branch summary at the socket, and a compaction keeps the history readable", async () => {
  let side = hang();
  await using app = await startApp({
    config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", contextWindow: 20_000 }] } } }),
    script: echo,
    side: () => side,
  });
  const filler = "filler ".repeat(3000);
  const conversationId = await app.start(`Early ${filler}`);
  const params = { conversationId };
  await app.waitForEnd(conversationId);
  const other = (await turn(app, conversationId, { text: `Other ${filler}` })).messages[2];
  await turn(app, conversationId, { text: "Edited", replaces: other.id });

  const starts = [
    () => app.api.switchBranch({ params, body: { messageId: other.id, summarise: true } }),
    () => app.api.compact({ params, body: {} }),
  ];
  for (const [index, start] of starts.entries()) {
    await start();
    await expect.poll(() => app.model.sideRequests, { timeout: 30_000 }).toHaveLength(index + 1);
    await app.api.stopRun({ params });
    await app.model.sideRequests[index].closed;
    const { runs, conversation } = await app.snapshot(conversationId);
    expect([runs.at(-1).outcome, conversation.state.lastOutcome]).toEqual(["stopped", "finished"]);
  }

  // The short request that tells an overflow from another refusal is refused too.
  app.model.append(fail(400), fail(400));
  await turn(app, conversationId, { text: "Fails" });
  expect(heard(app.model.requests.at(-2)).map((text) => text.slice(0, 5))).toEqual([
    "Early",
    "Re: E",
    "Other",
    "Re: O",
    "Fails",
  ]);

  side = say("In short.");
  await app.api.compact({ params, body: { instructions: "Keep the names" } });
  const compacted = await app.waitForEnd(conversationId);
  expect(JSON.stringify(app.model.sideRequests)).toContain("Keep the names");
  expect(texts(compacted)[0]).toBe(`Early ${filler}`);
  expect(compacted.conversation.state.lastOutcome).toBe("failed");

  await app.api.continueRun({ params });
  await app.waitForEnd(conversationId);
  expect(heard(app.model.requests.at(-1)).join()).toContain("In short.");
  expect(heard(app.model.requests.at(-1)).join()).not.toContain("Re: Early");
});

test("the person's own command goes through the broker unasked, can be stopped, and reaches the model", async () => {
  await using app = await startApp({
    config: { rules: [{ tool: "bash", match: "rm", decision: "deny" }] },
    script: echo,
  });
  const conversationId = await app.start("", { message: undefined });
  const params = { conversationId };
  const run = async (command) => {
    await app.api.runShell({ params, body: { command } });
    return (await app.waitForEnd(conversationId)).messages.at(-1).content[0];
  };

  expect(await run("echo $((6 * 7)) | tee a")).toMatchObject({ state: "completed", decision: { by: "person" } });
  expect(await run("rm a")).toMatchObject({ state: "denied", decision: { by: "rule" } });
  expect(app.read("a")).toBe("42\n");

  await app.api.runShell({ params, body: { command: "touch started; sleep 300" } });
  await expect.poll(() => app.exists("started"), { timeout: 30_000 }).toBe(true);
  await app.api.stopRun({ params });
  expect(app.server.descendants().filter(({ args }) => args.includes("sleep"))).toEqual([]);
  expect(app.model.requests).toEqual([]);

  await turn(app, conversationId, { text: "What did I get?" });
  expect(heard(app.model.requests[0]).join()).toContain("42");
  expect(app.sql("SELECT state FROM effects").map(({ state }) => state)).toEqual(["completed", "denied", "canceled"]);
});

test("to compact a short conversation gives a notice, and nothing fails", async () => {
  await using app = await startApp({ script: [say("Hello")] });
  await app.serve();
  const conversationId = await app.start("Hi");
  await app.waitForEnd(conversationId);
  await app.api.compact({ params: { conversationId }, body: {} });
  const { runs, messages } = await app.waitForEnd(conversationId);

  expect(runs.map(({ outcome }) => outcome)).toEqual(["finished", "finished"]);
  expect(messages.at(-1).content).toEqual({ level: "info", content: expect.stringContaining("still short enough") });
  expect(app.sql("SELECT 1 FROM events WHERE type = 'error'")).toEqual([]);
});
