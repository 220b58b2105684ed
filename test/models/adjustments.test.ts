import { expect, test } from "vitest";
import { REMEDIES } from "../../src/host/models/adjustments.ts";
import { OPENING } from "./setup.ts";
import { ANTHROPIC, CHAT, GOOGLE, openWire, RESPONSES, refuse } from "./wire.ts";

const odd = {
  name: "odd",
  description: "O",
  parameters: { type: "object", properties: { x: { type: "number", minimum: 77 } } },
};
const SIGNATURE = "c2lnbmVkIGJ5IGFub3RoZXIga2V5";
const SIGNATURES = {
  [CHAT]: "reasoning_content",
  [RESPONSES]: JSON.stringify({ type: "reasoning", id: "rs_1", encrypted_content: SIGNATURE }),
};

function history(api) {
  const content = [
    { type: "thinking", thinking: "Hm", thinkingSignature: SIGNATURES[api] ?? SIGNATURE },
    { type: "toolCall", id: "a", name: "bash", arguments: {} },
  ];
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0 };
  const own = { role: "assistant", api, provider: "lab", model: "m1", content, usage, stopReason: "toolUse" };
  const result = { role: "toolResult", toolCallId: "a", toolName: "bash", content: [] };
  const anothers = { ...own, provider: "other", content: [{ type: "text", text: "So" }] };
  return [
    { ...OPENING[0], toolsAdded: [...OPENING[0].toolsAdded, odd] },
    OPENING[1],
    anothers,
    OPENING[1],
    OPENING[1],
    own,
    result,
    OPENING[1],
  ];
}

const has = (text) => (body) => JSON.stringify(body).includes(text);
const over = (tokens) => (body) => body.max_tokens > tokens;

