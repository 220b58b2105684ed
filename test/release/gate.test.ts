import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/build/files.js";
import { parseRequest, runGate } from "../../scripts/gate/gate.js";
import { isNamed, SLOW_TESTS } from "../../scripts/gate/slow-tests.js";
import { STEPS } from "../../scripts/gate/steps.js";
import { judgeTests, testFile } from "../../scripts/gate/tests.js";

const step = (name, check, waivable = false) => ({ name, claim: "It works", waivable, check: async () => check() });
const SOME = [
  step("fine", () => [{ holds: true, text: "Seen" }]),
  step("looks", () => [{ holds: false, text: "Crooked" }], true),
  step("guard", () => [{ holds: false, text: "Open", detail: "It ran unasked" }]),
  step("silent", () => []),
  step("broken", () => JSON.parse("{")),
];

async function gate(...args) {
  const lines = [];
  const open = await runGate(parseRequest(args, SOME), (line) => lines.push(line));
  return [open, lines.join("\n")];
}

test("a step fails on one finding, on none and on an error, and the others still run", async () => {
  const [open, text] = await gate();
  expect(open).toBe(false);
  expect(text).toMatch(/^PASS fine.*\n {2}✓ Seen\n[\s\S]*✗ Open\n +It ran unasked/);
  expect(text).toContain("Failed: looks, guard (safety), silent (safety), broken (safety).");
  expect(await gate("fine")).toEqual([true, expect.stringContaining("only the whole gate")]);
});

test("a waiver needs a name and a reason, is printed, and never covers safety", async () => {
  const waiver = ["--waive", "looks=Known, and x=1"];
  expect(await gate("looks", ...waiver)).toEqual([true, expect.stringContaining("Waived looks: Known, and x=1")]);
  expect((await gate("looks", "guard", ...waiver))[0]).toBe(false);

  await expect(gate("--waive", "guard=In a hurry")).rejects.toThrow("cannot be waived");
  await expect(gate("--waive", "looks= ")).rejects.toThrow("needs a reason");
  await expect(gate("--waive", "all=Why not")).rejects.toThrow('no step "all"');
});

test("a test that failed, was skipped or is not there is no evidence", () => {
  const assertionResults = ["passed", "failed", "skipped"].map((status) => ({ fullName: `it ${status}`, status }));
  const results = [{ name: "/checkout/test/a.test.ts", assertionResults }];
  const verdicts = (selection) => judgeTests(selection, results).map(({ holds }) => holds);

  expect(verdicts({ a: ["passed", "failed", "skipped", "renamed"] })).toEqual([true, false, false, false]);
  expect(verdicts({ a: "all", gone: "all" })).toEqual([true, false, false, false]);
});

test("each test that the gate names exists", () => {
  const read = (file) => readFileSync(join(root, file), "utf8");
  const missing = STEPS.flatMap(({ tests = {} }) => Object.entries(tests)).flatMap(([name, wanted]) => {
    const source = read(testFile(name));
    return wanted === "all" ? [] : wanted.filter((part) => !source.includes(part));
  });
  expect(missing, "Name them anew in scripts/gate/steps.js").toEqual([]);
});

test("each file that npm test leaves out runs in the gate, or when it or its folder is named", () => {
  const gated = STEPS.flatMap(({ tests = {} }) => Object.keys(tests)).map(testFile);
  expect(gated).toEqual(expect.arrayContaining(SLOW_TESTS));

  const file = "test/desktop/windows.test.ts";
  const runs = [[], ["test/"], ["test/cli"], ["test/desktop"], [file]].map((args) => isNamed(file, ["run", ...args]));
  expect(runs).toEqual([false, false, false, true, true]);
});

test.each([
  ["gate", 'no step "nothing"'],
  ["bench", 'no benchmark "nothing"'],
])("npm run %s loads on the Node that runs npm, which may be an old one", (script, complaint) => {
  const env = { PATH: dirname(process.execPath), HOME: "/nonexistent", BELAY_HOME: "/nonexistent" };
  const node = process.env.npm_node_execpath ?? process.execPath;
  const { status, stderr } = spawnSync(node, [`scripts/${script}.js`, "nothing"], { cwd: root, env, encoding: "utf8" });

  expect([status, stderr]).toEqual([2, expect.stringContaining(complaint)]);
});
