import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { type Home, openHome } from "../../src/host/base/home.ts";
import { appendToLog, currentLog, listRotated, readLog } from "../../src/host/base/log/files.ts";
import { type OpenLog, openLog } from "../../src/host/base/log/log.ts";
import { findCollector } from "../../src/host/observe/traces/collector.ts";
import { Traces } from "../../src/host/observe/traces/traces.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import type { Extra } from "../../src/protocol/conversations.ts";
import { type ConversationId, newId } from "../../src/protocol/ids.ts";
import { cleanEnvironment, makeFolders } from "../../src/testkit/folders.ts";

function makeHome(): { home: Home; env: NodeJS.ProcessEnv } {
  const folders = makeFolders();
  onTestFinished(() => rmSync(folders.root, { recursive: true }));
  const env = cleanEnvironment(folders);
  return { home: openHome(env), env };
}

test("processes that write and rotate at once lose no record and tear none", async () => {
  const { home, env } = makeHome();
  const script = `
    import { appendToLog } from "${new URL("../../src/host/base/log/files.ts", import.meta.url)}";
    for (let count = 0; count < 1000; count++) {
      const record = { time: new Date(), level: "info", event: process.pid + "/" + count };
      appendToLog({ logs: process.argv[1] }, JSON.stringify(record) + "\\n", { fileBytes: 2000, keptBytes: 1e9 });
    }`;
  const write = (): Promise<unknown> => promisify(execFile)(process.execPath, ["-e", script, home.logs], { env });
  await Promise.all([write(), write(), write()]);

  const events = readLog(home, { limit: 10_000 }).map(({ event }) => event);
  expect([events.length, new Set(events).size]).toEqual([3000, 3000]);
  expect(listRotated(currentLog(home)).length).toBeGreaterThan(50);
});

test("the oldest files are dropped, and a torn line is skipped", () => {
  const { home } = makeHome();
  for (let count = 0; count < 20; count++) appendToLog(home, `${"x".repeat(99)}\n`, { fileBytes: 200, keptBytes: 600 });
  expect(listRotated(currentLog(home)).map((file) => statSync(file).size)).toEqual([200, 200, 200]);
  expect(statSync(currentLog(home)).mode & 0o777).toBe(0o600);

  appendFileSync(currentLog(home), '{"time":"2026-01-01T00:00:00.000Z","lev\n');
  openLog(home).warn({ code: "WHOLE" });
  expect(readLog(home)).toMatchObject([{ level: "warn", result: "WHOLE" }]);
});

test("an error's message and unlisted text reach only captured content", () => {
  const { home } = makeHome();
  const log = openLog(home);
  const conversationId = crypto.randomUUID();
  const cause = Object.assign(new Error("secret"), { code: "ENOENT", path: "secret" });
  const err = new SyntaxError("secret\n    at secret (secret.js:1:1)", { cause });
  const fields = { conversationId, err, novel: "secret", nested: { code: "secret" }, tool: "a secret", count: 3 };

  log.error(fields, "it broke");
  expect(readLog(home)).toMatchObject([
    {
      ...{ msg: "it broke", count: 3, result: "SyntaxError", withheld: ["err", "novel", "nested", "tool"] },
      err: {
        frames: expect.arrayContaining([expect.stringMatching(/^log\.test\.ts:\d+:\d+$/)]),
        cause: { code: "ENOENT" },
      },
    },
  ]);

  log.capture.set(1);
  log.error(fields, "it broke");
  expect(log.capture.read(conversationId)).toMatchObject([{ content: { err: err.message, novel: "secret" } }]);
  log.warn({ err });
  expect(readFileSync(join(home.logs, "belay.log"), "utf8")).not.toContain("secret");
});

test("of two hosts only the one that stores an event logs it, and a deleted conversation's content goes", async () => {
  const { home, env } = makeHome();
  function openHost(): { store: Store; log: OpenLog; traces: Traces } {
    const log = openLog(home);
    const store = new Store(openDatabase(home), log);
    onTestFinished(() => store.close());
    return { store, log, traces: new Traces({ home, env, settings: openSettings(home), store, log, version: "0" }) };
  }
  const [one, other] = [openHost(), openHost()];
  const origin = { conversationId: newId<ConversationId>() };
  const extra = { model: { useModel: "m1" } } as Extra;

  one.store.append(origin, { type: "conversation.created", name: "", agent: "builtin", extra });
  one.log.capture.set(1);
  one.log.warn({ ...origin, stderr: "words" });
  expect(other.log.capture.read(origin.conversationId)).toHaveLength(1);
  other.store.append(origin, { type: "conversation.changed", name: "Seen by both" });
  other.store.append(origin, { type: "conversation.deleted" });
  other.log.warn({ ...origin, stderr: "last words" });
  await Promise.all([one.traces.close(), other.traces.close()]);

  expect(
    readLog(home)
      .flatMap(({ seq }) => seq ?? [])
      .sort(),
  ).toEqual([1, 2, 3]);
  expect(one.log.capture.read(origin.conversationId)).toEqual([]);
});

test("OpenTelemetry's variables are read as its specification has them", () => {
  const find = (env: NodeJS.ProcessEnv): ReturnType<typeof findCollector> => findCollector(() => ({}), env);
  const base = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://localhost:4318/a/" };

  expect(find({})).toBeUndefined();
  expect(find({ ...base, OTEL_SDK_DISABLED: "TRUE" })).toBeUndefined();
  expect(find({ ...base, OTEL_TRACES_EXPORTER: "none" })).toBeUndefined();
  expect(find({ ...base, OTEL_EXPORTER_OTLP_HEADERS: "a=b%20c, d=e==", OTEL_SERVICE_NAME: "mine" })).toEqual({
    url: "http://localhost:4318/a/v1/traces",
    headers: { a: "b c", d: "e==" },
    resource: { "service.name": "mine" },
  });
  expect(find({ ...base, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "http://localhost/in" })?.url).toBe("http://localhost/in");
  expect(() => find({ ...base, OTEL_EXPORTER_OTLP_HEADERS: "Bearer key" })).toThrow(
    /^OTEL_\w+ is not a list of name=value.$/,
  );
  expect(() => find({ ...base, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" })).toThrow("only over HTTP");
});
