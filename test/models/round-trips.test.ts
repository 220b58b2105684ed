import { expect, test } from "vitest";
import { OPENING } from "./setup.ts";
import {
  ANTHROPIC,
  CHAT,
  candidate,
  chunk,
  claudeSays,
  GOOGLE,
  openWire,
  RESPONSES,
  refuse,
  responded,
  stream,
} from "./wire.ts";

const SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbA==";
const extra_content = { google: { thought_signature: SIGNATURE } };
const call = (more) => ({ id: "a", type: "function", function: { name: "bash", arguments: "{}" }, ...more });
const calling = (...deltas) => stream(...deltas.map((delta) => chunk(delta)), chunk({}, "tool_calls"));
const details = [{ type: "reasoning.encrypted", data: SIGNATURE, id: "a", format: "google-gemini-v1", index: 0 }];
const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: SIGNATURE };
const redacted = { type: "redacted_thinking", data: SIGNATURE };
const provider_specific_fields = { thought_signature: SIGNATURE };
const signed = { type: "thinking", thinking: "Let me see", signature: SIGNATURE };
const thinks = (thinking, signature = "") => {
  const thinking_blocks = [{ type: "thinking", thinking, signature }];
  return { thinking_blocks, provider_specific_fields: { thinking_blocks } };
};
const [claudeStarts, ...claudeGoesOn] = claudeSays("So");

/** The second request, after the reply has been stored and read back. */
async function sentBack(api, answer, id, change = {}) {
  const { ask, bodies } = await openWire(api, (_, count) => count === 1 && answer, { model: { id, reasoning: true } });
  const { message } = await ask();
  await ask([...OPENING, { ...JSON.parse(JSON.stringify(message)), ...change }]);
  return bodies[1];
}

// biome-ignore format: a table
const STATES = [
  ["Gemini's signature in OpenAI's format", CHAT, calling({ tool_calls: [call({ extra_content })] }), { tool_calls: [call({ extra_content })] }],
  ["a signature that follows its call", CHAT, calling({ tool_calls: [call({ index: 0 })] }, { tool_calls: [{ index: 0, extra_content }] }), { tool_calls: [{ extra_content }] }],
  ["another maker's extra content", CHAT, calling({ tool_calls: [call({ extra_content: { lab: [SIGNATURE] } })] }), { tool_calls: [{ extra_content: { lab: [SIGNATURE] } }] }],
  ["a text's signature", CHAT, stream(chunk({ content: "So" }), chunk({ extra_content }, "stop")), { content: "So", extra_content }],
  ["LiteLLM's thinking", CHAT, calling(thinks("Let me"), thinks(" see"), thinks("", SIGNATURE), { thinking_blocks: [redacted] }, { tool_calls: [call()] }), { thinking_blocks: [signed, redacted] }],
  ["LiteLLM's thinking, repeated with its signature", CHAT, stream(chunk(thinks("Let me see")), chunk(thinks("Let me see", SIGNATURE)), chunk({ content: "So" }, "stop")), { content: "So", thinking_blocks: [signed] }],
  ["LiteLLM's fields", CHAT, calling({ provider_specific_fields: { thought_signatures: [SIGNATURE] }, tool_calls: [call({ provider_specific_fields })] }), { provider_specific_fields: { thought_signatures: [SIGNATURE] }, tool_calls: [{ provider_specific_fields }] }],
  ["thinking in one JSON body", ANTHROPIC, refuse(200, { type: "message", content: [signed, { type: "text", text: "So" }], stop_reason: "end_turn" }), { content: [signed, { text: "So" }] }],
  ["DeepSeek's reasoning", CHAT, calling({ reasoning_content: SIGNATURE }, { tool_calls: [call()] }), { reasoning_content: SIGNATURE }],
  ["OpenRouter's details", CHAT, calling({ reasoning_details: details }, { tool_calls: [call()] }), { reasoning_details: details }],
  ["Gemini's signature", GOOGLE, stream(candidate([{ functionCall: { name: "bash" }, thoughtSignature: SIGNATURE }], "STOP")), { parts: [{ thoughtSignature: SIGNATURE }] }],
  ["OpenAI's encrypted reasoning", RESPONSES, stream(...responded([reasoning, { type: "function_call", id: "fc_1", call_id: "a", name: "bash", arguments: "{}" }])), reasoning],
  ["Anthropic's redacted thinking", ANTHROPIC, stream(claudeStarts, { type: "content_block_start", index: 1, content_block: redacted }, ...claudeGoesOn), { content: [redacted, { text: "So" }] }],
];

test.each(STATES)("%s goes back as it came, to that model only", async (_, api, answer, expected) => {
  const { messages, input, contents } = await sentBack(api, answer, "m1");
  expect((messages ?? input ?? contents)[api === CHAT || api === RESPONSES ? 2 : 1]).toMatchObject(expected);
  expect(JSON.stringify(await sentBack(api, answer, "m1", { model: "m2" }))).not.toContain(SIGNATURE);
});

test.each([
  [CHAT, "gemini-3-pro", 1],
  [GOOGLE, "gemini-4-argon", 1],
  [GOOGLE, "gemini-2.5-pro", 0],
  [CHAT, "m1", 0],
])("over %s, %s gets %i stand-ins for the signature of another model's calls", async (api, id, count) => {
  const content = ["a", "b"].map((id) => ({ type: "toolCall", id, name: "bash", arguments: {} }));
  const body = await sentBack(api, undefined, id, { provider: "other", content });
  expect(JSON.stringify(body).split("skip_thought_signature_validator")).toHaveLength(count + 1);
});

