import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { bash, call, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { calls, extension, install, notices, open, turn } from "./bench.ts";

const steps = [];
let app: App;

const configure = (key, config) => app.api.configureExtension({ body: { key, config } });

beforeAll(async () => {
  app = await startApp({ script: () => steps.shift() ?? say("Done."), files: { "secret.txt": "token-1234\n" } });
  await app.serve();
}, 60_000);
afterAll(() => app?.close());

test("code that spins or hangs is ended, a wait for the host is not counted, and the next run has a new process", async () => {
  install(app, {
    "slow.ts": extension(`
      tool("hangs", () => new Promise(() => {}));
      command("waits", async () => (await pi.exec("sleep", ["2.2"])).code);
      pi.on("tool_result", () => { for (;;); });`),
  });
  await configure("slow", { timeoutSeconds: 2 });
  const id = await open(app);
  expect(notices(await turn(app, id, "/waits"))).toEqual(["slow: 0"]);

  steps.push(bash("cat secret.txt"));
  const spun = await turn(app, id, "Read it");
  expect(spun.runs.at(-1).failure).toMatchObject({
    layer: "extension",
    code: "TIMEOUT",
    message: expect.stringContaining("tool_result hook"),
  });

  steps.push(call("hangs"));
  const hung = await turn(app, id, "Hang");
  expect(hung.runs.at(-1).failure.message).toBe('The extension "slow" took over 2 s in its tool hangs.');
  expect(hung.conversation.state.generation).toBe(spun.conversation.state.generation + 1);
  expect(JSON.stringify(app.model.requests.at(-1))).toContain("withheld");
  expect(JSON.stringify(app.model.requests.at(-1))).not.toContain("token-1234");
  await configure("slow", { enabled: false });
}, 120_000);

test("a critical extension that does not load blocks every change, typed commands too, until it is mended", async () => {
  install(app, { "guard.ts": extension("process.exit(1);") });
  await configure("guard", { critical: true });
  const id = await open(app);

  await app.api.runShell({ params: { conversationId: id }, body: { command: "touch typed" } });
  await app.waitForEnd(id);
  steps.push(reply(read("secret.txt"), write("made", ""), bash("touch run")));
  expect(calls(await turn(app, id, "Go")).map(({ state }) => state)).toEqual(["completed", "denied", "denied"]);
  expect(["typed", "made", "run"].filter((path) => app.exists(path))).toEqual([]);

  install(app, { "guard.ts": extension("") });
  steps.push(write("made", ""));
  await turn(app, id, "Again");
  expect(app.exists("made")).toBe(true);
  await configure("guard", { enabled: false });
  await app.api.deleteConversation({ params: { conversationId: id } });
}, 120_000);

test("a trusted workspace's extension gets what it is granted, and Stop aborts it and lets it clean up", async () => {
  mkdirSync(join(app.workspace, "out"));
  app.write({
    ".pi/extensions/own.ts": extension(`
      const { writeFileSync } = await import("node:fs");
      const mark = (name) => writeFileSync(${JSON.stringify(join(app.workspace, "out"))} + "/" + name, "");
      pi.on("session_shutdown", () => mark("closed"));
      tool("waits", async (ctx, signal) => {
        await fetch("${app.model.baseUrl}/models");
        mark("reached");
        await new Promise((resolve) => signal.addEventListener("abort", resolve));
        mark("aborted");
      });`),
  });
  const listed = async () =>
    (await app.api.listExtensions({ query: { workspace: app.workspace } })).extensions.find(
      ({ name }) => name === "own",
    );
  expect(await listed()).toBeUndefined();
  await app.cli(["trust", app.workspace]);

  await configure(`${app.workspace}:own`, { read: ["~"] });
  expect((await listed()).error).toContain("would expose");
  await configure(`${app.workspace}:own`, { write: ["out"], network: true });
  await app.cli(["grants", "add", "host", new URL(app.model.baseUrl).host]);

  const before = new Set(app.descendantPids());
  steps.push(call("waits"));
  const id = await app.start("Wait", { mode: "yolo" });
  await waitFor("the tool to start", () => app.exists("out/reached"));
  await app.api.stopRun({ params: { conversationId: id } });

  expect(calls(await app.snapshot(id))).toMatchObject([{ name: "waits", state: "canceled" }]);
  await waitFor("the clean-up", () => app.exists("out/aborted") && app.exists("out/closed"));
  await waitFor("the process to end", () => app.descendantPids().every((pid) => before.has(pid)));
}, 120_000);
