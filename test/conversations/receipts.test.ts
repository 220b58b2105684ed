import { expect, test } from "vitest";
import { CHECKS, findCheck } from "../../src/host/conversations/receipts/checks.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, say, write } from "../../src/testkit/model-server/script.ts";

const FILES = { "test.sh": "test -f fixed.txt", Makefile: "lint:\n\ttrue\n" };

test("each kind of check is known by its examples, and what only looks like one is not", async () => {
  for (const { kind, examples } of CHECKS) {
    for (const example of examples) expect(await findCheck(example), example).toMatchObject({ kind });
  }
  for (const other of [
    'echo "npm test"',
    "grep -r pytest .",
    "npm install jest test",
    "cat test.sh",
    "pytest --version",
    "test -f a",
  ]) {
    expect(await findCheck(other), other).toBeUndefined();
  }
});

test.each([
  ["cd app && CI=1 timeout 60 npm test 2>&1 && echo ok", true],
  ["npm test -- -t 'a|b';", true],
  ["set -o pipefail; npm test | tail", true],
  ["npm test 2>&1 | tail -30", false],
  ["npm test || true", false],
  ["npm test; echo $?", false],
  ["npm test &", false],
])("the exit code of the check in %s shows through: %s", async (source, showsThrough) => {
  expect(await findCheck(source)).toMatchObject({ showsThrough });
});

test("a receipt shows the test that failed, whatever the model says and whatever passed after it", async () => {
  const script = [write("a.txt", "a"), bash("sh test.sh"), bash("make lint"), bash("rm a.txt"), say("All tests pass")];
  const config = { rules: [{ tool: "bash", match: "rm", decision: "deny" }] };
  await using app = await startApp({ script, files: FILES, config });

  const { stderr } = await app.run(["--mode", "yolo", "Go"]);
  expect(stderr).toMatch(/Checks +sh test.sh exited 1\n +make lint passed\n/);
  expect(JSON.parse((await app.cli(["receipt", "--json"])).stdout)).toMatchObject({
    files: [{ path: "a.txt", kind: "added" }],
    commands: [
      { command: "sh test.sh", exitCode: 1 },
      { command: "make lint", exitCode: 0 },
    ],
    hosts: [],
    refusals: [{ tool: "bash", target: "rm a.txt", by: "rule" }],
  });
  expect((await app.cli(["inbox"])).stdout).toMatch(/finished .*\[sh test.sh exited 1\] \[1 refused\] All tests pass/);
});

test("a receipt covers all runs of its turn, and knows of an edit that a command made after the check", async () => {
  const script = [write("fixed.txt", "1"), bash("sh test.sh"), fail(400), bash("echo 2 >> fixed.txt"), say("Done")];
  await using app = await startApp({ script, files: FILES });
  await app.run(["--mode", "yolo", "Go"]);

  const { stdout } = await app.run(["--continue", "--json"]);
  expect(JSON.parse(stdout.trim().split("\n").at(-1)).receipt).toMatchObject({
    files: [{ path: "fixed.txt", kind: "added" }],
    totalCommands: 2,
    checks: [{ command: "sh test.sh", result: "passed", afterLastEdit: false }],
  });
});
