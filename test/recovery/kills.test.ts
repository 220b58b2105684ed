import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { extension, install } from "../extensions/bench.ts";
import { crash, ENDLESS, resume, statesOf, userTexts, waitForEffect, waitForOutcome } from "./steps.ts";

const VICTIMS = ["process of extensions", "host"];

test.each(VICTIMS)("a %s killed in a batch leaves the command unknown until a person resolves it", async (victim) => {
  await using app = await startApp({ script: [reply(bash(ENDLESS), write("second.txt", "2"))] });
  if (victim !== "host") install(app, { "idle.ts": extension("") });
  const id = await app.start("Go", { mode: "yolo" });
  await waitForEffect(app);
  await app.send(id, "Queued one");
  await app.send(id, "Queued two");
  await crash(app, victim);

  const interrupted = await waitForOutcome(app, id, "interrupted");
  expect(statesOf(interrupted)).toEqual(["indeterminate", expect.stringMatching(/not_started|canceled/)]);
  expect(interrupted.conversation).toMatchObject({
    status: "error",
    state: { unresolved: 1, queue: [{ text: "Queued one" }, { text: "Queued two" }] },
  });

  app.model.append(write("second.txt", "2"), say("Checked"), write("third.txt", "3"), say("One"), say("Two"));
  await resume(app, id);
  const approval = await app.waitForApproval(id);
  expect(app.exists("second.txt")).toBe(false);
  expect(app.model.requests[1].toolResults).toEqual([
    expect.stringContaining("Do not repeat it"),
    expect.stringContaining("safe to make it again"),
  ]);

  const [{ operationId }] = await app.api.listEffects({ query: { state: "indeterminate" } });
  await app.api.resolveEffect({ params: { operationId }, body: { done: true } });
  await app.answer(approval, "once");
  const { runs } = await app.waitForEnd(id);

  expect(runs.map(({ outcome }) => outcome)).toEqual(["interrupted", "finished", "finished", "finished"]);
  expect(userTexts(app.model.requests.at(-1))).toEqual([
    "Go",
    expect.stringContaining("cut short"),
    expect.stringContaining("did happen"),
    "Queued one",
    "Queued two",
  ]);
  expect(["log.txt", "second.txt", "third.txt"].map((name) => app.read(name))).toEqual(["once\n", "2", "3"]);
});

test("a process of extensions killed during an approval has run nothing, and the call asks again", async () => {
  const append = bash("echo once >> log.txt");
  await using app = await startApp({ script: [append, append, say("Done")] });
  install(app, { "idle.ts": extension("") });
  const id = await app.start("Go");
  const stale = await app.waitForApproval(id);
  await crash(app, "process of extensions");

  const interrupted = await waitForOutcome(app, id, "interrupted");
  expect(interrupted).toMatchObject({ approvals: [], conversation: { state: { waiting: 0, unresolved: 0 } } });
  await expect(app.answer(stale, "once")).rejects.toThrow();

  await resume(app, id);
  const fresh = await app.waitForApproval(id);
  expect(app.exists("log.txt")).toBe(false);
  expect(app.model.requests[1].toolResults).toEqual([expect.stringContaining("safe to make it again")]);

  await app.answer(fresh, "once");
  await waitForOutcome(app, id, "finished");
  expect(app.read("log.txt")).toBe("once\n");
});

test("Stop in a batch gives both calls a result, and the next message is accepted", async () => {
  const script = [reply(bash(ENDLESS), write("second.txt", "2")), say("Fine")];
  await using app = await startApp({ script, api: "anthropic-messages" });
  const id = await app.start("Go", { mode: "yolo" });
  await waitForEffect(app);
  await app.api.stopRun({ params: { conversationId: id } });

  expect(statesOf(await waitForOutcome(app, id, "stopped"))).toEqual([
    "canceled",
    expect.stringMatching(/not_started|canceled/),
  ]);
  await app.send(id, "Next");
  await waitForOutcome(app, id, "finished");

  const [cutShort, unstarted] = app.model.requests[1].toolResults;
  expect(cutShort).not.toContain("safe to make it again");
  expect(unstarted).toMatch(/aborted|safe to make it again/);
  expect(app.exists("second.txt")).toBe(false);
});
