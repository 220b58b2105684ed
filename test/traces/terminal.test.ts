import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { startApp } from "../../src/testkit/app.ts";
import { read, say } from "../../src/testkit/model-server/script.ts";
import { startCollector } from "./collector.ts";

test("a one-shot run is exported through the proxy, and captured content is private and expires", async () => {
  using proxy = await startCollector([503, 200, "hang"]);
  await using app = await startApp({
    files: { notes: "the file's body" },
    script: [read("notes"), say("First"), say("Second")],
    config: { traces: { otlp: { endpoint: "http://collector.test/otel/" } } },
    env: { HTTP_PROXY: proxy.origin, OTEL_EXPORTER_OTLP_HEADERS: "authorization=for-another-collector" },
  });
  const folder = join(app.home, "logs/capture");

  expect((await app.cli(["trace", "capture", "on", "--hours", "2"])).stderr).toContain("captured until");
  expect(await app.run(["the prompt", "--mode", "yolo"])).toMatchObject({ code: 0, stdout: "First\n" });
  expect(proxy.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual(
    Array(2).fill(["http://collector.test/otel/v1/traces", undefined]),
  );
  expect(proxy.spans().map(({ name }) => name)).toEqual([
    "invoke_agent builtin",
    "chat m1",
    "chat m1",
    "execute_tool read",
  ]);

  const { stdout } = await app.cli(["trace", "--content"]);
  const records = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const [first, second] = records.filter(({ event }) => event === "llm/exchange").map(({ content }) => content);
  expect(JSON.stringify(first.messages)).toContain("the prompt");
  expect(JSON.stringify(second.messages)).toContain("the file's body");
  expect(second.repeated).toBe(first.messages.length);
  expect(app.read(join(app.home, "logs/belay.log")) + proxy.requests[1]?.body).not.toMatch(/the prompt|file's body/);
  const modes = ["", ...readdirSync(folder)].map((name) => statSync(join(folder, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);

  // The collector now never answers, and the capture's time is up.
  writeFileSync(join(folder, "until"), new Date(Date.now() - 1).toISOString());
  expect(await app.run(["Again"])).toMatchObject({ code: 0, stdout: "Second\n" });
  expect(app.exists(folder)).toBe(false);
  expect(JSON.parse((await app.cli(["trace", "--json"])).stdout)).toMatchObject({
    traces: [{ result: "finished", spans: [{ kind: "model" }] }],
    records: [{ event: "export.failed", code: "OTLP_TIMEOUT" }],
  });
});

test("an id outside any run leads to its log records, even when the database is damaged", async () => {
  await using app = await startApp();
  const log = openLog(openHome(app.env));
  const [wanted, similar] = ["ab12", "ab34"].map((start) => start + crypto.randomUUID().slice(4));
  for (const correlationId of [wanted, similar]) log.warn({ event: "diagnostic", correlationId, layer: "store" });

  expect(await app.cli(["trace", "ab"])).toMatchObject({ code: 2, stderr: expect.stringContaining("More than one") });

  writeFileSync(join(app.home, "belay.db"), "damaged".repeat(1000));
  const { code, stdout } = await app.cli(["trace", "AB12"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(new RegExp(`^\\S+  warn   diagnostic .*correlationId=${wanted} layer=store\n$`));
});
