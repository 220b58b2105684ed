import { expect, test } from "vitest";
import { findShortfall } from "../../src/host/agents/builtin/unfinished.ts";
import { ChunkMender } from "../../src/host/models/quirks/chunks.ts";
import { LoopGuard } from "../../src/host/run/loop-guard.ts";
import { Limits } from "../../src/protocol/usage.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, fail, finish, read, reply, say, think, write } from "../../src/testkit/model-server/script.ts";
import { calls, extension, install } from "../extensions/bench.ts";

const shortfallOf = (text, more) =>
  findShortfall({ stopReason: "stop", content: [{ type: "text", text }], ...more }, [{ name: "read" }])?.code;

test.each([
  'I will look.\n<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>',
  "<function=read>\n<parameter=path>a</parameter>\n</function>",
  '<invoke name="read"><parameter name="path">a</parameter></invoke>',
  '[TOOL_CALLS]read[ARGS]{"path":"a"}',
  '<｜DSML｜tool_calls><｜DSML｜invoke name="read">',
  '<|channel|>commentary to=functions.read<|message|>{"path":"a"}',
  '```tool_code\nprint(default_api.read(path="a"))\n```',
  'Next:\n```json\n{\n  "name": "read",\n  "arguments": {"path": "a"}\n}\n```',
  'read(path="a")',
  '[read(path="a")]',
  '{"arguments": {"path": "a"}, "name": "read"}',
  "<tool_call>Read<arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
  "I will look.\n<read>\n<path>a</path>\n</read>",
])("%j is a call written as text", (text) => {
  expect(shortfallOf(text)).toBe("CALL_AS_TEXT");
});

test.each([
  "Qwen wraps a call such as read in `<tool_call>` tags, which servers read.",
  "It looks like this:\n```\n<function=read>\n```",
  '{"name": "deploy", "parameters": {}}',
  "Use read(path) here (twice)",
])("%j is an answer", (text) => {
  expect(shortfallOf(text)).toBeUndefined();
});

test("a reply that ends for a call, and has none, goes on", () => {
  expect(shortfallOf("I will look.", { stopReason: "toolUse" })).toBe("CALL_AS_TEXT");
});

test.each([
  ["MAX_TOKENS", "length"],
  ["MALFORMED_FUNCTION_CALL", "tool_calls"],
  ["completed", "stop"],
])("a reseller's stop for the reason %s is taken as %s", (native_finish_reason, reason) => {
  const choice = { finish_reason: "stop", native_finish_reason };
  new ChunkMender().mend({ choices: [choice] });
  expect(choice.finish_reason).toBe(reason);
});

test("a call in the older form is a call", () => {
  const delta = { function_call: { name: "read", arguments: "{}" } };
  new ChunkMender().mend({ choices: [{ delta }] });
  expect(delta.tool_calls).toMatchObject([{ index: 0, function: delta.function_call }]);
});

test("a paused reply goes on", () => {
  expect(shortfallOf("So far", { rawStopReason: "pause_turn" })).toBe("REPLY_CONTINUED");
});

test("replies that are not whole are carried on, a pipe gets all of the answer, and giving up fails", async () => {
  const cutText = (text) => reply(say(text), finish("length"));
  await using app = await startApp({
    script: [
      reply(think("Hm"), finish("length")),
      think("Well"),
      say('<tool_call>{"name":"write","arguments":{"path":"quoted","content":""}}</tool_call>'),
      read("a"),
      ...[cutText("The ans"), cutText("wer is "), say("42.")],
      ...["a", "b", "c", "d"].map((name) => reply(write(name, "half"), finish("length"))),
    ],
  });

  const whole = await app.run(["--mode", "yolo", "Go"]);
  expect(whole).toMatchObject({ code: 0, stdout: "The answer is 42.\n", stderr: expect.stringContaining("cut off") });
  expect(app.model.requests[5].messages.slice(-2).map(({ text }) => text)).toEqual([
    "The ans",
    expect.stringContaining("where it stopped"),
  ]);

  const cut = await app.run(["--mode", "yolo", "Go"]);
  expect(cut).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("still not finished") });
  expect([app.model.requests.length, app.exists("quoted"), app.exists("d")]).toEqual([11, false, false]);
});

