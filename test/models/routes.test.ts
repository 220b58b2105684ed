import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { expect, test } from "vitest";
import { HOSTED } from "../../src/host/models/providers.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { KEY, listen, openLocal, openModels, openServer } from "./setup.ts";

test("every provider in Pi's catalogue that takes a key is known, with its variable and a real default", async () => {
  const signInOnly = ["github-copilot", "openai-codex"];
  const providers = builtinProviders().filter((each) => each.getModels().length > 0 && !signInOnly.includes(each.id));
  expect([...HOSTED.keys()].sort()).toEqual(providers.map(({ id }) => id).sort());

  for (const provider of providers) {
    const { keys, needs = [], defaultModel } = HOSTED.get(provider.id);
    const env = async (name) => ([keys[0], ...needs].includes(name) ? "set" : undefined);
    const context = { ctx: { env, fileExists: async () => false }, signal: new AbortController().signal };

    expect(await provider.auth.apiKey.resolve(context), provider.id).toBeDefined();
    expect(provider.getModels().map(({ id }) => id)).toContain(defaultModel);
  }
});

// Bedrock's client speaks HTTP/2, which the server here does not.
test.each([...HOSTED.keys()].filter((id) => id !== "amazon-bedrock"))(
  "%s sends its key to the configured address, once, as Belay",
  async (id) => {
    const seen = [];
    const { origin } = await listen((request, response) => {
      seen.push(request.headers);
      response.writeHead(503, { "content-type": "application/json" }).end('{"error":{"message":"Down"}}');
    });
    const { keys, needs = [] } = HOSTED.get(id);
    const variables = Object.fromEntries([[keys[0], KEY], ...needs.map((name) => [name, "id"])]);
    const { failure } = await openModels({ routes: { [id]: { baseUrl: origin } } }, variables).ask();

    expect(failure).toMatchObject({ code: "SERVER", status: 503, message: expect.stringContaining("Down") });
    expect(seen).toMatchObject([{ "user-agent": "Belay/1.2.3" }]);
    expect(JSON.stringify(seen)).toContain(KEY);
  },
);

test("a well-known key needs no file, and the model's description holds no key or header", async () => {
  const { models } = openModels(undefined, { NVIDIA_API_KEY: KEY, OPENAI_API_KEY: " " });
  const resolved = await models.resolve();

  expect(resolved.choice).toMatchObject({ id: "nvidia", useModel: HOSTED.get("nvidia").defaultModel, name: "NVIDIA" });
  expect(resolved.definition).not.toHaveProperty("headers");
  expect(JSON.stringify([resolved, await models.setup.listRoutes(), await models.setup.listProviders()])).not.toContain(
    KEY,
  );
});

test("general-purpose and sign-in variables make no route until one is named", async () => {
  const names = "GITHUB_TOKEN COPILOT_GITHUB_TOKEN HF_TOKEN AWS_PROFILE AWS_ACCESS_KEY_ID ANTHROPIC_OAUTH_TOKEN";
  const { models } = openModels(undefined, Object.fromEntries(names.split(" ").map((name) => [name, KEY])));

  expect(await models.setup.listRoutes()).toEqual([]);
  await expect(models.resolve()).rejects.toThrow("No model is set up.");
  expect((await models.resolve("huggingface/moonshotai/Kimi-K2.7-Code")).choice.id).toBe("huggingface");
});

test("a key meant for another address goes there, not to the provider", async () => {
  const server = await openServer([say("Hi")]);
  const { ask } = openModels(undefined, { ANTHROPIC_API_KEY: `${KEY}\r\n`, ANTHROPIC_BASE_URL: server.origin });

  expect((await ask()).message.content[0].text).toBe("Hi");
  expect(server.requests[0].key).toBe(KEY);
});

test("a route with a provider's id overrides its address and models", async () => {
  const server = await openServer([say("Hi")]);
  const openai = { baseUrl: server.baseUrl, models: [{ id: "org/m1", input: ["text", "image"] }] };
  const { ask, models } = openModels({ routes: { openai } }, { OPENAI_API_KEY: KEY });

  expect(await models.setup.listRoutes()).toMatchObject([
    { name: "OpenAI", models: [{ ref: "openai/org/m1", images: true }] },
  ]);
  expect((await ask({ ref: "openai/org/m1" })).message.stopReason).toBe("stop");
  expect(server.requests[0]).toMatchObject({ model: "org/m1", key: KEY });
});

const local = { baseUrl: "http://model.test", models: [{ id: "m1" }, { id: "coder" }] };
const routes = {
  off: { ...local, enabled: false },
  locked: { ...local, accounts: [{ apiKeyEnv: "KEY_A" }, { apiKeyEnv: "KEY_B" }] },
  pasted: { ...local, accounts: [{ apiKeyEnv: "gsk_0123456789abcdefghij" }] },
  local,
};

test("the default is the configured one, or else the first usable route's first", async () => {
  const { models, writeConfig } = openModels({ routes }, { OPENAI_API_KEY: KEY });
  expect((await models.resolve()).choice).toMatchObject({ id: "local", useModel: "m1", baseUrl: local.baseUrl });

  writeConfig({ routes, defaultModel: "local/coder" });
  expect((await models.resolve()).choice.useModel).toBe("coder");
});

