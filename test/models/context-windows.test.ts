import { describe, expect, test, vi } from "vitest";
import { cut, fail, raw, reply, say } from "../../src/testkit/model-server/script.ts";
import { APIS, listen, OPENING, openLocal, openModels, openServer } from "./setup.ts";

const list = (...data) => ({ object: "list", data });
const windowOf = async (models, ref) => (await models.resolve(ref)).definition.contextWindow;

/** As llama.cpp 9222 lists a model. */
const llamaCpp = (n_ctx) => ({
  "/v1/models": list({
    id: "m1",
    object: "model",
    owned_by: "llamacpp",
    meta: { n_vocab: 49152, n_ctx, n_ctx_train: 8192 },
  }),
});
const lmStudio = (details) => ({
  "/v1/models": list({ id: "m1", object: "model", owned_by: "organization_owner" }),
  "/api/v0/models": list({ id: "m1", type: "llm", max_context_length: 131072, ...details }),
});

async function openWith(pages, route = {}, script = []) {
  const server = await openServer(script, { pages });
  return { server, ...openModels({ routes: { local: { baseUrl: server.baseUrl, ...route } } }) };
}

describe.each([
  ["llama.cpp", llamaCpp(4096)],
  ["an older llama.cpp", { ...llamaCpp(undefined), "/props": { default_generation_settings: { n_ctx: 4096 } } }],
  ["vLLM", { "/v1/models": list({ id: "other", max_model_len: 99_000 }, { id: "m1", max_model_len: 4096 }) }],
  ["LM Studio", lmStudio({ state: "loaded", loaded_context_length: 4096 })],
])("the window that %s has loaded", (_, pages) => {
  test.each([
    ["lists no models", undefined, 4096],
    ["lists the model", [{ id: "m1" }], 4096],
    ["claims more", [{ id: "m1", contextWindow: 32_000 }], 4096],
    ["wants less", [{ id: "m1", contextWindow: 3000 }], 3000],
  ])("bounds a route that %s", async (_, listed, contextWindow) => {
    const { models } = await openWith(pages, { models: listed });
    expect((await models.resolve("local/m1")).definition).toMatchObject({
      contextWindow,
      maxTokens: contextWindow / 4,
    });
  });

  test("is listed", async () => {
    const { models } = await openWith(pages, { models: [{ id: "m1" }] });
    expect((await models.setup.listRoutes())[0].models).toMatchObject([{ contextWindow: 4096 }]);
  });
});

test("llama.cpp's window holds under any name for its one model", async () => {
  expect(await windowOf((await openWith(llamaCpp(4096))).models, "local/whatever")).toBe(4096);
});

test("a provider's route that points at a server learns from it", async () => {
  const { baseUrl } = await openServer([], { pages: llamaCpp(4096) });
  const { models } = openModels({ routes: { openai: { baseUrl, models: [{ id: "m1" }] } } });
  expect(await windowOf(models)).toBe(4096);
});

test("a model that LM Studio has yet to load is loaded first, so that the first request fits its window", async () => {
  const pages = lmStudio({ state: "not-loaded" });
  function load() {
    Object.assign(pages, lmStudio({ state: "loaded", loaded_context_length: 4096 }));
    return say("Hi");
  }
  const server = await openServer([], { pages, side: load });
  const { models } = openModels({ routes: { local: { baseUrl: server.baseUrl } } });
  await models.setup.listRoutes();
  expect(server.sideRequests).toEqual([]);

  expect([await windowOf(models, "local/m1"), await windowOf(models, "local/m1")]).toEqual([4096, 4096]);
  expect(server.sideRequests).toMatchObject([{ body: { model: "m1", max_tokens: 1 } }]);
});

test("a server that was added with one window and started again with a larger one has the larger one", async () => {
  const pages = llamaCpp(4096);
  const { baseUrl } = await openServer([], { pages });
  const { models } = openModels();
  await models.setup.saveRoute("local", { baseUrl });
  expect(await windowOf(models)).toBe(4096);

  Object.assign(pages, llamaCpp(8192));
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 61_000);
  expect(await windowOf(models)).toBe(8192);
});

