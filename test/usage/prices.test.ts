import { expect, onTestFinished, test } from "vitest";
import { openLog } from "../../src/host/base/log/log.ts";
import { UsageReports } from "../../src/host/models/usage.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { Meter } from "../../src/host/run/meter.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { OPENING, openModels } from "../models/setup.ts";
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
} from "../models/wire.ts";

const chat = (usage) => stream(chunk({ content: "Hi" }, "stop"), { choices: [], usage });
const hi = [{ type: "message", id: "msg_1", content: [{ type: "output_text", text: "Hi" }] }];
const counts = { prompt_tokens: 100_000, completion_tokens: 2 };
const cached = { prompt_tokens_details: { cached_tokens: 90_000 } };

// biome-ignore format: a table
test.each([
  ["OpenAI's chat", CHAT, chat({ ...counts, ...cached })],
  ["OpenAI's responses", RESPONSES, stream(...responded(hi, { usage: { input_tokens: 100_000, output_tokens: 2, input_tokens_details: { cached_tokens: 90_000 } } }))],
  ["Anthropic", ANTHROPIC, stream(...claudeSays("Hi", undefined, { input_tokens: 10_000, cache_read_input_tokens: 90_000 }))],
  ["Gemini", GOOGLE, stream(candidate([{ text: "Hi" }], "STOP", { usageMetadata: { promptTokenCount: 100_000, cachedContentTokenCount: 90_000, candidatesTokenCount: 1, thoughtsTokenCount: 1 } }))],
  ["Gemini as OpenAI", CHAT, chat({ ...counts, ...cached, completion_tokens: 1, total_tokens: 100_002 })],
  ["DeepSeek", CHAT, chat({ ...counts, prompt_cache_hit_tokens: 90_000, prompt_cache_miss_tokens: 10_000 })],
  ["Groq", CHAT, stream(chunk({ content: "Hi" }, "stop", { x_groq: { usage: { ...counts, ...cached } } }))],
  ["a proxy for Claude", CHAT, chat({ ...counts, total_tokens: 100_002, cache_read_input_tokens: 90_000 })],
  ["a proxy that counts the cache apart", CHAT, chat({ ...counts, prompt_tokens: 10_000, cache_read_input_tokens: 90_000 })],
])("the cached tokens of %s cost a tenth of a typed price", async (_, api, answer) => {
  const { ask } = await openWire(api, () => answer, { model: { id: "m1", cost: { input: 3, output: 15 } } });

  expect((await ask()).attempts).toMatchObject([
    { input: 10_000, cacheRead: 90_000, output: 2, cost: expect.closeTo(0.03 + 0.027 + 0.00003, 8) },
  ]);
});

test("a typed price keeps the catalogue's proportions, and a cache with no price of its own is not free", async () => {
  const openai = { modelDetails: [{ id: "gpt-4o", cost: { input: 5, output: 20 } }] };
  const { models } = openModels({ routes: { openai } }, { OPENAI_API_KEY: "unused-key" });
  const costOf = async (id) => (await models.resolve(`openai/${id}`, { checkOnly: true })).definition.cost;

  expect(await costOf("gpt-4o")).toEqual({ input: 5, output: 20, cacheRead: 2.5, cacheWrite: 5 });
  expect(await costOf("gpt-5.4-pro")).toMatchObject({
    input: 30,
    cacheRead: 30,
    tiers: [{ input: 60, cacheRead: 60 }],
  });
});

test("OpenRouter's own figure counts, also for a model with no price", async () => {
  const answer = () => chat({ ...counts, cost: 0.0123 });
  const { ask, models } = await openWire(CHAT, answer, { id: "openrouter", model: { id: "anthropic/claude-next" } });

  expect((await models.resolve()).priced).toBe(true);
  expect((await ask()).attempts[0].cost).toBe(0.0123);
});

