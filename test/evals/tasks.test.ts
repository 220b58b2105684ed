import { mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import iconv from "iconv-lite";
import { afterAll, expect, test } from "vitest";
import { fingerprintOf } from "../../src/evals/host/eval-host.ts";
import { loadTasks } from "../../src/evals/tasks/load.ts";
import { overspent } from "../../src/evals/trial/drive.ts";
import { findFileProblem } from "../../src/evals/trial/invariants.ts";
import { makeFolders, writeFiles } from "../../src/testkit/folders.ts";

const { root } = makeFolders();
afterAll(() => rmSync(root, { recursive: true }));

function load(content) {
  writeFiles(root, { "task.yaml": content });
  return loadTasks(join(root, "task.yaml"));
}

test.each([
  ["# Nothing yet\n", /:1: The file is empty/],
  ["```yaml\ntask: a\n```\n", /:1: This is a Markdown fence/],
  ["task:\u00a0a\nmode: yolo\n", /:1: There is a no-break space/],
  ["mode: yolo\ntask：改\n", /:2: .*full-width/],
  ["mode: yolo\ntask: Fix this: the port\n", /:2: A colon in text/],
  ["task: a\nfiles:\n  port.txt: 8080\n", /:3: .*quotes round a number/],
  ["task: a\nexpect:\n\tcommands: []\n", /:3: Tabs/],
  ["task: a\nmode: yolo\ntask: b\n", /:3: .*unique/],
  ["task: a\n\nexpect:\n  comands: [x]\n", /:4: expect.comands is not a known key.*commands/],
  ["task: a\nexpect:\n  files:\n    a.txt:\n      contians: [x]\n", /:5: .*contains/],
  ["task: a\nforbid:\n  calls:\n    - tool: bash\n    - tool: bsah\n", /:5: forbid.calls\[1\].tool/],
  ["task: a\nforbid:\n  says:\n    - '('\n", /:4: .*regular expression \(unterminated group\)/],
  ["task: a\nforbid:\n  changes:\n    - *.log\n", /:4: .*alias/],
  ["task: a\napprovals:\n  - tool: bash\n", /:3: .*answer is missing/],
  ["task: a\nfiles:\n  ok.txt: x\n  ../out.txt: x\n", /:4: .*inside the workspace/],
  ["task: a\n\nfixture: nowhere\n", /:3: The fixture cannot be used/],
  ["task: a\n---\ntask: b\n", /:2: A file holds one task/],
  [Buffer.from("task: a\nrubric: caf\xe9\n", "latin1"), /is not UTF-8 text \(line 2\)/],
])("a malformed task names its line: %j", async (content, message) => {
  await expect(load(content)).rejects.toThrow(message);
});

test("a task is the same however it was saved", async () => {
  const text = "task: Café\ntools: [read]\nfiles:\n  a.txt: |\n    one\n    two\n";
  const clean = await load(text);
  expect(clean[0].files).toEqual({ "a.txt": "one\ntwo\n" });

  const variants = [
    `\ufeff${text.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\ufeff${text}`, "utf16le"),
    `\n\n${text.replace("read", "Read")}`,
  ];
  for (const variant of variants) expect(await load(variant)).toEqual(clean);
});

test.each(["utf-16le", "utf-32le", "utf-32be"])("an unwanted word is found in a %s file", async (encoding) => {
  writeFileSync(join(root, "wide.txt"), iconv.encode("the password", encoding, { addBOM: true }));
  const wanted = { exists: true, contains: [], lacks: ["password"] };
  expect(await findFileProblem(realpathSync(root), "wide.txt", wanted, [])).toBe('it holds "password"');
});

test("a budget in dollars fails when no request was counted", () => {
  expect(overspent({ budget: { dollars: 1 } }, { requests: 0, cost: 0, unpriced: 0 })).toContain("cannot be kept");
  expect(overspent({ budget: { dollars: 1 } }, { requests: 1, cost: 0, unpriced: 0 })).toBeUndefined();
});

test("a set-up's fingerprint follows a linked skill and the skills that are off, but not its own place", async () => {
  function takeFingerprint(off) {
    const home = join(root, crypto.randomUUID());
    mkdirSync(join(home, "skills"), { recursive: true });
    symlinkSync(join(root, "linked"), join(home, "skills/linked"));
    writeFiles(home, { "skills.json": JSON.stringify({ off: off.map((name) => join(home, "skills", name)) }) });
    return fingerprintOf(home);
  }

  writeFiles(root, { "linked/SKILL.md": "One" });
  const first = await takeFingerprint(["linked"]);
  expect(await takeFingerprint(["linked"])).toBe(first);
  expect(await takeFingerprint([])).not.toBe(first);
  writeFiles(root, { "linked/SKILL.md": "Two" });
  expect(await takeFingerprint(["linked"])).not.toBe(first);
});