test("a configured route without its key is not replaced by a provider that was merely found", async () => {
  const { models } = openModels({ routes: { locked: routes.locked } }, { OPENAI_API_KEY: KEY });
  await expect(models.resolve()).rejects.toThrow("Set KEY_A");
});

test("a stored key does not follow its route to another server", async () => {
  const { models } = openModels();
  await models.setup.saveRoute("mine", { baseUrl: "http://model.test", apiKey: KEY, models: ["m1"] });

  await models.setup.saveRoute("mine", { baseUrl: "http://model.test/v1", models: ["m1"] });
  await expect(models.setup.saveRoute("mine", { baseUrl: "http://other.test" })).rejects.toThrow(
    "key for another address",
  );
});

test.each([
  ["coder", 'is not of the form PROVIDER/MODEL. Did you mean "local/coder"?'],
  ["Local/m1", 'There is no provider "Local" for the model "Local/m1". Did you mean "local"?'],
  ["constructor/m1", "The providers are off, locked, pasted, local"],
  ["local/codr", 'The provider "local" has no model "codr". Did you mean "coder"?'],
  ["off/m1", "is turned off"],
  ["locked/m1", "has no key. Set KEY_A or KEY_B"],
  ["pasted/m1", "Set the variable that apiKeyEnv names"],
  ["deepseek/any", "Set DEEPSEEK_API_KEY"],
  ["anthropic/any", "sign-in token"],
])("%s is refused with what is missing", async (ref, words) => {
  const { models } = openModels({ routes }, { ANTHROPIC_API_KEY: "sk-ant-oat01-x" });
  await expect(models.resolve(ref)).rejects.toThrow(words);
});

test("a server is added from its address alone, and answers with the stored key", async () => {
  const server = await openServer([say("Hi")], { models: ["text-embed", "m1"] });
  const { models, ask, home } = openModels();
  const baseUrl = `${new URL(server.origin).host}/`;

  expect(await models.setup.discoverModels({ baseUrl })).toEqual([{ id: "m1" }, { id: "text-embed" }]);
  const saved = await models.setup.saveRoute("ollama", { baseUrl, apiKey: ` ${KEY}\n` });
  await ask();

  expect(saved).toMatchObject({ name: "Ollama", problem: undefined });
  expect(server.requests[0]).toMatchObject({ model: "m1", key: KEY });
  expect(JSON.stringify(saved) + readFileSync(home.configFile, "utf8")).not.toContain(KEY);
});

test("a provider is added from its key alone, and saving again keeps what the person wrote", async () => {
  const mine = { ...local, platform: "lab", models: [{ id: "m1", contextWindow: 9000 }] };
  const { models, settings } = openModels({ routes: { mine } });

  expect(await models.setup.saveRoute("deepseek", { apiKey: KEY })).toMatchObject({
    name: "DeepSeek",
    problem: undefined,
  });
  await models.setup.saveRoute("mine", { models: ["m1", "m2"] });

  expect(settings.current().routes).toEqual({
    mine: { ...mine, models: [...mine.models, { id: "m2" }] },
    deepseek: {},
  });
});

test.each([
  ["deepseek", {}, "DeepSeek needs a key."],
  ["deepseek", { apiKey: "sk-one\ntwo" }, "line break"],
  ["a/b", { apiKey: KEY }, "no slash"],
  ["__proto__", { apiKey: KEY }, "cannot be called"],
  ["mine", { apiKey: KEY }, "needs the server's address"],
  ["mine", { apiKey: KEY, baseUrl: "model.test" }, "starts with http"],
  ["mine", { apiKey: KEY, baseUrl: "http://model.test", models: [" "] }, "not empty"],
  ["mine", { apiKey: KEY, baseUrl: "http://model.test" }, "could not be reached"],
])("a bad route %s %j is refused, and nothing is written", async (id, input, words) => {
  const { models, home } = openModels();
  await expect(models.setup.saveRoute(id, input)).rejects.toThrow(words);
  expect([home.configFile, home.credentialsFile].filter(existsSync)).toEqual([]);
});

test("a run on a configured route loads neither the catalogue nor another adapter", async () => {
  const { env } = await openLocal([], {});
  const program = `
    const loaded = [];
    process.getBuiltinModule("module").registerHooks({ load: (url, context, next) => (loaded.push(url), next(url, context)) });
    const from = (path) => import(new URL(path, ${JSON.stringify(new URL("../../src/host/", import.meta.url))}));
    const home = (await from("base/home.ts")).openHome(process.env);
    const settings = (await from("base/config/settings.ts")).openSettings(home);
    const models = (await from("models/create.ts")).createModels({ home, env: process.env, settings, version: "1" });
    const messages = [{ role: "user", content: "Hi" }];
    await models.request({ model: await models.resolve(), messages, signal: new AbortController().signal }, { onDelta() {}, onAttempt() {} });
    await models.close();
    console.log(loaded.join("\\n"));`;

  const options = { env: { ...env, KEY_A: KEY, ANTHROPIC_API_KEY: KEY } };
  const { stdout } = await promisify(execFile)(process.execPath, ["-e", program], options);

  expect(stdout).toContain("api/openai-completions.js");
  expect(stdout).not.toMatch(/pi-ai\/dist\/providers\/|anthropic|@google|@aws-sdk/);
});
