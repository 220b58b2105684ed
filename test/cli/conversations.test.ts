import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";

const ORCHARD = join(import.meta.dirname, "../fixtures/sessions/orchard.jsonl");

test("with no model set up, a session is imported, renamed, found, exported and deleted by the start of its id", async () => {
  await using app = await startApp({ config: null });
  const conversations = (...args) => app.cli(["conversations", ...args]);

  const imported = await conversations("import", ORCHARD);
  expect(imported).toMatchObject({ code: 0, stderr: expect.stringContaining("Add a model") });
  const id = imported.stdout.slice(0, 4);

  await conversations("rename", id, "<b>Plums\x1b[2J");
  const found = await conversations("search", "李子");
  expect(found.stdout).toContain("有七个李子。");
  expect(found.stdout).not.toContain("\x1b");

  await conversations("export", id, "-o", "plums.md");
  expect(app.read("plums.md")).toMatch(/^# \\<b\\>Plums.*## You\n\n数一数李子\n\n## Agent\n\n有七个李子。/s);

  expect((await conversations("delete", id, "nothing")).code).toBe(2);
  expect((await conversations("delete", id)).code).toBe(0);
  expect((await conversations("list", "--json")).stdout).toBe("[]\n");
});
