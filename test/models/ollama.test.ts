import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { english } from "../../src/protocol/phrases/say.ts";
import { raw, reply } from "../../src/testkit/model-server/script.ts";
import { listen, OPENING, openLocal, openModels } from "./setup.ts";

const said = (message) => ({ model: "m1", message: { role: "assistant", content: "", ...message }, done: false });
const done = (done_reason = "stop") => ({ ...said(), done: true, done_reason, prompt_eval_count: 429, eval_count: 37 });

/** Answers as Ollama 0.24 does. A reply is its lines, or the body of a refusal. */
async function openOllama(replies, route = {}) {
  const chats = [];
  const loaded = [];

  const { origin } = await listen(async (request, response) => {
    const send = (status, body) => response.writeHead(status).end(JSON.stringify(body));
    if (request.url.startsWith("/v1/models")) return send(200, { data: [{ id: "m1:latest", owned_by: "library" }] });
    if (request.url === "/api/ps") return send(200, { models: loaded });
    if (request.url !== "/api/chat") return send(404, {});

    const body = await json(request);
    loaded[0] = { name: "m1:latest", context_length: Math.min(body.options.num_ctx ?? 4096, 8192) };
    if (body.messages.length === 0) return send(200, done("load"));

    chats.push(body);
    const answer = replies.shift();
    if (!Array.isArray(answer)) return send(400, answer);

    const lines = Buffer.from(answer.map((line) => `${JSON.stringify(line)}\n`).join(""));
    response.writeHead(200, { "content-type": "application/x-ndjson" });
    for (const byte of lines) response.write(Buffer.of(byte));
    response.end();
  });
  return {
    chats,
    loaded,
    ...openModels({ defaultModel: "local/m1", routes: { local: { baseUrl: origin, ...route } } }),
  };
}

async function noticesOf(models, messages = OPENING) {
  const notices = [];
  const request = {
    model: await models.resolve(),
    messages,
    signal: new AbortController().signal,
    once: true,
  };
  await models.request(request, { onDelta() {}, onAttempt() {}, onNotice: (text) => notices.push(english(text)) });
  return notices;
}

test.each([
  [undefined, 4096],
  [6000, 6000],
  [32_000, 8192],
])("asked for a window of %s, a model has the %i that Ollama loaded it with", async (contextWindow, real) => {
  const { models, ask, chats } = await openOllama([[said({ content: "Hi" }), done()]], {
    models: [{ id: "m1", contextWindow }],
  });

  expect((await models.resolve()).definition.contextWindow).toBe(real);
  await ask();
  expect(chats[0].options.num_ctx).toBe(contextWindow);
});

test("listing and checking a model do not load it", async () => {
  const { models, loaded } = await openOllama([], { models: [{ id: "m1" }] });
  expect((await models.setup.listRoutes(true))[0].models).toMatchObject([{ contextAssumed: true }]);
  await models.resolve(undefined, { checkOnly: true });
  expect(loaded).toEqual([]);
});

test("Ollama is forbidden to cut a prompt, and its refusal is an overflow", async () => {
  const { ask, chats } = await openOllama([{ error: "the input length exceeds the context length" }]);

  expect((await ask()).failure.code).toBe("CONTEXT_WINDOW_EXCEEDED");
  expect(chats).toMatchObject([{ truncate: false, shift: false }]);
});

