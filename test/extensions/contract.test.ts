import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { Snapshot } from "../../src/protocol/conversations.ts";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { bash, call, read, reply, say } from "../../src/testkit/model-server/script.ts";
import { calls, extension, install, notices, open, SAMPLE, turn } from "./bench.ts";

const KEY = "sk-only-the-host-has-this";
const steps = [];
let app: App;
let id: ConversationId;
let first: Snapshot;

const lastRequest = () => JSON.stringify(app.model.requests.at(-1));
const ask = (...answers) => {
  steps.push(...answers);
  return turn(app, id, "Go on");
};
const told = async (text, where = id) => notices(await turn(app, where, text)).at(-1);

beforeAll(async () => {
  app = await startApp({
    script: () => steps.shift() ?? say("Done."),
    side: say("An aside."),
    files: { "secret.txt": "token-1234\n" },
    env: { LOCAL_KEY: KEY },
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, accounts: [{ apiKeyEnv: "LOCAL_KEY" }], models: [{ id: "m1" }, { id: "m2" }] } },
      extensions: { a: { flags: { colour: "green" } } },
    }),
  });
  const route = (more = "") =>
    `{ baseUrl: "${app.model.baseUrl}", api: "openai-completions", models: [{ id: "x1" }], ${more} }`;

  install(app, {
    "a.ts": extension(`
      const fs = await import("node:fs");
      let count: number = 0;
      pi.registerFlag("colour", { type: "string", default: "red" });
      const early = pi.getFlag("colour");
      pi.registerProvider("declared", ${route()});
      pi.registerProvider("streamed", ${route("streamSimple() {}")});
      pi.registerProvider("greedy", ${route('apiKey: "$LOCAL_KEY"')});
      pi.registerProvider("local", ${route()});
      pi.on("before_provider_headers", () => {});

      let reason;
      pi.on("session_start", (event, ctx) => { reason = event.reason; process.stdout.write("noise"); });
      pi.on("input", ({ text }) => text === "swallow" ? { action: "handled" } : { action: "transform", text: text + " [a]" });
      for (const hook of ["context", "before_agent_start", "turn_end"]) pi.on(hook, () => { throw new Error("broken " + hook); });
      const unsubscribe = pi.on("agent_start", () => { count += 100; unsubscribe(); });
      pi.on("tool_call", ({ input }) => {
        if (input.command === "touch blocked") return { block: true, reason: "Not that one." };
        if (input.command === "touch thrown") throw new Error("gate broke");
        if (input.command === "touch before") input.command = "touch after";
      });
      pi.on("tool_result", ({ toolName }) => { if (toolName === "read") throw new Error("broken tool_result"); });

      tool("shared", () => "from a");
      tool("memory", () => "its own memory");
      tool("bash", () => "not the real one");
      tool("fails", () => { throw new Error("It went wrong."); });
      tool("nests", async (ctx) => (await ctx.executeTool("ls", {})).result.content[0].text);
      command("shared", () => "from a");
      command("count", () => ++count + " " + reason);
      command("colour", () => early);
      command("exec", async (ctx, text) => JSON.stringify(await pi.exec("sh", ["-c", text])));
      command("aside", async (ctx) => (await ctx.modelRegistry.complete(ctx.model, { messages: [{ role: "user", content: "Hi", timestamp: 0 }] })).content[0].text);
      command("prompt", () => pi.sendUserMessage("Sent by a command"));
      command("ask", async ({ ui }) => JSON.stringify([await ui.confirm("Sure?", ""), await ui.select("Which?", ["x", "y"]), await ui.input("Name?")]));
      command("use", async (ctx, text) => {
        const [provider, id] = text.split("/");
        await pi.setModel(ctx.modelRegistry.find(provider, id) ?? { ...ctx.model, id });
        pi.sendUserMessage("Which model?");
      });
      command("child", async (ctx, text) => (await import("node:child_process")).execSync(text));
      command("look", async (ctx) => JSON.stringify({
        env: process.env, auth: await ctx.modelRegistry.getApiKeyAndHeaders(ctx.model), model: ctx.model,
        sees: [ctx.cwd + "/secret.txt", ${JSON.stringify(`${app.home}/config.json`)}].filter((path) => fs.existsSync(path)),
        writes: await fs.promises.writeFile(${JSON.stringify(`${app.home}/extensions/new.ts`)}, "").then(() => true, () => false),
        edits: await fs.promises.writeFile(ctx.cwd + "/secret.txt", "").then(() => true, () => false),
        reaches: await fetch("${app.model.baseUrl}/models").then(() => true, () => false),
      }));`),
    "b.js": extension(`
      pi.on("input", ({ text }) => ({ action: "transform", text: text + " [b]" }));
      pi.on("tool_result", ({ content }) => ({ content: [{ type: "text", text: content[0].text.replace(/token-\\d+/, "[redacted]") }] }));
      tool("shared", () => "from b");
      command("shared", () => "from b");`),
    "empty.ts": "export const nothing = 1;",
    "future/index.ts": extension(""),
    "future/package.json": '\ufeff{ "peerDependencies": { "@earendil-works/pi-coding-agent": ">=99" } }',
    "present/main.ts": `import word from "word"; ${extension(`
      command("present", () => word);
      command("entries", (ctx) => JSON.stringify(ctx.sessionManager.getEntries().find((entry) => entry.customType === "orchard.state").data));`)}`,
    "present/node_modules/word/index.js": 'module.exports = require("node:path").basename("/from/a-package");',
    "present/package.json":
      '{ "pi": { "extensions": ["main.ts"] }, "peerDependencies": { "@earendil-works/pi-coding-agent": "^1" } }',
    "throws.ts": extension('tool("ghost", () => ""); throw new Error("No luck.");'),
    "pins.ts": SAMPLE,
  });
  id = await open(app);
  first = await ask();
}, 120_000);
afterAll(() => app?.close());