test("with extensions too, calls are mended before the policy, a cut reply goes on, and circles are told and paused", async () => {
  await using app = await startApp({
    files: { a: "old", ".env": "SECRET" },
    config: {
      limits: { maxRepeats: 4 },
      rules: [
        { tool: "bash", match: "rm", decision: "deny" },
        { tool: "read", match: ".env", decision: "deny" },
      ],
    },
    script: () => read("a"),
  });
  install(app, { "idle.ts": extension(`pi.on("turn_end", () => {});`) });
  app.model.append(
    reply(
      call("functions.Shell", { cmd: ["rm", "a"] }),
      call("read_file", { file_path: "@.env" }),
      call("write", { path: "a", content: null }),
      call("Edit", { file_path: "a", old_string: "old", new_string: "new" }),
    ),
    reply(say("Half"), finish("length")),
  );
  const ended = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(
    calls(ended)
      .map(({ state }) => state)
      .slice(0, 4),
  ).toEqual(["denied", "denied", "failed", "completed"]);
  expect(app.read("a")).toBe("new");
  expect(ended.runs[0]).toMatchObject({ outcome: "paused", failure: { code: "REPEATED_CALL" } });
  const warnings = app.model.requests.map(({ messages }) => messages.filter(({ text }) => /in circles/.test(text)));
  expect(warnings.map(({ length }) => length)).toEqual([0, 0, 0, 0, 1, 1]);
});

test("long results that are refused in words that tell nothing are cut, and the turn goes on", async () => {
  const script = ({ toolResults: [text] }) => (!text ? read("a") : text.length > 9000 ? fail(400, "No") : say("Done"));
  await using app = await startApp({ files: { a: "some words\n".repeat(1900) }, script });

  expect(await app.run(["Go"])).toMatchObject({ code: 0, stderr: expect.stringContaining("only their start") });
  expect(app.model.requests.at(-1).toolResults[0]).toMatch(/^some words\n.*Ask for less at a time\.\]$/s);
});

/** A task whose every step adds about 3 KB, on a server whose window Belay has not been told. */
async function grow(steps, refusalFor) {
  let step = 0;
  const isOpening = ({ messages }) => messages.length === 1 && step > 0;
  const sizeOf = ({ body }) => JSON.stringify(body.messages).length - JSON.stringify(body.messages[0]).length;
  const next = () => (++step > steps ? say("Done") : read("a", { offset: step * 100, limit: 100 }));
  await using app = await startApp({
    files: { a: Array.from({ length: 9000 }, (_, line) => `line ${line} has some more words`).join("\n") },
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, models: [{ id: "m1" }], retry: { maxRetries: 1, firstDelayMs: 1 } } },
    }),
    side: (request) => refusalFor(sizeOf(request), step) ?? say("Some lines were read."),
    script: (request) => refusalFor(sizeOf(request), step) ?? (isOpening(request) ? say("Hm") : next()),
  });
  return {
    ...(await app.run(["Never touch vendor"])),
    ...{ requests: app.model.requests, summaries: app.model.sideRequests },
  };
}

test.each([400, 500])(
  "a context that has slowly outgrown a server which only says %i is made smaller",
  async (status) => {
    const refusedAt = new Set();
    const { code, stdout, requests } = await grow(50, (size, step) => {
      if (size <= 30_000) return undefined;
      refusedAt.add(step);
      return fail(status, "Something went wrong");
    });

    expect([code, stdout]).toEqual([0, "Done\n"]);
    // The second refusal teaches the window.
    expect(refusedAt.size).toBe(2);
    for (const { body } of requests) expect(JSON.stringify(body.messages)).toContain("Never touch vendor");
  },
);