test("thinking, text, calls, images and counts pass both ways", async () => {
  const call = (id, command) => ({ id, function: { index: 0, name: "bash", arguments: { command } } });
  const calling = [call("call_a", "ls"), call("call_b", "pwd")].map((one) => said({ tool_calls: [one] }));
  const { ask, chats } = await openOllama(
    [
      [said({ thinking: "Hm" }), said({ content: "看看" }), ...calling, done()],
      [said({ content: "Cut" }), done("length")],
    ],
    { models: [{ id: "m1", input: ["text", "image"], reasoning: true }] },
  );

  const { message } = await ask({ reasoning: "high" });
  expect(message).toMatchObject({ stopReason: "toolUse", usage: { input: 429, output: 37 } });
  expect(message.content).toMatchObject([
    { thinking: "Hm" },
    { text: "看看" },
    { id: "call_a", name: "bash", arguments: { command: "ls" } },
    { id: "call_b", name: "bash", arguments: { command: "pwd" } },
  ]);

  const result = (toolCallId) => ({
    role: "toolResult",
    toolCallId,
    toolName: "bash",
    content: [{ type: "text", text: "ok" }],
  });
  const picture = {
    role: "user",
    content: [
      { type: "text", text: "See" },
      { type: "image", mimeType: "image/png", data: "AAAA" },
    ],
  };
  const second = await ask({
    messages: [...OPENING, message, result("call_a"), result("call_b"), picture],
    maxTokens: 9,
  });

  expect(second.message.stopReason).toBe("length");
  expect(chats[0]).toMatchObject({ think: "high", tools: [{ function: { name: "bash" } }] });
  expect(chats[1].options.num_predict).toBe(9);
  expect(chats[1].messages).toMatchObject([
    { role: "system", content: "Be brief." },
    { role: "user", content: "Hello" },
    { content: "看看", thinking: "Hm", tool_calls: [{ function: { arguments: { command: "ls" } } }, { id: "call_b" }] },
    { role: "tool", content: "ok", tool_name: "bash", tool_call_id: "call_a" },
    { role: "tool", tool_call_id: "call_b" },
    { role: "user", content: "See", images: ["AAAA"] },
  ]);
});

test.each([
  [[], "TRANSPORT", "broke off"],
  [[{ error: "model runner has unexpectedly stopped" }], "SERVER", "unexpectedly stopped"],
])("a reply that ends with %j is a failure", async (ending, code, words) => {
  const { ask } = await openOllama([[said({ content: "Half" }), ...ending]]);
  expect((await ask()).failure).toMatchObject({ code, message: expect.stringContaining(words) });
});

test("the person is warned of an Ollama whose own API is out of reach", async () => {
  const chunk = { system_fingerprint: "fp_ollama", choices: [{ delta: { content: "Hi" }, finish_reason: "stop" }] };
  const proxied = await openLocal([reply(raw(chunk))]);
  const direct = await openOllama([[said({ content: "Hi" }), done()]]);
  const otherApi = await openOllama([], { api: "anthropic-messages" });

  expect(await noticesOf(direct.models)).toEqual([]);
  for (const { models } of [proxied, otherApi]) {
    expect(await noticesOf(models)).toEqual([expect.stringContaining("drops the start of a long conversation")]);
  }
});

test.each([
  ["a fraction", "word ", { prompt_tokens: 2048 }, 1],
  ["a fraction of Chinese", "中文字", { prompt_tokens: 2048 }, 1],
  ["all", "word ", { prompt_tokens: 6000 }, 0],
  ["all, most of it cached", "word ", { prompt_tokens: 6000, prompt_tokens_details: { cached_tokens: 4900 } }, 0],
  ["few for padding", "-----", { prompt_tokens: 1100 }, 0],
  ["nothing", "word ", undefined, 0],
])("a server that counts %s is suspected of a cut only if it cannot have read all", async (_, piece, usage, count) => {
  const chunk = { choices: [{ delta: { content: "Hi" }, finish_reason: "stop" }], usage };
  const { origin } = await listen((request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    request.resume();
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\n`);
  });
  const { models } = openModels({ routes: { local: { baseUrl: `${origin}/v1`, models: [{ id: "m1" }] } } });

  const notices = await noticesOf(models, [{ role: "user", content: piece.repeat(6000), timestamp: 1 }]);
  expect(notices).toEqual(Array(count).fill(expect.stringContaining("probably cut the conversation")));
});