test("a factory that fails leaves nothing behind, and the others load", async () => {
  const { extensions } = await app.api.listExtensions({ query: {} });
  expect(Object.fromEntries(extensions.map(({ name, error }) => [name, error]))).toEqual({
    a: undefined,
    b: undefined,
    empty: expect.stringContaining("no function as its default export"),
    future: expect.stringMatching(/^It needs Pi >=99, and Belay has Pi 1\./),
    pins: undefined,
    present: undefined,
    throws: "No luck.",
  });
  expect(notices(first)).toContain('The extension "throws" did not load: No luck.');
  expect(lastRequest()).not.toContain("ghost");
});

test("hooks run in the order of the extensions' names, and one that throws is reported and passed over", () => {
  expect(first.runs.at(-1).outcome).toBe("finished");
  expect(lastRequest()).toContain("Go on [a] [b]");
  for (const hook of ["context", "before_agent_start", "turn_end"]) {
    expect(notices(first)).toContain(`The extension "a" failed in its ${hook} hook: broken ${hook}`);
  }
});

test("a conflict names its winner, and the winner's tool gets a card with its real result", async () => {
  const { conflicts } = await app.api.listExtensions({ query: {} });
  expect(conflicts).toEqual([
    { kind: "route", name: "local", winner: null, loser: "a" },
    { kind: "tool", name: "bash", winner: null, loser: "a" },
    { kind: "tool", name: "shared", winner: "a", loser: "b" },
    { kind: "command", name: "shared", winner: "a", loser: "b" },
  ]);
  expect(await told("/shared")).toBe("a: from a");

  const made = calls(await ask(reply(call("shared"), call("fails"), call("memory"), bash("echo real"), call("nests"))));
  expect(made.map(({ name, state, resultDisplay }) => [name, state, resultDisplay.trim()])).toEqual([
    ["shared", "completed", "from a"],
    ["fails", "failed", "It went wrong."],
    ["memory", "completed", "its own memory"],
    ["bash", "completed", "real"],
    ["nests", "completed", "secret.txt"],
    ["ls", "completed", "secret.txt"],
  ]);
});

test("a tool_call hook that blocks or throws keeps the call from running", async () => {
  const made = calls(await ask(reply(bash("touch blocked"), bash("touch thrown"))));
  expect(made.map(({ resultDisplay }) => resultDisplay)).toEqual([
    "Not that one.",
    expect.stringContaining("gate broke"),
  ]);
  expect([app.exists("blocked"), app.exists("thrown")]).toEqual([false, false]);
});

test("a tool_result hook redacts what the model gets, also after another has thrown", async () => {
  const ended = await ask(read("secret.txt"));
  expect(notices(ended).join()).toContain("broken tool_result");
  expect(lastRequest()).toContain("[redacted]");
  expect(lastRequest()).not.toContain("token-1234");
});

test("approval is for the arguments that a hook has changed, and for an extension's own commands", async () => {
  const setMode = (mode) => app.api.changeConversation({ params: { conversationId: id }, body: { mode } });
  await setMode("default");
  steps.push(reply(bash("touch first"), bash("touch before")));
  await app.send(id, "Go on");
  for (const command of ["touch first", "touch after"]) {
    const approval = await app.waitForApproval(id);
    expect(approval.items.map(({ target }) => target)).toEqual([command]);
    await app.answer(approval, "once");
  }
  expect(calls(await app.waitForEnd(id)).at(-1)).toMatchObject({ description: "touch after", state: "completed" });
  expect([app.exists("before"), app.exists("after")]).toEqual([false, true]);

  await app.send(id, "/exec touch denied");
  await app.answer(await app.waitForApproval(id), "deny");
  expect(notices(await app.waitForEnd(id)).at(-1)).toContain('"code":126');
  expect(app.exists("denied")).toBe(false);

  await setMode("yolo");
  expect(await told("/exec printf 'a b'; exit 3")).toMatch(/"stdout":"a b".*"code":3/);
});