test.each([
  ["anthropic", ANTHROPIC, "claude-opus-5-5", /"system".*cache_control/],
  ["lab", ANTHROPIC, "m1", /"Hello","cache_control"/],
  ["openrouter", CHAT, "anthropic/claude-next", /"Hello","cache_control"/],
  ["lab", CHAT, "claude-next", /"Hello","cache_control"/],
  ["openai", RESPONSES, "gpt-6.2-sol", /"prompt_cache_key":"session-1"/],
  ["azure", CHAT, "gpt-6-next", /"prompt_cache_key":"session-1"/],
  ["lab", CHAT, "m1", /^(?!.*cache)/],
])("the route %s over %s marks the cache for %s", async (id, api, modelId, marker) => {
  const { ask, bodies } = await openWire(api, undefined, { id, model: { id: modelId } });
  await ask();
  expect(JSON.stringify(bodies[0])).toMatch(marker);
});

const named = (id) => ({ tool_calls: [{ index: 0, id, function: { name: "bash", arguments: "{}" } }] });

// biome-ignore format: a table
test.each([
  ["Together's finish reason", [chunk({ content: "Hi" }, "eos")], "stop", [{ text: "Hi" }]],
  ["a proxy's finish reason", [chunk({ content: "Hi" }, "MAX_TOKENS")], "length", [{ text: "Hi" }]],
  ["OpenAI's refusal", [chunk({ content: null, refusal: "I cannot" }, "stop")], "stop", [{ text: "I cannot" }]],
  ["Mistral's parts", [chunk({ content: [{ thinking: [{ text: "Hm" }] }, { text: "Hi" }] }, "stop")], "stop", [{ thinking: "Hm" }, { text: "Hi" }]],
  ["Gemini's calls with no ids", [chunk(named("")), chunk(named(""), "stop")], "stop", [{ arguments: {} }, { id: expect.stringMatching(/^call_/) }]],
])("%s is understood", async (_, chunks, stopReason, content) => {
  const { message } = await (await openWire(CHAT, () => stream(...chunks))).ask();
  expect(message).toMatchObject({ stopReason, content });
});

test("two replies with the same words each get their own thinking back", async () => {
  const { ask, bodies } = await openWire(CHAT, (_, count) =>
    stream(chunk({ ...thinks(`${count}`, SIGNATURE), content: "Done" }, "stop")),
  );
  const history = [...OPENING];
  for (let turn = 0; turn < 3; turn++) history.push((await ask(history)).message, OPENING.at(-1));
  expect(bodies[2].messages.flatMap(({ thinking_blocks = [] }) => thinking_blocks)).toMatchObject([
    { thinking: "1" },
    { thinking: "2" },
  ]);
});

test.each([
  { num_cached_tokens: 80 },
  { prompt_token_details: { cached_tokens: 80 } },
  { prompt_tokens_details: { cached_tokens: 0 }, prompt_cache_hit_tokens: 80 },
])("%j counts as read from the cache", async (cached) => {
  const usage = { prompt_tokens: 100, completion_tokens: 5, total_tokens: 105, ...cached };
  const { attempts } = await (await openWire(CHAT, () => stream(chunk({ content: "Hi" }, "stop", { usage })))).ask();
  expect(attempts).toMatchObject([{ input: 20, cacheRead: 80, output: 5 }]);
});

const args = { command: "ls" };
const listing = { name: "bash", arguments: JSON.stringify(args) };
const counts = { input_tokens: 9, output_tokens: 2 };

// biome-ignore format: a table
test.each([
  [CHAT, { choices: [{ message: { content: "Hi", tool_calls: [call({ function: listing })] }, finish_reason: "tool_calls" }], usage: { prompt_tokens: 9, completion_tokens: 2 } }],
  [CHAT, stream(chunk({ content: "Hi", tool_calls: [call({ function: listing })] }, "tool_calls", { usage: { prompt_tokens: 9, completion_tokens: 2 } })).body],
  [RESPONSES, { status: "completed", error: null, output: [{ type: "message", id: "msg_1", content: [{ type: "output_text", text: "Hi" }] }, { type: "function_call", id: "fc_1", call_id: "a", ...listing }], usage: counts }],
  [ANTHROPIC, { type: "message", content: [{ type: "text", text: "Hi" }, { type: "tool_use", id: "a", name: "bash", input: args }], stop_reason: "tool_use", usage: counts }],
  [GOOGLE, [candidate([{ text: "Hi" }, { functionCall: { name: "bash", args } }], "STOP", { usageMetadata: { promptTokenCount: 9, candidatesTokenCount: 2 } })]],
])("over %s, a reply that is sent as JSON is understood (%#)", async (api, body) => {
  const { message, attempts } = await (await openWire(api, () => refuse(200, body))).ask();
  expect(message).toMatchObject({ stopReason: "toolUse", content: [{ text: "Hi" }, { name: "bash", arguments: args }] });
  expect(attempts).toMatchObject([{ input: 9, output: 2, outcome: "ok" }]);
});