test("Stop does not wait for a server that is slow to list its models", async () => {
  const stop = new AbortController();
  const { origin } = await listen(() => stop.abort());
  const { models } = openModels({ routes: { local: { baseUrl: origin } } });
  const timeouts = vi.spyOn(AbortSignal, "timeout");

  await models.resolve("local/m1", { signal: stop.signal });
  expect(timeouts.mock.results.map(({ value }) => value.aborted)).toEqual([false]);
});

const says = (message) => ({ error: { message } });

test.each([
  [
    400,
    {
      error: {
        code: 400,
        message: "request (6010 tokens) exceeds the available context size (4096 tokens), try increasing it",
        type: "exceed_context_size_error",
        n_prompt_tokens: 6010,
        n_ctx: 4096,
      },
    },
    4096,
  ],
  [400, says("This model's maximum context length is 4096 tokens. However, you requested 6010 tokens"), 4096],
  [400, says("The decoder prompt (length 6010) is longer than the maximum model length of 4096."), 4096],
  [400, says("The input (6010 tokens) is longer than the model's context length (4096 tokens)."), 4096],
  [400, says("Input length 6010 exceeds the maximum allowed input length of 4,096 tokens"), 4096],
  [
    400,
    {
      error:
        "Trying to keep the first 6010 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens",
    },
    4096,
  ],
  [400, { error: "Cannot truncate prompt with n_keep (6010) >= n_ctx (4096)" }, 4096],
  [400, says("prompt is too long: 6010 tokens > 4096 maximum"), 4096],
  [400, says("The input token count (6010) exceeds the maximum number of tokens allowed (4096)."), 4096],
  [422, { error: "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 6010" }, 4096],
  [400, { error: "the input length exceeds the context length" }, 128_000],
  [500, says("Context size has been exceeded."), 128_000],
  [400, says("This model's maximum context length is 999999 tokens."), 128_000],
])("a refusal %i %j is an overflow, and leaves the window at %i", async (status, body, window) => {
  const { ask, models } = await openLocal([fail(status, body)]);

  expect((await ask()).failure.code).toBe("CONTEXT_WINDOW_EXCEEDED");
  expect(await windowOf(models)).toBe(window);
});

test("a refusal inside the stream teaches the window too", async () => {
  const { ask, models } = await openLocal([reply(raw(says("The maximum context length is 4096 tokens")), cut("end"))]);

  expect((await ask()).failure.code).toBe("CONTEXT_WINDOW_EXCEEDED");
  expect(await windowOf(models)).toBe(4096);
});

test("a rejection in unknown words is an overflow only if the request cannot have fitted", async () => {
  const { ask } = await openLocal(() => fail(400, says("Nein")), { models: [{ id: "m1", contextWindow: 4096 }] });
  const long = [...OPENING, { role: "user", content: "word ".repeat(6000), timestamp: 0 }];

  expect((await ask()).failure.code).toBe("INVALID_REQUEST");
  expect((await ask({ messages: long })).failure.code).toBe("CONTEXT_WINDOW_EXCEEDED");
});

test.each(APIS)("over %s, a reply in a small window gets the room that is left", async (api) => {
  const { ask, server } = await openLocal(() => say("Hi"), {
    api,
    models: [{ id: "m1", contextWindow: 4096, maxTokens: 2000 }],
  });
  await ask();
  await ask({ maxTokens: 500 });
  await ask({ messages: [...OPENING, { role: "user", content: "word ".repeat(2000), timestamp: 0 }] });

  const [whole, asked, squeezed] = server.requests.map(({ body }) => body.max_tokens);
  expect([whole, asked]).toEqual([2000, 500]);
  expect(squeezed).toBeGreaterThan(500);
  expect(squeezed).toBeLessThan(1200);
});
