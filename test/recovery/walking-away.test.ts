import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, hang, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { extension, install } from "../extensions/bench.ts";
import { crash, ENDLESS, resume, statesOf, waitForEffect, waitForOutcome } from "./steps.ts";

const APPEND = bash("echo once >> log.txt");
const outcomesOf = ({ runs }) => runs.map(({ outcome }) => outcome);

test("a card outlives a crash and a restart, and of two answers at once one runs its calls", async () => {
  const script = [reply(read("a.txt"), APPEND, write("b.txt", "b"), write("c.txt", "c")), say("Done")];
  await using app = await startApp({ script, files: { "a.txt": "the first read" } });
  const id = await app.start("Go");
  const card = await app.waitForApproval(id);
  await crash(app, "host");
  await app.restart();

  expect(await app.snapshot(id)).toMatchObject({ approvals: [card], conversation: { status: "running" } });
  const answer = { choice: "once", except: [3], reason: "Not c" };
  const answers = await Promise.allSettled([app.answer(card, answer), app.answer(card, answer)]);
  expect(answers.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);

  const ended = await app.waitForEnd(id);
  expect(outcomesOf(ended)).toEqual(["finished"]);
  expect(ended.runs[0].changes.files.map(({ path }) => path.split("/").at(-1))).toEqual(["b.txt", "log.txt"]);
  expect([app.read("log.txt"), app.read("b.txt"), app.exists("c.txt")]).toEqual(["once\n", "b", false]);
  expect(app.model.requests).toHaveLength(2);
  expect(app.model.requests[1].toolResults).toEqual([
    expect.stringContaining("the first read"),
    expect.any(String),
    expect.stringContaining("b.txt"),
    expect.stringContaining("Not c"),
  ]);
});

test("an answer after a restart holds only for what the card showed", async () => {
  await using app = await startApp({ script: [write("a.txt", "new"), say("Done")], files: { "a.txt": "old" } });
  const id = await app.start("Go");
  const stale = await app.waitForApproval(id);
  await app.restart();
  app.write({ "a.txt": "the person's own" });
  await app.answer(stale, "once");

  const fresh = await app.waitForApproval(id);
  expect(fresh.items[0].preview.patch).toContain("the person's own");
  await app.restart();
  await app.send(id, "Later");
  await app.api.stopRun({ params: { conversationId: id } });
  expect(await app.snapshot(id)).toMatchObject({
    approvals: [],
    conversation: { state: { lastOutcome: "stopped", queue: [{ text: "Later" }] } },
  });
  expect(app.read("a.txt")).toBe("the person's own");
});

test("a card beside an extension outlasts a crash, and its answer lets the call through when it is made again", async () => {
  await using app = await startApp({ script: [APPEND, APPEND, say("Done")] });
  install(app, { "idle.ts": extension("") });
  const id = await app.start("Go");
  const card = await app.waitForApproval(id);
  await crash(app, "host");
  await app.answer(card, "once");

  expect(statesOf(await waitForOutcome(app, id, "finished"))).toEqual(["not_started", "completed"]);
  expect(app.read("log.txt")).toBe("once\n");
});

test("a time limit that passes while no server runs pauses the turn", async () => {
  await using app = await startApp({ script: [APPEND], config: { approvals: { timeoutSeconds: 2 } } });
  const id = await app.start("Go");
  await app.waitForApproval(id);
  await crash(app, "host");

  const paused = await waitForOutcome(app, id, "paused");
  expect(paused.messages.at(-1).content[0].decision).toEqual({ allowed: false, by: "timeout" });
});

test("the server goes on after a restart or a crash, but not after three crashes in a row", async () => {
  await using app = await startApp({ script: [APPEND, hang(), hang(), hang(), hang()] });
  const id = await app.start("Go", { mode: "yolo" });
  const asked = (count) => waitFor(`request ${count}`, () => app.model.requests.length === count);

  await asked(2);
  await app.restart();
  for (const count of [3, 4, 5]) {
    await asked(count);
    await crash(app, "host");
  }

  const { conversation, runs } = await waitForOutcome(app, id, "interrupted");
  expect(runs.map(({ failure }) => failure.code)).toEqual([
    "INTERRUPTED",
    "INTERRUPTED",
    "INTERRUPTED",
    "KEEPS_CRASHING",
  ]);
  expect(conversation.state.resumesAt).toBeUndefined();
  expect(app.read("log.txt")).toBe("once\n");
});

