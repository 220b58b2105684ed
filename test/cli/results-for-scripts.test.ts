import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadSchema } from "../../src/cli/run/schema.ts";
import { startApp } from "../../src/testkit/app.ts";
import { fail, say, write } from "../../src/testkit/model-server/script.ts";

const SCHEMA = {
  type: "object",
  properties: { count: { type: "integer" }, day: { type: "string", format: "date" } },
  required: ["count"],
  additionalProperties: false,
};
const files = { "schema.json": JSON.stringify(SCHEMA) };

function load(content) {
  const folder = mkdtempSync(join(tmpdir(), "belay-schema-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "schema.json"), content);
  return loadSchema(join(folder, "schema.json"));
}

test("--output json is one object however the turn ends, and its answer is the exact text", async () => {
  await using app = await startApp({ script: [write("a.txt", "a"), say("Done \x1b[31m"), fail(400)] });

  const done = await app.run(["--mode", "auto_edit", "--output", "json", "Write"]);
  expect(done.stdout).not.toContain("\x1b");
  expect(JSON.parse(done.stdout)).toMatchObject({
    status: "finished",
    exitCode: 0,
    answer: "Done \x1b[31m",
    error: null,
    usage: { requests: 2 },
    receipt: { files: [{ path: "a.txt" }] },
  });

  const failed = await app.run(["--output", "json", "Again"]);
  const error = { layer: "provider" };
  expect([failed.code, JSON.parse(failed.stdout)]).toMatchObject([1, { status: "failed", answer: null, error }]);

  const misused = await app.run(["--output", "json", "--cwd", "missing", "Go"]);
  expect([misused.code, JSON.parse(misused.stdout)]).toMatchObject([2, { conversationId: null, exitCode: 2 }]);
});

test("an answer that does not fit is asked for again in the same turn, and never printed", async () => {
  const script = [write("a.txt", "a"), say('{"count": "3"}'), say('Here:\n```json\n{"count": 3}\n```')];
  await using app = await startApp({ files, script: [...script, say("No"), say("No"), say("Three")] });
  await app.serve();

  const { stdout } = await app.run(["--mode", "auto_edit", "--output", "json", "--schema", "schema.json", "Count"]);
  const receipt = { turn: 1, totalFiles: 1 };
  expect(JSON.parse(stdout)).toMatchObject({ exitCode: 0, answer: { count: 3 }, usage: { requests: 3 }, receipt });
  expect(app.model.requests[0].messages.at(-1).text).toContain(JSON.stringify(SCHEMA));
  expect(app.model.requests[2].messages.at(-1).text).toContain("/count must be integer");

  const refused = await app.run(["--schema", "schema.json", "Count"]);
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("does not fit the schema") });
  expect(app.model.requests).toHaveLength(6);
});

test.each([
  ['{"count": 1, "more": 2}', 'must NOT have additional properties: "more"'],
  ['{"count": 1, "day": "2026-02-30"}', '/day must match format "date"'],
  ['{"count": 12345678901234567890}', "too large"],
  ['```json\n{"count": 1}\n```\n```json\n{"count": 2}\n```', "not JSON"],
  ['{"count": 1', "not JSON"],
])("the answer %j is refused", (reply, problem) => {
  expect(load(files["schema.json"]).check(reply)).toEqual({ problem: expect.stringContaining(problem) });
});

test("a schema is read as people save it, in each draft", () => {
  const text = JSON.stringify({ ...SCHEMA, "x-order": 1 }, null, 2).replaceAll("\n", "\r\n");
  const tuple = { $schema: "http://json-schema.org/draft-07/schema#", type: "array", items: [{ type: "null" }] };
  expect(load(Buffer.from(`\ufeff${text}`, "utf16le")).check('{"count":1}')).toEqual({ value: { count: 1 } });
  expect(load(JSON.stringify(tuple)).check("[1]")).toEqual({ problem: "/0 must be null" });
  expect(load('{"type": "null"}').check("null")).toEqual({ value: null });
});

test.each([
  ['{"requird": ["a"]}', 'unknown keyword: "requird"'],
  ['{"type": "text"}', "no usable JSON Schema"],
  ['{"$ref": "other.json"}', "other.json"],
  ['{"type": }', "line 1, column 10"],
  ["", "is empty"],
])("the schema %j is refused", (content, message) => {
  expect(() => load(content)).toThrow(message);
});
