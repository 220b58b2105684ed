import { describe, expect, test } from "vitest";
import { ThinkTags } from "../../src/host/models/quirks/think-tags.ts";
import { call, cut, raw, reply, say, think } from "../../src/testkit/model-server/script.ts";
import { APIS, OPENING } from "../models/setup.ts";
import { openRoute } from "./setup.ts";

const chunk = (delta, reason = null) => ({ choices: [{ delta, finish_reason: reason }] });
const piece = (index, id, name, args) =>
  chunk({ content: null, tool_calls: [{ index, id, function: { name, arguments: args } }] });
const answerTo = ({ id }) => ({ role: "toolResult", toolCallId: id, toolName: "bash", content: [], timestamp: 0 });

test.each([
  [
    "empty later fields",
    [
      piece(0, "a", "bash", '{"n"'),
      piece(0, "", "", ":1}"),
      piece(1, "b", "bash", null),
      piece(1, null, null, '{"n":2}'),
    ],
  ],
  ["one index", [piece(0, "a", "bash", '{"n":1}'), piece(0, "b", "bash", '{"n":2}')]],
  ["one id", [piece(0, "a", "bash", '{"n":'), piece(1, "a", "bash", '{"n":2}'), piece(0, "a", "", "1}")]],
  ["no index", [piece(null, "a", "bash", '{"n"'), piece(null, null, null, ":1}"), piece(null, "b", "bash", { n: 2 })]],
  [
    "padding",
    [
      piece(0, "a", "bash", '{"n":1}'),
      piece(1, "b", "bash", '{"n":2}'),
      piece(2, "", "", ""),
      chunk({ tool_calls: [null] }),
    ],
  ],
])("two calls with %s are two calls", async (_, chunks) => {
  const { content } = (await (await openRoute([raw(...chunks, chunk(null, "tool_calls"), { choices: null })])).ask())
    .message;

  expect(content.map((block) => [block.name, block.arguments])).toEqual([
    ["bash", { n: 1 }],
    ["bash", { n: 2 }],
  ]);
  expect(content[0].id).not.toBe(content[1].id);
});

test("missing counts are estimated, and empty ones do not replace real ones", async () => {
  const whole = chunk({ content: "Twelve chars" }, "stop");
  const counted = raw({ ...whole, usage: { prompt_tokens: 9, completion_tokens: 2 } }, { usage: {} });
  const { ask } = await openRoute([raw(whole), counted]);

  const [guessed] = (await ask()).attempts;
  expect(guessed).toMatchObject({ estimated: true, input: guessed.estimatedInput });
  expect(Math.min(guessed.input, guessed.output)).toBeGreaterThan(0);
  expect((await ask()).attempts).toMatchObject([{ estimated: false, input: 9, output: 2 }]);
});

test.each([
  ["\n<think>a < b</think>\n\nSo <think>", "a < b", "So <think>"],
  ["<think>never closed </thi", "never closed </thi", ""],
  ["<thing> and <think>x</think>", "", "<thing> and <think>x</think>"],
  [" <thi", "", " <thi"],
])("%j is split alike in pieces of any size", (whole, thinking, text) => {
  for (let size = 1; size <= whole.length; size++) {
    const seen = { thinking: "", text: "" };
    const tags = new ThinkTags(true, (kind, _, delta) => {
      seen[kind] += delta;
    });
    for (let at = 0; at < whole.length; at += size) tags.push("text", 0, whole.slice(at, at + size));
    const { content } = tags.finish({ content: [{ type: "text", text: whole }] });

    expect(seen).toEqual({ thinking, text });
    expect(content).toMatchObject(thinking ? [{ thinking }, { text }] : [{ text }]);
  }
});

test.each([
  [
    {},
    [
      ["thinking", 0, "Hm"],
      ["text", 1, "Hi"],
    ],
  ],
  [
    { thinkTags: false },
    [
      ["text", 0, "<think>Hm</th"],
      ["text", 0, "ink>Hi"],
    ],
  ],
])("with compat %j, think tags stream as %j", async (compat, deltas) => {
  const { ask } = await openRoute([say("<think>Hm</th", "ink>Hi")], { compat });
  expect((await ask()).deltas).toEqual(deltas);
});

test("reasoning is sent back, and the route's compat settings shape the request", async () => {
  const compat = { requiresReasoningContentOnAssistantMessages: true, supportsUsageInStreaming: false };
  const script = [reply(think("Hm"), say("One")), say("Two"), say("Three")];
  const { ask, server } = await openRoute(script, { compat, models: [{ id: "m1", reasoning: true }] });
  const messages = [...OPENING];
  for (const _ of script) messages.push((await ask({ messages })).message, OPENING[1]);

  const { body } = server.requests[2];
  expect(body.messages.flatMap((message) => message.reasoning_content ?? [])).toEqual(["Hm", ""]);
  expect(body.stream_options).toBeUndefined();
});

test("a call that the stream never closes has no arguments to run on", async () => {
  const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
  const ending = raw(event("message_delta", { delta: { stop_reason: "tool_use" }, usage: {} }), event("message_stop"));
  const { ask } = await openRoute([reply(call("bash", '{"command":"rm -r build'), ending, cut("end"))], {
    api: APIS[1],
  });

  const [block] = (await ask()).message.content;
  expect([block.arguments, typeof block.argumentsError]).toEqual([{}, "string"]);
});

describe.each(APIS)("over %s", (api) => {
  test("an id from an earlier reply is replaced", async () => {
    const { ask } = await openRoute(() => call("bash", {}, "call_0"), { api });
    const { message } = await ask();
    const again = await ask({ messages: [...OPENING, message, answerTo(message.content[0])] });

    expect(message.content[0].id).toBe("call_0");
    expect(again.message.content[0].id).toMatch(/^call_\w{32}$/);
  });

  test("a model without images or thinking goes on without them, and that is said once", async () => {
    const models = [{ id: "m1", input: ["text", "image"], reasoning: true }, { id: "m2" }];
    const { ask, server } = await openRoute([reply(think("Hm"), say("A cat")), say("Two"), say("Three")], {
      api,
      models,
    });
    const messages = [OPENING[0], { role: "user", content: [{ type: "image", mimeType: "image/png", data: "AAAA" }] }];
    const notices = [];
    for (const ref of ["local/m1", "local/m2", "local/m2"]) {
      const answer = await ask({ ref, messages });
      messages.push(answer.message, OPENING[1]);
      notices.push(answer.notices);
    }

    expect(notices).toEqual([
      [],
      [expect.stringContaining("m2 cannot see images"), expect.stringContaining("thinking")],
      [],
    ]);
    expect(server.requests.map((request) => request.messages[0].images.length)).toEqual([1, 0, 0]);
  });
});
