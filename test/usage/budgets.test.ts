import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, gate, read, reply, say, usage, write } from "../../src/testkit/model-server/script.ts";

const withModels =
  (models, more) =>
  ({ baseUrl }) => ({ routes: { local: { baseUrl, models } }, ...more });

async function goOn(app, conversationId) {
  await app.api.continueRun({ params: { conversationId } });
  return (await app.waitForEnd(conversationId)).runs.at(-1);
}

test("a spent budget pauses before the next request and after the call is stored, and only a renewal goes on", async () => {
  const cost = { input: 1000, output: 2000 };
  await using app = await startApp({
    config: withModels([{ id: "m1", cost }], { budgets: { conversation: { dollars: 0.1 }, day: { tokens: 500 } } }),
    script: [reply(write("a", "A"), usage(100, 10)), reply(say("Done"), usage(400, 20))],
  });
  const conversationId = await app.start("Go", { mode: "yolo" });
  const paused = await app.waitForEnd(conversationId);

  expect(paused.runs[0]).toMatchObject({ outcome: "paused", usage: { requests: 1, input: 100, output: 10 } });
  expect(paused.runs[0].failure.message).toBe("This conversation has used $0.12 of a budget of $0.10.");
  expect(app.sql("SELECT state FROM effects")).toEqual([{ state: "completed" }]);
  expect((await goOn(app, conversationId)).outcome).toBe("paused");
  expect(app.model.requests).toHaveLength(1);

  await app.api.renewBudget({ params: { conversationId } });
  expect((await goOn(app, conversationId)).outcome).toBe("finished");
  const { requests } = await app.api.getConversationUsage({ params: { conversationId } });
  expect(requests).toMatchObject([
    { route: "local", model: "m1", purpose: "reply", cause: "first", input: 100, estimated: false },
    { input: 400, output: 20, cost: expect.closeTo(0.44) },
  ]);

  // Deleting the conversation gives nothing back to the day's budget.
  await app.api.deleteConversation({ params: { conversationId } });
  const { code, stderr } = await app.run(["More"]);
  expect(code).toBe(1);
  expect(stderr).toContain("Today's conversations have used 530 tokens of a budget of 500.");
  expect(app.model.requests).toHaveLength(2);
  const report = await app.api.getUsage({ query: { days: 1 } });
  expect(report.rows).toMatchObject([{ day: report.today, requests: 2, input: 500, cost: expect.closeTo(0.56) }]);
});

test("a budget in dollars holds back a hosted model that has no price", async () => {
  await using app = await startApp({
    env: { DEEPSEEK_API_KEY: "unused-key" },
    config: {
      routes: { deepseek: { models: [{ id: "unlisted" }] } },
      budgets: { day: { dollars: 5 } },
    },
  });
  const { runs } = await app.waitForEnd(await app.start("Go"));

  expect(runs[0]).toMatchObject({ outcome: "paused", failure: { code: "BUDGET_UNPRICED" }, usage: { requests: 0 } });
});

test("a run pauses on identical failures and at its step limit, but a change between failures starts the count again", async () => {
  const failing = bash("exit 1");
  await using app = await startApp({
    files: { a: "A" },
    config: { limits: { maxSteps: 5, maxIdenticalFailures: 2 } },
    script: [failing, write("b", "B"), failing, failing, ...Array(5).fill(read("a")), say("Done")],
  });
  const id = await app.start("Go", { mode: "yolo" });

  expect((await app.waitForEnd(id)).runs[0]).toMatchObject({
    outcome: "paused",
    failure: { code: "REPEATED_FAILURE" },
  });
  expect(app.model.requests).toHaveLength(4);
  expect(await goOn(app, id)).toMatchObject({ outcome: "paused", failure: { code: "STEP_LIMIT" } });
  expect(app.model.requests).toHaveLength(9);
  expect((await goOn(app, id)).outcome).toBe("finished");
});

test("a title comes from a request of its own, holds up no turn, and never replaces the person's name", async () => {
  const held = gate();
  await using app = await startApp({
    config: { titles: { model: "local/m2" } },
    script: () => say("Done"),
    side: reply(held, say('"Port repair."')),
  });
  const id = await app.start("Fix the port", { name: undefined });
  const renamed = await app.start("Fix the host", { name: undefined });
  await Promise.all([app.waitForEnd(id), app.waitForEnd(renamed), held.reached]);
  await app.api.changeConversation({ params: { conversationId: renamed }, body: { name: "Mine" } });
  await app.send(id, "Thanks");
  await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome === "finished");

  held.release();
  await expect
    .poll(() => app.sql("SELECT 1 FROM requests WHERE purpose = 'title'"), { timeout: 30_000 })
    .toHaveLength(2);
  expect(app.sql("SELECT name FROM conversations ORDER BY rowid")).toEqual([{ name: "Port repair" }, { name: "Mine" }]);
  expect(app.model.sideRequests.map(({ model }) => model)).toEqual(["m2", "m2"]);
});
