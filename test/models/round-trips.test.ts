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
