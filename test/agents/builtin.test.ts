import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { call, fail, finish, read, reply, say, usage, write } from "../../src/testkit/model-server/script.ts";
import { calls, extension, install, notices, open, turn } from "../extensions/bench.ts";

const withWindow =
  (contextWindow) =>
  ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", contextWindow }, { id: "large" }] } } });

/** As a tokenizer that packs three and a half characters into a token would count it. */
const tokensOf = ({ body }) => Math.ceil(JSON.stringify([body.messages, body.tools]).length / 3.5);

/** A server with this window: it refuses what is longer, and counts the rest. */
const serving = (window, answer) => (request) =>
  tokensOf(request) > window
    ? fail(400, { error: { message: "The request exceeds the available context size." } })
    : reply(...[answer(request)].flat(), usage(tokensOf(request), 20));

const lines = (name, count) =>
  Array.from({ length: count }, (_, line) => `${name} line ${line} of the file`).join("\n");

test("reads end in any order, and their results reach the model in call order", async () => {
  await using app = await startApp({
    script: [reply(call("slow"), read("b.txt")), say("Done")],
    files: { "b.txt": "B" },
  });
  install(app, {
    "slow.ts": extension(
      `tool("slow", () => new Promise((resolve) => pi.on("tool_execution_end", () => resolve("Late"))));`,
    ),
  });
  await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  const settled = app.sql("SELECT data ->> 'tool' AS tool FROM events WHERE type = 'call.settled' ORDER BY seq");
  expect(settled.map(({ tool }) => tool)).toEqual(["read", "slow"]);
  expect(app.model.requests[1].toolResults).toEqual(["Late", expect.stringContaining("B")]);
});

test("a call in a reply that was cut at the output limit does not run, and the model is told", async () => {
  await using app = await startApp({ script: [reply(write("half.txt", "ha"), finish("length")), say("Sorry")] });
  const ended = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(app.exists("half.txt")).toBe(false);
  expect(calls(ended).map(({ state }) => state)).toEqual(["failed"]);
  expect(app.model.requests[1].toolResults).toEqual([expect.stringContaining("not executed")]);
});

test("a new host picks up from the stored entries, runs none of their calls, and keeps the request's prefix", async () => {
  await using app = await startApp({ script: [write("a.txt", "A"), say("One"), say("Two")] });
  const id = await app.start("First", { mode: "yolo" });
  await app.waitForEnd(id);
  expect(app.server.descendants()).toEqual([]);
  app.write({ "a.txt": "mine" });

  await app.restart();
  await turn(app, id, "Second");

  const [, before, after] = app.model.requests.map(({ body }) => body);
  expect(after.messages.slice(0, before.messages.length)).toEqual(before.messages);
  expect(after.tools).toEqual(before.tools);
  expect(app.read("a.txt")).toBe("mine");

  const entries = app.sql("SELECT data FROM agent_entries ORDER BY seq").map(({ data }) => JSON.parse(data));
  expect(entries.map((entry) => entry.message?.role ?? entry.type).filter((kind) => !kind.endsWith("_change"))).toEqual(
    [...["system", "custom_message", "user", "assistant", "toolResult", "assistant", "user", "assistant"]],
  );
  expect(entries.map(({ parentId }) => parentId)).toEqual([null, ...entries.slice(0, -1).map(({ id }) => id)]);
});

test("a long task in 4,096 tokens never sends more than the window, with large files and long instructions", async () => {
  const files = Object.fromEntries(Array.from({ length: 6 }, (_, index) => [`${index}.txt`, lines(index, 2000)]));
  let rounds = 0;
  await using app = await startApp({
    files: { ...files, "AGENTS.md": lines("Rule", 600) },
    config: withWindow(4096),
    script: serving(4096, () =>
      ++rounds > 12 ? say("Done") : Object.keys(files).map((name) => read(name, { offset: rounds })),
    ),
    side: serving(4096, () => say("The person wants the files read.")),
  });

  const ended = await app.waitForEnd(await app.start("Read the files", { mode: "yolo" }));

  expect(ended.runs.at(-1).outcome).toBe("finished");
  expect(app.model.requests).toHaveLength(13);
  expect(app.model.sideRequests.length).toBeGreaterThan(0);
  expect(Math.max(...[...app.model.requests, ...app.model.sideRequests].map(tokensOf))).toBeLessThanOrEqual(4096);
  expect(notices(ended).join()).toContain("AGENTS.md is long for this model's window");
});

test("after a change to a smaller model, a history of several windows is summarised piece by piece", async () => {
  await using app = await startApp({
    config: withWindow(4096),
    script: (request) => (request.model === "large" ? say("Noted") : serving(4096, () => say("Fits"))(request)),
    side: serving(4096, ({ messages }) => say([...new Set(messages[0].text.match(/Fact\d/g))].join(" "))),
  });
  const id = await open(app, { model: "local/large" });
  for (const fact of ["Fact1", "Fact2", "Fact3"]) await turn(app, id, lines(fact, 800));

  await app.api.changeConversation({ params: { conversationId: id }, body: { model: "local/m1" } });
  const ended = await turn(app, id, "Now the small one");

  expect(ended.messages.at(-1).content.content).toBe("Fits");
  expect(app.model.sideRequests.length).toBeGreaterThan(2);
  expect(Math.max(...app.model.sideRequests.map(tokensOf))).toBeLessThanOrEqual(4096);
  for (const fact of ["Fact1", "Fact2", "Fact3"]) expect(app.model.requests.at(-1).messages[0].text).toContain(fact);
});

