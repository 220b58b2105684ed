import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readLog } from "../../src/host/base/log/files.ts";
import { bash, call, fail, read, reply, say, think, usage, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { extension, install } from "../extensions/bench.ts";
import { startCollector } from "./collector.ts";

/** Each is one word, so that none is kept out merely by its shape. */
const PLACES = `prompt thinking reply file filename command written denial provider extension-argument extension-error
  dialog agent-title agent-argument agent-stderr`.split(/\s+/);
const planted = (place: string): string => `hunter2-${place}`;

test("records have their ids, and no planted secret reaches the log, a trace or the collector", async () => {
  using collector = await startCollector();
  await using app = await startWithPuppet({
    files: { [planted("filename")]: planted("file") },
    config: { rules: [{ tool: "read", decision: "allow" }] },
    env: {
      MODEL_KEY: planted("key"),
      OTHER: planted("environment"),
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin,
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${planted("header")}`,
    },
    script: [
      fail(500, { error: { message: planted("provider") } }),
      reply(think(planted("thinking")), read(planted("filename")), usage(70, 9)),
      reply(bash(`echo ${planted("command")} > out`), write("denied", planted("written"))),
      call("vault", { word: planted("extension-argument") }),
      say(planted("reply")),
    ],
  });
  const config = JSON.parse(app.read(join(app.home, "config.json")));
  Object.assign(config.routes.local, { accounts: [{ apiKeyEnv: "MODEL_KEY" }], retry: { firstDelayMs: 20 } });
  app.write({ "../belay/config.json": JSON.stringify(config) });
  install(app, {
    "vault/package.json": '{ "version": "2.1.0" }',
    "vault/index.js": extension(`tool("vault", async ({ ui }) => {
      await ui.confirm("${planted("dialog")}", "");
      throw new Error("${planted("extension-error")}");
    })`),
  });

  const conversationId = await app.start(planted("prompt"));
  await app.answer(await app.waitForApproval(conversationId), {
    choice: "once",
    except: [1],
    reason: planted("denial"),
  });
  const asked = await app.waitForSnapshot(conversationId, ({ conversation }) => conversation.state.dialog);
  const dialogId = asked.conversation.state.dialog?.id ?? "";
  await app.api.answerDialog({ params: { conversationId, dialogId }, body: { answer: true } });
  const { runs, conversation } = await app.waitForEnd(conversationId);
  await waitFor(
    () => "the export",
    () => collector.requests.length === 1,
  );
  const exported = collector.spans();

  const toolCall = { toolCallId: "c1", title: planted("agent-title"), rawInput: { word: planted("agent-argument") } };
  const steps = [{ ask: toolCall }, { crash: planted("agent-stderr") }];
  const other = await app.start(JSON.stringify(steps), { agent: "puppet" });
  await app.answer(await app.waitForApproval(other), "once");
  await app.waitForEnd(other);

  const drawn = await app.cli(["trace", conversationId.slice(0, 8)]);
  const traces = await Promise.all([conversationId, other].map((id) => app.cli(["trace", id, "--json"])));
  await app.stop();

  const logs = join(app.home, "logs");
  const stored = JSON.stringify(app.sql("SELECT data FROM events"));
  const written = globSync("**/*.*", { cwd: logs }).map((file) => readFileSync(join(logs, file), "utf8"));
  const outputs = [
    ...written,
    drawn.stdout,
    ...traces.map(({ stdout }) => stdout),
    ...collector.requests.map(({ body }) => body),
  ];
  expect(PLACES.filter((place) => !stored.includes(planted(place)))).toEqual([]);
  expect(collector.requests.map(({ headers }) => headers.authorization)).toEqual(
    Array(2).fill(`Bearer ${planted("header")}`),
  );
  expect(outputs.join("\n").match(/hunter2[\w-]*/g)).toBeNull();

  const runId = runs[0]?.id ?? "";
  const records = readLog({ logs }, { id: runId });
  const { runtimeId } = conversation.state;
  const context = { runtimeId, generation: 1, conversationId, runId, turn: 1, route: "local", model: "m1" };
  for (const record of records) expect(record).toMatchObject(context);

  const ended = { messageId: expect.any(String), toolCallId: expect.any(String), durationMs: expect.any(Number) };
  expect(records.filter(({ event }) => event === "call.settled")).toMatchObject([
    { ...ended, tool: "read", result: "completed" },
    { ...ended, tool: "write", result: "denied", decidedBy: "person" },
    { ...ended, tool: "bash", result: "completed", operationId: expect.any(String) },
    {
      ...ended,
      tool: "vault",
      result: "failed",
      extension: "vault",
      extensionSource: "home",
      extensionVersion: "2.1.0",
    },
  ]);
  expect(readLog({ logs })).toContainEqual(expect.objectContaining({ code: 7, withheld: ["stderr"] }));

  const rows = Array.from(drawn.stdout.matchAll(/^(\w+ \S+).*│/gm), ([, label]) => label);
  expect(rows).toEqual([
    ...["model m1", "retry SERVER", "model m1", "tool read", "model m1", "approval bash+write", "tool write"],
    ...["checkpoint before", "tool bash", "checkpoint after", "model m1", "tool vault", "dialog vault", "model m1"],
    "checkpoint closing",
  ]);

  const [root, chat] = exported;
  expect(root).toMatchObject({ name: "invoke_agent builtin", traceId: runId.replaceAll("-", "") });
  expect(chat).toMatchObject({ name: "chat m1", kind: 3, parentSpanId: root?.spanId, status: {} });
  expect(chat?.attributes).toMatchObject({
    "gen_ai.operation.name": { stringValue: "chat" },
    "gen_ai.provider.name": { stringValue: "local" },
    "gen_ai.conversation.id": { stringValue: conversationId },
    "gen_ai.usage.input_tokens": { intValue: 70 },
    "gen_ai.usage.output_tokens": { intValue: 9 },
    "gen_ai.response.time_to_first_chunk": expect.toSatisfy(
      ({ doubleValue, intValue }) => (doubleValue ?? intValue) >= 0,
    ),
  });
  const namesUnder = (parent?: string): string[] =>
    exported.filter(({ parentSpanId }) => parentSpanId === parent).map(({ name }) => name);
  expect(namesUnder(chat?.spanId)).toEqual(["belay.attempt", "belay.retry", "belay.attempt"]);
  expect(exported.find(({ name }) => name === "execute_tool vault")).toMatchObject({
    status: { code: 2 },
    attributes: { "gen_ai.tool.name": { stringValue: "vault" }, "error.type": { stringValue: "failed" } },
  });
});
