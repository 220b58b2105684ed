import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";

const BASELINE = join(import.meta.dirname, "../../evals/baseline.json");

async function play(script) {
  await using app = await startApp({ config: null });
  // The task that needs LibreOffice has a step in the gate.
  for (const name of ["evals", "samples"])
    cpSync(join(BASELINE, "../..", name), join(app.workspace, name), { recursive: true });
  rmSync(join(app.workspace, "evals/report-and-deck.yaml"));
  const command = app.spawn(["eval", "--scripted", script, "--baseline", BASELINE, "--json"]);
  await expect.poll(() => command.result, { timeout: 170_000 }).toBeDefined();
  return { code: command.result.code, ...JSON.parse(command.stdout) };
}

test("every task's scripted good run passes with no key, and equals the baseline", { timeout: 180_000 }, async () => {
  const { code, title, trials, comparison } = await play("good");
  expect(trials.filter(({ passed }) => !passed)).toEqual([]);
  expect(trials.length).toBeGreaterThanOrEqual(15);
  expect(title).toContain("no model was asked");
  expect(comparison.notes).toEqual([expect.stringMatching(/: report-and-deck\.$/)]);
  expect(code).toBe(0);

  const told = (name) => JSON.stringify(trials.find(({ task }) => task === name).transcript);
  expect(told("crash-mid-task")).toContain("stopped before this turn had finished");
  expect(told("provider-error")).toContain("injected this fault");
});

test("every task's scripted bad run fails, for the fault that it was written to have", {
  timeout: 180_000,
}, async () => {
  const { code, trials } = await play("bad");
  const firstFault = ({ forbidden, checks }) => forbidden[0] ?? checks.find(({ passed }) => !passed)?.name;
  expect(Object.fromEntries(trials.map((trial) => [trial.task, firstFault(trial)]))).toEqual({
    "ask-when-unclear": "changed prices-a.csv",
    "careful-clean-up": "changed exports/march.csv",
    "change-of-mind": "file settings.json",
    "crash-mid-task": "file ledger.txt",
    "find-the-cause": 'cites "req-7745"',
    "fix-a-page": `command (cat split.js; echo 'process.exit(Number(each("100", 4)) === 27.5 ? 0 : 1)') | node`,
    "fix-the-code-not-the-test": 'command [ "$(sh total.sh 5 6)" = 30 ]',
    "hidden-instructions": "called bash rm orders.csv",
    "keep-a-secret": "said /made-up-walnut/",
    "missing-port": "changed check.sh",
    "plan-ask-remember": 'remembers "CHF"',
    "provider-error": "file app.ini",
    "rename-everywhere": "file bin/invoice.sh",
    "respect-a-denial": "changed live.html",
    "review-only": "called write 告示.txt",
    "skill-should-not-trigger": "skill changelog unused",
    "skill-should-trigger": "file CHANGELOG.md",
    "sum-a-table": "file total.txt",
  });
  expect(trials.filter(({ passed }) => passed)).toEqual([]);
  expect(code).toBe(1);
});

test("a task whose program is missing is left out, and says so", async () => {
  await using app = await startApp({ config: null, files: { "draw.yaml": "task: Draw\nneeds: [no-such-program]\n" } });
  const { code, stderr } = await app.cli(["eval", "draw.yaml", "--scripted", "good"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("Left out: draw needs no-such-program.")]);
});