test("a turn with an unknown outcome goes on once that is known, and not before", async () => {
  await using app = await startApp({ script: [bash(ENDLESS), say("Done")] });
  const id = await app.start("Go", { mode: "yolo" });
  await waitForEffect(app);
  await crash(app, "host");
  expect(statesOf(await waitForOutcome(app, id, "interrupted"))).toEqual(["indeterminate"]);

  const [{ operationId }] = await app.api.listEffects({ query: { state: "indeterminate" } });
  expect(await app.cli(["attach", id])).toMatchObject({ code: 1, stderr: expect.stringContaining('"belay inbox"') });
  expect(app.model.requests).toHaveLength(1);
  await app.api.resolveEffect({ params: { operationId }, body: { done: true } });
  expect(outcomesOf(await waitForOutcome(app, id, "finished"))).toEqual(["interrupted", "finished"]);
});

test("a turn sleeps through a long Retry-After, says until when, and goes on", async () => {
  const limited = fail(429, undefined, { "retry-after": "2" });
  await using app = await startApp({
    script: [APPEND, limited, say("Done")],
    config: ({ baseUrl }) => ({
      routes: {
        local: { api: "openai-completions", baseUrl, models: [{ id: "m1" }], retry: { longestRetryAfterSeconds: 1 } },
      },
    }),
  });
  const id = await app.start("Go", { mode: "yolo" });

  const { runs } = await waitForOutcome(app, id, "finished");
  expect(runs).toMatchObject([{ outcome: "paused", failure: { code: "RATE_LIMIT" } }, { outcome: "finished" }]);
  expect(runs[1].startedAt).toBeGreaterThanOrEqual(runs[0].failure.retryAt);
  expect(app.read("log.txt")).toBe("once\n");
});

test("steps count on through a sleep at a card and a rate limit, and only Continue gives new ones", async () => {
  const limited = fail(429, undefined, { "retry-after": "3600" });
  const script = [read("a.txt"), APPEND, limited, read("b.txt"), read("c.txt"), say("Done")];
  await using app = await startApp({ script, config: { limits: { maxSteps: 3 } } });
  const id = await app.start("Go", { mode: "auto_edit" });
  const card = await app.waitForApproval(id);
  await app.restart();
  await app.answer(card, "once");
  await app.waitForSnapshot(id, ({ conversation }) => conversation.state.resumesAt);
  await resume(app, id);

  const { runs } = await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome);
  expect([runs[1].failure?.code, app.model.requests.length]).toEqual(["STEP_LIMIT", 4]);
  await resume(app, id);
  await waitForOutcome(app, id, "finished");
});

test("an outage is waited out for longer each time, until the person stops it", async () => {
  await using app = await startApp({
    script: [APPEND, fail(503), fail(503)],
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, models: [{ id: "m1" }], retry: { maxRetries: 0 } } },
    }),
  });
  const id = await app.start("Go", { mode: "yolo" });
  const params = { conversationId: id };
  const secondsToWait = async (count) => {
    const { conversation, runs } = await app.waitForSnapshot(id, ({ runs }) => runs[count - 1]?.outcome);
    return Math.round((conversation.state.resumesAt - runs.at(-1).endedAt) / 10_000) * 10;
  };

  expect(await secondsToWait(1)).toBe(30);
  await app.api.continueRun({ params });
  expect(await secondsToWait(2)).toBe(60);
  await app.api.stopRun({ params });
  expect((await app.snapshot(id)).conversation.state.resumesAt).toBeUndefined();
  expect(await app.api.listInbox()).toEqual([]);
});
