import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, call, say } from "../../src/testkit/model-server/script.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { aionrs, startWithStandIn } from "../agents/subjects.ts";
import { extension, install } from "../extensions/bench.ts";
import { serve } from "../sandbox/place.ts";
import { crash, statesOf, waitForOutcome } from "./steps.ts";

const APPEND = "echo once >> log.txt";
const kinds = async (app) => (await app.api.listInbox()).map(({ kind }) => kind);
const lastRequest = (app) => JSON.stringify(app.model.requests.at(-1).messages);
const count = (app, type) => app.sql("SELECT 1 FROM events WHERE type = ?", type).length;

async function startWithExtension(options, body = "") {
  const app = await startApp(options);
  install(app, { "one.ts": extension(body) });
  return app;
}

test.each([
  ["builtin", startWithExtension, bash],
  ["aionrs", startWithStandIn, aionrs.bash],
  ["modelled", startWithPuppet, bash],
])("a card of %s outlasts the process that asked, and its answer lets one call through", async (agent, start, run) => {
  await using app = await start({ script: [run(APPEND), run(APPEND), run(APPEND), say("Done")] });
  const id = await app.start("Go", { agent });
  const card = await app.waitForApproval(id);
  await (agent === "aionrs" ? app.restart() : crash(app, "host"));

  const left = await waitForOutcome(app, id, "interrupted");
  expect([left.approvals, statesOf(left), await kinds(app)]).toEqual([[card], ["not_started"], ["approval"]]);
  const answers = await Promise.allSettled([app.answer(card, "once"), app.answer(card, "once")]);
  expect(answers.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);

  const second = await app.waitForApproval(id);
  expect(app.read("log.txt")).toBe("once\n");
  expect(lastRequest(app)).toContain("The person has allowed");
  await app.answer(second, "deny");
  expect(statesOf(await waitForOutcome(app, id, "finished"))).toEqual(["not_started", "completed", "denied"]);
});

test("a kept denial refuses its call, and a kept approval holds for no other content", async () => {
  const steps = [];
  await using app = await startWithStandIn({ script: () => steps.shift() ?? say("Done") });
  const write = (content) => aionrs.write(`${app.workspace}/a.txt`, content);
  steps.push(write("first"), write("first"), write("shown"), write("other"));
  const id = await app.start("Go", { agent: "aionrs" });

  for (const answer of [{ choice: "deny", reason: "Not so" }, "once"]) {
    const card = await app.waitForApproval(id);
    await app.restart();
    await app.answer(card, answer);
  }
  expect((await app.waitForApproval(id)).items[0].preview.patch).toContain("+other");
  expect(statesOf(await app.snapshot(id))).toEqual(["not_started", "denied", "not_started", undefined]);
  expect(lastRequest(app)).toContain("Not so");

  await app.restart();
  await app.send(id, "Later");
  expect((await app.snapshot(id)).approvals).toHaveLength(1);
  await app.api.stopRun({ params: { conversationId: id } });
  expect(await app.snapshot(id)).toMatchObject({
    approvals: [],
    conversation: { state: { queue: [{ text: "Later" }] } },
  });
  expect(app.exists("a.txt")).toBe(false);
});

test("a command's card for a host outlasts a restart, and the command then reaches it unasked", async () => {
  const { url, requests } = await serve((_, reply) => reply.end("served"));
  const fetching = bash(`curl -s ${url} > got.txt`);
  await using app = await startApp({ script: [fetching, fetching, say("Done")] });
  const id = await app.start("Go", { mode: "auto" });
  const card = await app.waitForApproval(id);
  expect(card.items[0].wants).toBeDefined();
  await app.restart();

  expect(await kinds(app)).toEqual(["approval", "unknown"]);
  for (const item of await app.api.listInbox()) {
    await app.api.answerInbox({ params: { itemId: item.id }, body: { text: item.effect ? "not-done" : "allow" } });
  }
  const { runs } = await waitForOutcome(app, id, "finished");
  expect([app.read("got.txt"), requests.length, count(app, "approval.requested")]).toEqual(["served", 1, 1]);
  expect(runs.at(-1).receipt.refusals).toEqual([]);
});

test("a dialog is answered while Belay is down, and what was typed is in no event and is gone afterwards", async () => {
  const gate = `pi.on("tool_call", async (_, { ui }) => ({ block: true, reason: "Got " + (await ui.input("Word?")).length }));`;
  await using app = await startWithExtension({ script: [call("ls", {}), call("ls", {}), say("Done")] }, gate);
  const id = await app.start("Go");
  const { conversation } = await app.waitForSnapshot(id, ({ conversation }) => conversation.state.dialog);
  await app.kill();

  const answered = await app.cli(["inbox", "answer", conversation.state.dialog.id, "open-sesame"]);
  expect(answered).toMatchObject({ code: 0 });
  const folder = join(app.home, "turns");
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600]);

  await app.serve();
  await waitForOutcome(app, id, "finished");
  expect(app.model.requests.at(-1).toolResults.at(-1)).toBe("Got 11");
  expect([count(app, "dialog.opened"), readdirSync(folder)]).toEqual([1, []]);
  expect(JSON.stringify(app.sql("SELECT data FROM events")) + lastRequest(app)).not.toContain("open-sesame");
});

test("the answer to the agent's own question reaches it after a restart, also beside an extension", async () => {
  const ask = call("ask", { questions: [{ question: "Which colour?" }] });
  await using app = await startWithExtension({ script: [ask, say("Done")] });
  const id = await app.start("Go");
  const card = await app.waitForApproval(id);
  await crash(app, "host");

  expect(await kinds(app)).toEqual(["question"]);
  await app.answer(card, { choice: "once", replies: ["Teal"] });
  await waitForOutcome(app, id, "finished");
  expect(
    app.model.requests
      .at(-1)
      .messages.map(({ text }) => text)
      .join(),
  ).toContain("Which colour?\n→ Teal");
});