test.each([
  ["lasts", Infinity, 1],
  ["ends as a short request is tried", 2, 0],
])("an outage that %s costs no history", async (_, failures, expected) => {
  const { code, requests, summaries } = await grow(6, (_, step) =>
    step === 5 && failures-- > 0 ? fail(500, "Something went wrong") : undefined,
  );
  expect([code, summaries]).toEqual([expected, []]);
  expect(JSON.stringify(requests.map(({ body }) => body.messages))).not.toContain("left out");
});

const ran = (command, output = "", result = "changed") => ({ tool: "bash", args: { command }, output, result });
const looked = (tool, args, output) => ({ tool, args, output, result: "other" });
const job = (args, output) => looked("jobs", args, output);

test.each([
  ["one call", () => [ran("ls")], [5, 10]],
  ["one whose timing differs", (step) => [ran("npm test", `ok in ${step}.5s at 10:00:${10 + step}`)], [5, 10]],
  ["a cycle of three", (step) => [ran(`cat ${step % 3}`)], [15, 30]],
  ["a cycle of six", (step) => [ran(`cat ${step % 6}`)], [30, 60]],
  ["two calls in no order", (step) => [ran(`cat ${"abbabaaabbbab"[step % 13]}`)], [10, 20]],
  [
    "one with new asides",
    (step) => [{ ...ran(), args: { command: "ls", description: `${step}`, timeout: step } }],
    [5, 10],
  ],
  ["a batch that ends in any order", (step) => [ran(`${step % 2}`), ran(`${1 - (step % 2)}`)], [5, 10]],
  ["a result whose counter moves on", (step) => [ran("curl api", `{"state":"queued","id":"r${step}"}`)], [15, 30]],
  ["one with new comments and spaces", (step) => [ran(`ls${" ".repeat(1 + (step % 9))}src # try ${step}`)], [15, 30]],
  ["one failure, however it is asked", (step) => [ran(`serve -p ${step}`, `${step}: denied`, "failed")], [15, 30]],
  ["one long answer, however it is cut", (step) => [ran(`make | tail -${step}`, "no rule ".repeat(9))], [15, 30]],
  ["a search with new limits", (step) => [looked("grep", { pattern: "a", limit: step }, "No matches")], [15, 30]],
  ["reading on in a file", (step) => [looked("read", { path: "a.csv", offset: step }, `${step},1`)], []],
  ["reading files that are equal", (step) => [looked("read", { path: `${step}.txt` }, "same")], []],
  ["working through a list", (step) => [ran(`convert ${step}.png`, "ok")], []],
  [
    "saving a counter",
    (step) => [{ tool: "write", args: { path: "a", content: step }, output: "Wrote ".repeat(20), result: "changed" }],
    [],
  ],
  ["turning pages", (step) => [ran("next", `page ${step}: ${"w".repeat(step + 1)}`)], []],
  ["the same test after each new edit", (step) => [ran(step % 2 ? "npm test" : `patch ${step}`)], []],
  ["polling that sleeps and fails", () => [ran("sleep 5; curl localhost", "refused", "failed")], [50, 100]],
  ["waiting for a job", () => [job({ wait: "exit" }, "[job-000000 is running]")], [50, 100]],
  ["waiting for one that has ended", () => [job({ wait: "exit" }, "[job-000000 was stopped]")], [5, 10]],
  ["another agent's edits of one file", () => [{ ...ran("edit"), isOpaque: true }], []],
])("the steps after which %s is warned and paused", (_, callsOf, expected) => {
  const [guard, limits, steps] = [new LoopGuard(), Limits.parse({}), []];
  for (let step = 0; step < 120; step++) {
    if (guard.takeWarning(limits)) steps.push(step);
    if (guard.takeStep(limits)) {
      steps.push(step);
      break;
    }
    for (const made of callsOf(step)) guard.noteCall(made);
  }
  expect(steps).toEqual(expected);
});
