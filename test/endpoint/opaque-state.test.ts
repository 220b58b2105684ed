import { expect, test } from "vitest";
import { OPENING } from "../models/setup.ts";
import { ANTHROPIC, CHAT, candidate, chunk, GOOGLE, openWire, RESPONSES, responded, stream } from "../models/wire.ts";
import { CLIENTS, openAi } from "./clients.ts";
import { startRun } from "./setup.ts";

const SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbA==";
const COMMANDS = ["ls", "pwd"];
const json = (command: string) => JSON.stringify({ command });

const chatCalls = (first = {}) =>
  COMMANDS.map((command, index) => {
    const call = { index, id: `call_${command}`, function: { name: "bash", arguments: json(command) } };
    return chunk({ tool_calls: [{ ...call, ...(index === 0 && first) }] });
  });
const chatReply = (delta: object, first?: object) =>
  stream(chunk({ ...delta, content: "So" }), ...chatCalls(first), chunk({}, "tool_calls"));

const claudeBlocks = [
  [
    { type: "thinking", thinking: "Hm", signature: "" },
    { type: "signature_delta", signature: SIGNATURE },
  ],
  [{ type: "redacted_thinking", data: "hidden" }],
  [
    { type: "text", text: "" },
    { type: "text_delta", text: "So" },
  ],
  ...COMMANDS.map((command) => [
    { type: "tool_use", id: `toolu_${command}`, name: "bash", input: {} },
    { type: "input_json_delta", partial_json: json(command) },
  ]),
].flatMap(([content_block, delta], index) => [
  { type: "content_block_start", index, content_block },
  ...(delta ? [{ type: "content_block_delta", index, delta }] : []),
  { type: "content_block_stop", index },
]);

/** Each is one reply with a text and two calls. */
// biome-ignore format: a table
const STATES = [
  ["Anthropic's signed and redacted thinking", ANTHROPIC, stream(
    { type: "message_start", message: { id: "msg_1", usage: { input_tokens: 9 } } },
    ...claudeBlocks,
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 2 } },
    { type: "message_stop" },
  )],
  ["OpenAI's encrypted reasoning", RESPONSES, stream(...responded([
    { type: "reasoning", id: "rs_1", summary: [], encrypted_content: SIGNATURE },
    { type: "message", id: "msg_1", content: [{ type: "output_text", text: "So" }] },
    ...COMMANDS.map((command) => ({ type: "function_call", id: `fc_${command}`, call_id: command, name: "bash", arguments: json(command) })),
  ]))],
  ["Gemini's signature", GOOGLE, stream(candidate([
    { text: "So" },
    { functionCall: { id: "ls", name: "bash", args: { command: "ls" } }, thoughtSignature: SIGNATURE },
    { functionCall: { id: "pwd", name: "bash", args: { command: "pwd" } } },
  ], "STOP"))],
  ["Gemini's signature in OpenAI's format", CHAT, chatReply({}, { extra_content: { google: { thought_signature: SIGNATURE } } })],
  ["DeepSeek's reasoning", CHAT, chatReply({ reasoning_content: SIGNATURE })],
  ["OpenRouter's details", CHAT, chatReply({ reasoning_details: [{ type: "reasoning.encrypted", data: SIGNATURE, id: "call_ls", index: 0 }] })],
];

const result = (tool_call_id: string, content: string) => ({ role: "tool", tool_call_id, content });

/** How some agents file a reply and its results. */
const HABITS = {
  "a reply for each call": ({ content, tool_calls: [first, second] }) => [
    { role: "assistant", content },
    { role: "assistant", tool_calls: [first] },
    result(first.id, "a"),
    { role: "assistant", tool_calls: [second] },
    result(second.id, "b"),
  ],
  "ids of its own": ({ content, tool_calls }) => [
    { role: "assistant", content, tool_calls: tool_calls.map((call, place) => ({ ...call, id: `own${place}` })) },
    result("own0", "a"),
    result("own1", "b"),
  ],
};

test.each(STATES)("%s goes back through the endpoint as from the built-in agent", async (_, api, answer) => {
  const answerFirst = (body) => !JSON.stringify(body).includes("pwd") && answer;
  const { ask, bodies, ...place } = await openWire(api, answerFirst, { model: { id: "m1", reasoning: true } });
  function lastHistory() {
    const { messages, input, contents } = bodies.at(-1);
    return messages ?? input ?? contents;
  }

  const { message } = await ask(OPENING, { reasoning: "medium" });
  const results = message.content
    .filter(({ type }) => type === "toolCall")
    .map(({ id }, place) => {
      const content = [{ type: "text", text: "ab"[place] }];
      return { role: "toolResult", toolCallId: id, toolName: "bash", content, isError: false };
    });
  const user = { role: "user", content: [{ type: "text", text: "Hello" }] };
  await ask([OPENING[0], user, message, ...results], { reasoning: "medium" });
  const expected = lastHistory();
  expect(JSON.stringify(expected)).toContain(SIGNATURE);

  // Each second request comes after a restart.
  const { open } = await startRun(place);
  const fresh = async () => (await open()).endpoint;
  for (const [dialect, makeClient] of Object.entries(CLIENTS)) {
    const client = makeClient(true);
    await client.say(await fresh(), "Hello");
    await client.answer(await fresh(), ["a", "b"]);
    expect(lastHistory(), dialect).toEqual(expected);
  }

  const opening = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Hello" },
  ];
  const tools = [{ type: "function", function: { name: "bash" } }];
  const chat = async (messages) => openAi(await fresh()).chat.completions.create({ model: "any", messages, tools });
  for (const [habit, file] of Object.entries(HABITS)) {
    const { choices } = await chat(opening);
    await chat([...opening, ...file(choices[0].message)]);
    expect(lastHistory(), habit).toEqual(expected);
  }
});