test("an overflow leads to a smaller request also when the window is unknown and no summary can be made", async () => {
  await using app = await startApp({
    files: { "big.txt": lines("Big", 1500) },
    script: serving(12_000, ({ toolResults }) => (toolResults.length === 0 ? read("big.txt") : say("Done"))),
    side: fail(400),
  });

  const ended = await app.waitForEnd(await app.start("Read it", { mode: "yolo" }));

  expect(ended.runs.at(-1).outcome).toBe("finished");
  expect(app.model.requests.map((request) => tokensOf(request) > 12_000)).toEqual([false, true, false]);
  expect(app.model.requests.at(-1).toolResults[0]).toMatch(/^.*Big line 0.*left out/s);
});

const doubling = Array.from({ length: 60 }, (_, level) => ({ allOf: Array(2).fill({ $ref: `#/$defs/${level + 1}` }) }));

test.each([
  ["a pattern that backtracks", { properties: { word: { type: "string", pattern: "^(a+)+$" } } }],
  ["references that double", { $ref: "#/$defs/0", $defs: { ...doubling, 60: { required: ["word"] } } }],
])("a foreign schema with %s for years fails its call, and does not hold the host", async (_, schema) => {
  await using app = await startApp({ script: [call("slow", { word: `${"a".repeat(60)}!` }), say("Done")] });
  const parameters = JSON.stringify({ type: "object", ...schema });
  install(app, { "slow.ts": extension(`pi.registerTool({ name: "slow", parameters: ${parameters}, execute() {} });`) });

  const ended = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(calls(ended)).toMatchObject([{ state: "failed", resultDisplay: expect.stringContaining("in time") }]);
});

test("tools that fill most of the window are named as the cause, and the newest result still reaches the model whole", async () => {
  let rounds = 0;
  await using app = await startApp({
    files: { "a.txt": lines("Kept", 50) },
    config: withWindow(16_384),
    script: serving(20_000, () => (++rounds > 6 ? say("Done") : read("a.txt"))),
    side: fail(400),
  });
  install(app, {
    "wordy.ts": extension(
      `pi.registerTool({ name: "wordy", description: "word ".repeat(10_500), execute() {}, parameters: { type: "object" } });`,
    ),
  });

  const ended = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(notices(ended).join()).toMatch(/instructions and tools take about \d+ of this model's 16384 tokens/);
  for (const { toolResults } of app.model.requests.slice(1)) expect(toolResults.at(-1)).toContain("Kept line 49");
  expect(app.model.sideRequests.length).toBeLessThanOrEqual(1);
});

test("after a result could not be stored, the history is whole for the next host", async () => {
  await using app = await startApp({
    files: { a: "AAA", b: "BBB" },
    script: [say("One"), reply(read("a"), read("b")), say("Fine")],
  });
  const id = await app.start("First", { mode: "yolo" });
  await app.waitForEnd(id);

  // A deferred key fails the commit itself, after all of the transaction's code has run.
  using database = new DatabaseSync(join(app.home, "belay.db"), { timeout: 10_000 });
  database.exec(`CREATE TABLE fault (seq REFERENCES events DEFERRABLE INITIALLY DEFERRED);
    CREATE TRIGGER fault AFTER INSERT ON agent_entries WHEN new.data LIKE '%AAA%' BEGIN INSERT INTO fault VALUES (-1); END`);
  expect((await turn(app, id, "Second")).runs.at(-1).outcome).toBe("interrupted");
  database.exec("DROP TRIGGER fault; DROP TABLE fault");

  await app.restart();
  expect((await turn(app, id, "Third")).runs.at(-1).outcome).toBe("finished");
  const sent = app.model.requests.at(-1).messages;
  expect(sent.map(({ role }) => role)).toEqual(["user", "assistant", "user", "assistant", "tool", "tool", "user"]);
  expect(sent.slice(4, 6).map(({ callId }) => callId)).toEqual(sent[3].calls.map((made) => made.id));
});

test("a tool with no description is offered, and an entry whose id is taken fails only its own run", async () => {
  await using app = await startApp({ script: () => say("Fine") });
  install(app, {
    "odd.ts": extension(`
      pi.registerTool({ name: "bare", parameters: { type: "object" }, execute() {} });
      command("repeat", async ({ sessionManager }) => {
        const record = { type: "request", id: -1, method: "record", params: [sessionManager.getEntries()[0]] };
        (await import("node:fs")).writeSync(1, JSON.stringify(record) + "\\n");
      });`),
  });
  const id = await open(app);

  await turn(app, id, "First");
  expect(app.model.requests[0].tools).toContain("bare");
  expect((await turn(app, id, "/repeat")).runs.at(-1).outcome).toBe("interrupted");
  expect((await turn(app, id, "Second")).messages.at(-1).content.content).toBe("Fine");
});