test.each([
  ["ollama/qwen3:8b", true],
  ["ollama/glm-5:cloud", false],
  ["proxy/claude-opus-5", false],
  ["tunnel/qwen3", false],
  ["opencode/flint-v1.1-free", true],
])("whether %s is known to be free: %s", async (ref, isFree) => {
  const proxy = { baseUrl: "http://127.0.0.1:1" };
  const tunnel = { ...proxy, accounts: [{ apiKeyEnv: "OPENCODE_API_KEY", endpoint: "https://model.test" }] };
  const { models } = openModels({ routes: { proxy, tunnel } }, { OPENCODE_API_KEY: "unused-key" });
  expect((await models.resolve(ref, { checkOnly: true })).priced).toBe(isFree);
});

/** Each step uses 100,002 tokens, which cost $0.10 at `DIME`. */
async function openMetered(model) {
  const { models, home, settings } = await openWire(CHAT, () => chat(counts), { model });
  const store = new Store(openDatabase(home), openLog(home));
  onTestFinished(() => store.close());
  const meter = new Meter(store, models, settings);
  const reports = new UsageReports(store, models, settings);

  async function begin() {
    const conversationId = crypto.randomUUID();
    const extra = { model: (await models.resolve()).choice };
    store.append({ conversationId }, { type: "conversation.created", name: "", agent: "other", extra });
    return conversationId;
  }

  /** Asks until it is paused, or as often as this. */
  async function work(conversationId, most = 20) {
    const origin = { conversationId, runId: crypto.randomUUID(), turn: 1 };
    store.append(origin, { type: "run.started", kind: "reply", askedIn: "" });
    const run = new RunHandle(store, origin, "reply");
    const question = { purpose: "reply", model: await models.resolve(), messages: OPENING };
    let steps = 0;
    while (steps < most && (await meter.ask(run, question)).message.stopReason === "stop") steps++;
    run.flush();
    return { steps, message: run.ending?.failure?.message };
  }

  const set = (path, value) => settings.update(() => [{ path, value }]);
  return { store, reports, begin, work, set, id: await begin() };
}

const DIME = { input: 1, output: 0 };

test("a renewal holds for the budget that was spent, and ends when that is set anew", async () => {
  const { reports, work, set, id } = await openMetered({ id: "m1", cost: DIME });
  set(["budgets"], { conversation: { dollars: 0.2, tokens: 450_000 } });
  expect((await work(id)).steps).toBe(2);

  await reports.renew(id);
  expect(await work(id)).toEqual({
    steps: 2,
    message: "This conversation has used $0.20 of a budget of $0.20 since you allowed as much again.",
  });

  await reports.renew(id);
  expect(await work(id)).toEqual({
    steps: 1,
    message: "This conversation has used 500,010 tokens of a budget of 450,000.",
  });

  set(["budgets"], { conversation: { dollars: 1 } });
  expect(await reports.budgetOf(id)).toEqual({ hold: undefined });
  expect(await work(id)).toEqual({ steps: 5, message: "This conversation has used $1.00 of a budget of $1.00." });
  expect((await reports.ofConversation(id)).budgets).toMatchObject([{ budget: 1, used: expect.closeTo(1) }]);
});

test("a new price is charged for the requests that had none, once and in every sum", async () => {
  const { store, reports, begin, work, set, id } = await openMetered({ id: "claude-x" });
  const deleted = await begin();
  await work(deleted, 1);
  store.append({ conversationId: deleted }, { type: "conversation.deleted" });
  await work(id, 2);
  set(["budgets"], { day: { dollars: 0.4 } });
  expect((await reports.budgetOf(id)).hold.code).toBe("BUDGET_UNPRICED");

  set(["routes", "lab", "models"], [{ id: "claude-x", cost: DIME }]);
  expect((await work(id)).steps).toBe(1);
  set(["routes", "lab", "models"], [{ id: "claude-x", cost: { input: 9, output: 9 } }]);

  const sum = (cost) => ({ cost: expect.closeTo(cost), unpriced: 0 });
  expect((await reports.report(1)).rows).toMatchObject([sum(0.4)]);
  expect(store.conversation(id).state.usage).toMatchObject(sum(0.3));
  expect(store.runs.ofConversation(id).map(({ usage }) => usage)).toMatchObject([sum(0.2), sum(0.1)]);
  expect((await reports.ofConversation(id)).requests).toMatchObject(Array(3).fill({ cost: expect.closeTo(0.1) }));
});
