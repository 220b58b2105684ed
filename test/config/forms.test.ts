import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";

let app: App;

beforeAll(async () => {
  app = await startApp({ config: { agents: { mine: { command: "mine", env: { KEY: "kept-on-the-host" } } } } });
  writeFiles(app.home, { "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies a folder\n---\nTidy.\n" });
  await app.serve();
});
afterAll(() => app.close());

const stored = () => JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
const server = (entry) => ({ json: JSON.stringify({ mcpServers: { notes: entry } }) });
const schedule = { prompt: "Report", trigger: { every: "1d" } };

test.each([
  ["saveSpending", { limits: { maxSteps: 0 } }, { path: "limits.maxSteps", code: "above", limit: 0 }],
  ["saveSpending", { budgets: { day: { tokens: 1.5 } } }, { path: "budgets.day.tokens", code: "whole" }],
  ["savePermissions", { rules: [{ tool: "shell", decision: "deny" }] }, { path: "rules.0.tool", code: "tool" }],
  [
    "savePermissions",
    { rules: [{ tool: "host", match: "a b", decision: "deny" }] },
    { path: "rules.0.match", code: "host" },
  ],
  ["saveGeneral", { resume: { outageHours: 721 } }, { path: "resume.outageHours", code: "atMost", limit: 720 }],
  ["saveGeneral", { traces: { otlp: { endpoint: "here" } } }, { path: "traces.otlp.endpoint", code: "address" }],
  ["saveAgents", { agents: { "my agent": {} } }, { path: "agents.my agent", code: "agentName" }],
  ["saveAssistants", { assistants: { a: { skills: ["tidey"] } } }, { path: "assistants.a.skills", code: "skill" }],
  ["saveRoute", { baseUrl: "not a url" }, { path: "baseUrl", code: "address" }],
  ["saveRoute", { models: [{ id: "m", contextWindow: 1.5 }] }, { path: "models.0.contextWindow", code: "whole" }],
  [
    "saveRoute",
    { patience: { retry: { maxRetries: 101 } } },
    { path: "patience.retry.maxRetries", code: "atMost", limit: 100 },
  ],
  ["addMcpServers", server({ url: "not a url" }), { path: "url", code: "address" }],
  ["addChannel", { type: "ntfy", name: "my phone" }, { path: "name", code: "channelName" }],
  ["saveWebSearch", { type: "brave", key: "two words" }, { path: "key", code: "secret" }],
  ["addSchedule", { ...schedule, trigger: { when: "sometimes" } }, { path: "trigger" }],
  ["addSchedule", { ...schedule, allow: [{ tool: "shell", decision: "allow" }] }, { path: "allow", code: "tool" }],
  ["addGrant", { kind: "read", value: "notes", folder: "/" }, { path: "value" }],
])("%s refuses %j, and names the field apart from its words", async (name, body, problem) => {
  const before = stored();
  const { failure } = await app.api[name]({ params: { routeId: "local" }, body }).catch((error) => error);

  expect(failure.fields).toEqual([problem]);
  expect(failure.message).not.toMatch(/^\w+[.[]|, line \d/);
  expect(stored()).toEqual(before);
});

test("a route's retry policy is saved, merged with another's edit, and taken back", async () => {
  const save = (patience, base?) =>
    app.api.saveRoute({ params: { routeId: "local" }, body: { patience, base: base && { patience: base } } });
  await save({ retry: { totalSeconds: 30 } });

  const route = await save({ retry: { maxRetries: 0 }, idleTimeoutSeconds: 20 }, {});
  expect(stored().routes.local).toMatchObject({ retry: { totalSeconds: 30, maxRetries: 0 }, idleTimeoutSeconds: 20 });
  expect(route.usualPatience).toMatchObject({ retry: { maxRetries: 5 }, idleTimeoutSeconds: 1800 });

  await save({});
  expect(stored().routes.local).not.toHaveProperty("retry");
  expect(stored().routes.local).not.toHaveProperty("idleTimeoutSeconds");
});

test("an agent's variables are never shown, and outlast an edit", async () => {
  const base = await app.api.getAgents();
  expect(base).toEqual({ agents: { mine: { command: "mine" } } });

  await app.api.saveAgents({ body: { agents: { mine: { command: "other" } }, base } });
  expect(stored().agents.mine).toEqual({ command: "other", env: { KEY: "kept-on-the-host" } });

  await app.api.saveAgents({ body: { agents: {}, base: await app.api.getAgents() } });
  expect(stored().agents).toEqual({});
});

test("what names a model or an assistant is listed", async () => {
  const model = (await app.api.getStatus()).defaultModel;
  await app.api.saveAssistants({ body: { assistants: { a: { name: "Tidier", model, skills: ["tidy"] } } } });
  await app.api.addSchedule({ body: { ...schedule, name: "Daily", assistant: "a" } });

  expect(await app.api.listUses()).toEqual(
    expect.arrayContaining([
      { by: "assistant", name: "Tidier", model },
      { by: "schedule", name: "Daily", assistant: "a" },
    ]),
  );
});