// biome-ignore format: a table
const EXAMPLES = [
  [CHAT, 400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", over(0)],
  [ANTHROPIC, 400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens", over(8192)],
  [CHAT, 400, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens", over(16_384)],
  [CHAT, 400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", over(8192)],
  [CHAT, 400, "`max_tokens` must be less than or equal to `8192`", over(8192)],
  [CHAT, 402, "This request requires more credits. You requested up to 32000 tokens, but can only afford 9590.", over(9590)],
  [CHAT, 413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 32979", over(7000)],
  [CHAT, 400, "This model's maximum context length is 32768 tokens. You requested 33000 (1000 in the messages, 32000 in the completion).", over(30_000)],
  [CHAT, 400, "The `reasoning_content` in the thinking mode must be passed back to the API.", ({ messages }) => !("reasoning_content" in messages[2])],
  [CHAT, 400, "'messages.4' : property 'reasoning_content' is unsupported", has("reasoning_content")],
  [CHAT, 400, "Unrecognized request argument supplied: stream_options", has("stream_options")],
  [ANTHROPIC, 400, "system.0.cache_control: Extra inputs are not permitted", has("cache_control")],
  [CHAT, 400, "Function call is missing a thought_signature in functionCall parts.", (body) => !has("thought_signature")(body)],
  [GOOGLE, 400, "Corrupted thought signature.", has(SIGNATURE)],
  [ANTHROPIC, 400, "messages.3.content.0: Invalid `signature` in `thinking` block", has(SIGNATURE)],
  [RESPONSES, 400, "The encrypted content c2ln could not be verified.", has(SIGNATURE)],
  [CHAT, 500, "Jinja Exception: Conversation roles must alternate user/assistant/user/assistant/", ({ messages }) => messages.some(({ role }, at) => role === "user" && ["user", "tool"].includes(messages[at - 1].role))],
  [CHAT, 400, "Invalid schema for function 'odd': 77 is not valid.", has("77"), 1, "schema of odd"],
  [CHAT, 500, "JSON schema conversion failed", has("77"), 1, "schema of the tools"],
  [GOOGLE, 400, "* GenerateContentRequest.tools[0].function_declarations[1].parameters: bad", has("77"), 1, "schema of odd"],
  [ANTHROPIC, 400, "tools.1.custom.input_schema: JSON schema is invalid.", has('"odd"'), 2, "refused odd in every form"],
];

const model = { id: "m1", maxTokens: 32_000, reasoning: true };
const refusing = (status, message, isRefused) => (body) => isRefused(body) && refuse(status, { error: { message } });

test.each(EXAMPLES)(
  "over %s, a %i that says %j is met once",
  async (api, status, words, isRefused, count = 1, notice) => {
    const { ask, bodies } = await openWire(api, refusing(status, words, isRefused), { model });
    const { failure, attempts, notices } = await ask(history(api));

    expect(failure).toBeUndefined();
    expect(attempts.map(({ cause }) => cause)).toEqual(["first", ...Array(count).fill("adjusted")]);
    expect(notices).toEqual(notice ? [expect.stringContaining(notice)] : []);
    expect(has('"bash"')(bodies.at(-1).tools)).toBe(true);
    expect((await ask(history(api))).attempts).toMatchObject([{ outcome: "ok" }]);
  },
);

// biome-ignore format: a table
const THINKING_EXAMPLES = [
  [ANTHROPIC, "low", '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".', has("budget_tokens"), '"effort":"low"'],
  [RESPONSES, "low", "Your organization must be verified to generate reasoning summaries.", has('"summary"'), '"effort":"low"'],
  [ANTHROPIC, undefined, '"thinking.type.disabled" is not supported for this model.', has('"disabled"')],
  [RESPONSES, "minimal", "Unsupported value: 'minimal' is not supported with the 'm1' model.", has('"minimal"')],
  [CHAT, "low", "`reasoning_effort` must be one of `none` or `default`", has('"low"')],
  [CHAT, "low", '"m1" does not support thinking', has('"low"')],
  [GOOGLE, undefined, "Budget 0 is invalid. This model only works in thinking mode.", has('"thinkingBudget":0')],
];

test.each(THINKING_EXAMPLES)(
  "over %s at the level %s, %j is met once",
  async (api, reasoning, words, isRefused, kept) => {
    const { ask, bodies } = await openWire(api, refusing(400, words, isRefused), { model });
    const { attempts, notices } = await ask(OPENING, { reasoning });

    expect(attempts.map(({ outcome }) => outcome)).toEqual(["INVALID_REQUEST", "ok"]);
    expect(notices).toEqual(kept ? [] : [expect.stringContaining(`thinking level "${reasoning ?? "off"}"`)]);
    if (kept) expect(JSON.stringify(bodies[1])).toContain(kept);

    expect((await ask(OPENING, { reasoning })).attempts).toHaveLength(1);
    await ask(OPENING, { reasoning: "high" });
    expect(JSON.stringify(bodies.at(-1))).toMatch(/"high"|budget_tokens|includeThoughts/);
  },
);

const NO_THINKING = "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.";

test("a turn that another model began goes on without thinking, and the next has it again", async () => {
  const { ask, bodies } = await openWire(
    ANTHROPIC,
    refusing(400, NO_THINKING, () => bodies.length === 1),
    { model },
  );
  await ask(OPENING, { reasoning: "low" });
  await ask(OPENING, { reasoning: "low" });
  expect(bodies.map(({ thinking }) => thinking.type)).toEqual(["enabled", "disabled", "enabled"]);
});

test("every remedy has an example", () => {
  const said = [NO_THINKING, ...[...EXAMPLES, ...THINKING_EXAMPLES].map(([, , words]) => words)];
  expect(REMEDIES.filter(({ wording }) => !said.some((words) => wording.test(words)))).toEqual([]);
});

test("an adjustment that does not help is not kept", async () => {
  const { ask, bodies } = await openWire(
    CHAT,
    refusing(400, "Invalid schema for function 'bash'", () => bodies.length <= 4),
  );

  expect((await ask(history(CHAT))).failure.code).toBe("INVALID_REQUEST");
  await ask(history(CHAT));
  expect(bodies.at(-1)).toEqual(bodies[0]);
});

test("a request that is more than a minute's allowance makes that the window", async () => {
  const words = "Request too large on tokens per minute (TPM): Limit 6000, Requested 14368";
  const { ask, models } = await openWire(
    CHAT,
    refusing(413, words, () => true),
  );
  const { failure, attempts } = await ask([OPENING[0], { ...OPENING[1], content: "word ".repeat(11_000) }]);

  expect([failure.code, attempts.length]).toEqual(["CONTEXT_WINDOW_EXCEEDED", 1]);
  expect((await models.resolve()).definition.contextWindow).toBe(6000);
});
