import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, read, reply, say, write } from "../../src/testkit/model-server/script.ts";

const heard = (app) => JSON.stringify(app.model.requests.at(-1).messages);

async function rewind(app, conversationId, goal) {
  const params = { conversationId };
  const { fingerprint, asOf } = await app.api.previewRewind({ params, body: goal });
  await app.api.rewind({ params, body: { goal, fingerprint, asOf } });
}

test("each run says which of its changes are rewound, and the model learns it on any branch", async () => {
  await using app = await startApp({
    script: [
      write("a", "1"),
      say("One"),
      reply(write("a", "2"), write("b", "2")),
      say("Two"),
      say("Other"),
      say("Back"),
    ],
  });
  const conversationId = await app.start("First", { mode: "yolo" });
  const params = { conversationId };
  const marks = async () => (await app.snapshot(conversationId)).runs.map(({ rewound = [] }) => rewound);
  await app.waitForEnd(conversationId);
  const stale = await app.api.previewRewind({ params, body: { turn: 1, what: "conversation" } });
  await app.send(conversationId, "Second");
  const second = (await app.waitForEnd(conversationId)).runs[1].askedIn;

  const body = { goal: { turn: 1, what: "conversation" }, fingerprint: stale.fingerprint, asOf: stale.asOf } as const;
  await expect(app.api.rewind({ params, body })).rejects.toThrow("The conversation has changed since the preview");

  await rewind(app, conversationId, { turn: 2, what: "files" });
  expect(await marks()).toEqual([[], ["a", "b"]]);
  await rewind(app, conversationId, { turn: 1, what: "files" });
  expect(await marks()).toEqual([["a"], ["a", "b"]]);
  await rewind(app, conversationId, { undo: true });
  expect(await marks()).toEqual([[], ["a", "b"]]);
  await rewind(app, conversationId, { undo: true });
  expect(await marks()).toEqual([[], []]);

  await rewind(app, conversationId, { turn: 2, what: "both" });
  await app.send(conversationId, "Instead");
  await app.waitForEnd(conversationId);
  expect(heard(app)).not.toContain("has taken back");

  await app.api.switchBranch({ params, body: { messageId: second } });
  expect(await marks()).toEqual([[], ["a", "b"]]);
  await app.send(conversationId, "Is b there?");
  await app.waitForEnd(conversationId);
  expect(heard(app)).toContain("A rewind has taken back your changes to these files: a, b.");
});

test("a crash keeps a command's output and time, blames nobody, and takes a finding of partly", async () => {
  await using app = await startApp({
    script: [bash("echo 1 > early; sleep 0.05; echo 'sent 3 of 10'; sleep 600"), say("Seen")],
  });
  const conversationId = await app.start("Go", { mode: "yolo" });
  const params = { conversationId };
  const folder = join(app.home, "conversations", conversationId);
  const trails = () => readdirSync(folder).filter((path) => path.endsWith(".running"));
  const readTrails = () => trails().map((path) => readFileSync(join(folder, path), "utf8"));
  await expect.poll(readTrails).toEqual(["sent 3 of 10\n"]);
  await app.kill();
  const diedBy = Date.now();
  app.write({ late: "either's" });
  await app.serve();

  const { messages } = await app.waitForEnd(conversationId);
  const [call] = messages.find(({ type }) => type === "tool_group").content;
  expect(call.endedAt).toBeGreaterThan(call.startedAt);
  expect(call.endedAt).toBeLessThanOrEqual(diedBy);
  const [effect] = await app.api.listEffects({ query: { state: "indeterminate" } });
  expect(effect.output).toBe("sent 3 of 10");

  const { files } = await app.api.previewRewind({ params, body: { turn: 1, what: "files" } });
  expect(files.map(({ path, conflict }) => [path, conflict])).toEqual([
    ["early", undefined],
    ["late", "interrupted"],
  ]);
  await expect.poll(trails).toEqual([]);

  await app.api.resolveEffect({ params: effect, body: { done: "partly", note: "The first three went out" } });
  await app.send(conversationId, "Go on");
  await app.waitForSnapshot(conversationId, ({ runs }) => runs.at(-1).outcome === "finished");
  expect(heard(app)).toMatch(/sent 3 of 10.*happened in part.*The first three went out/);
  expect((await app.api.getAudit({ params }))[0]).toMatchObject({
    call: { state: "canceled", resolvedByPerson: true, personsNote: "The first three went out" },
  });
});

test("the audit, the trace and the list tell of a refused request, a stopped job and a pause", async () => {
  await using app = await startApp({
    files: { a: "A" },
    config: { limits: { maxSteps: 2 } },
    script: [bash("echo up; sleep 600", { background: true }), fail(401), read("a"), read("a")],
  });
  const conversationId = await app.start("Go", { mode: "yolo" });
  const params = { conversationId };
  const { runs } = await app.waitForEnd(conversationId);
  const [job] = await app.api.listJobs({ params });
  await app.api.stopJob({ params: { conversationId, jobId: job.id } });

  await expect
    .poll(() => app.api.getAudit({ params }))
    .toMatchObject([
      { kind: "call" },
      { kind: "request", turn: 1, attempt: { outcome: "AUTH", status: 401 } },
      { kind: "run", outcome: "failed", failure: { code: "AUTH" } },
      { kind: "job", job: { status: "stopped" } },
    ]);
  const trace = await app.api.getTrace({ params: { runId: runs[0].id } });
  expect(trace.failure).toMatchObject({ code: "AUTH", status: 401 });
  expect(trace.spans.findLast(({ kind }) => kind === "model")).toMatchObject({ result: "AUTH", status: 401 });

  await app.send(conversationId, "Again");
  await app.waitForEnd(conversationId);
  expect((await app.api.getAudit({ params })).at(-1)).toMatchObject({ kind: "run", turn: 2, outcome: "paused" });
  expect((await app.cli(["conversations", "list"])).stdout).toMatch(/ paused /);
});