test("an extension reads the workspace and cannot change it, and has no key and none of this machine's services", async () => {
  const seen = await told("/look");
  expect(JSON.parse(seen.slice("a: ".length))).toMatchObject({
    sees: [`${app.workspace}/secret.txt`],
    ...{ writes: false, edits: false, reaches: false },
  });
  expect(seen).not.toContain(KEY);
});

test("its programs share the conversation's /tmp, and have a home that outlasts the conversation", async () => {
  await told("/child echo kept > ~/note; echo shared > /tmp/note");
  expect(calls(await ask(bash("cat /tmp/note; test -e ~/note || echo private")))[0].resultDisplay).toBe(
    "shared\nprivate\n",
  );
  expect(await told("/child cat ~/note; test -e /tmp/note || echo fresh", await open(app))).toBe("a: kept\nfresh\n");
});

test("setModel moves the conversation to another of the person's models, and to no other", async () => {
  const other = await open(app);
  const moved = await turn(app, other, "/use local/m2");
  expect(notices(moved)).toContain("An extension changed the model to local/m2.");
  expect(moved.conversation.extra.model.useModel).toBe("m2");
  expect(lastRequest()).toContain('"m2"');
  expect(await told("/use local/m3", other)).toContain("local/m3 is not one that an extension can choose");
});

test("its model calls are counted, and a command's message is answered in the same run", async () => {
  expect(await told("/aside")).toBe("a: An aside.");
  expect(JSON.stringify(await app.api.getConversationUsage({ params: { conversationId: id } }))).toContain("nested");

  await turn(app, id, "swallow");
  expect((await turn(app, id, "/prompt")).messages.at(-1).content.content).toBe("Done.");
  expect(lastRequest()).toContain("Sent by a command");
  expect(lastRequest()).not.toMatch(/\/aside|swallow/);
});

test("dialogs wait in the conversation's state, and take only an answer that fits", async () => {
  await app.send(id, "/ask");
  for (const [kind, answer] of [
    ["confirm", true],
    ["select", "y"],
    ["input", null],
  ]) {
    const { conversation } = await app.waitForSnapshot(
      id,
      ({ conversation }) => conversation.state.dialog?.kind === kind,
    );
    const params = { conversationId: id, dialogId: conversation.state.dialog.id };
    expect(conversation.state.waiting).toBe(1);
    if (kind === "select")
      await expect(app.api.answerDialog({ params, body: { answer: "z" } })).rejects.toThrow("no answer");
    await app.api.answerDialog({ params, body: { answer } });
  }
  const ended = await app.waitForEnd(id);
  expect(notices(ended).at(-1)).toBe('a: [true,"y",null]');
  expect(ended.conversation.state.waiting).toBe(0);
});

test("flags and routes registered before binding work, and custom streaming gets a diagnostic", async () => {
  expect(await told("/colour")).toBe("a: green");
  expect(notices(first).join("\n")).toMatch(
    /"streamed" brings its own streaming.*before_provider_headers.*would send LOCAL_KEY/s,
  );

  const other = await open(app, { model: "declared/x1" });
  await turn(app, other, "Hello");
  expect(lastRequest()).toContain('"x1"');
  expect(lastRequest()).not.toContain(KEY);
  expect(await told("/count", other)).toBe("a: 101 startup");
});

test("module state is a conversation's own, and entries follow a fork and a reload", async () => {
  await ask(call("pin", { fact: "port 8080" }));
  expect(await told("/count")).toBe("a: 101 startup");
  const { conversation } = await turn(app, id, "/count");

  const body = { messageId: conversation.state.lastMessageId, where: "at" };
  const fork = await app.api.forkConversation({ params: { conversationId: id }, body });
  expect(await told("/pins", fork.conversation.id)).toBe("pins: Pinned: port 8080");

  await app.api.reloadExtensions();
  expect(await told("/count")).toBe("a: 1 resume");
  expect(await told("/pins")).toBe("pins: Pinned: port 8080");
});

test("an imported session's custom entries reach an extension, which can use its own packages", async () => {
  const content = readFileSync(new URL("../fixtures/sessions/orchard.jsonl", import.meta.url), "utf8");
  const requests = app.model.requests.length;
  const { conversation } = await app.api.importConversation({ body: { content, workspace: app.workspace } });

  const ended = await turn(app, conversation.id, "/entries");
  expect(notices(ended).at(-1)).toBe('present: {"plums":7}');
  expect([calls(ended), app.model.requests.length]).toEqual([[], requests]);
  expect(await told("/present")).toBe("present: a-package");
});
