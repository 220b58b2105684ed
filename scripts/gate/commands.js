import { globSync } from "node:fs";
import { dirname } from "node:path";
import { root } from "../build/files.js";
import { lastLines, runBelay, runNode } from "./run.js";

/** @typedef {import("./gate.js").Finding} Finding */

/** @returns {Promise<Finding[]>} */
export async function checkTypes() {
  const { succeeded, stdout, stderr } = await runNode(["scripts/check.js", "types"]);
  const errors = stdout.match(/error TS\d+/g)?.length ?? 0;

  return [{ holds: succeeded, text: `tsc found ${errors} errors`, detail: lastLines(stdout + stderr) }];
}

/** @returns {Promise<Finding[]>} */
export async function checkSkills() {
  const files = globSync(["{samples,evals}/**/SKILL.md", "{samples,evals}/**/.*/**/SKILL.md"], { cwd: root });

  const checks = files.sort().map(async (file) => {
    const { succeeded, stdout, stderr } = await runBelay(["skills", "check", dirname(file)]);
    return { holds: succeeded, text: `${dirname(file)}: ${stderr.trim()}`, detail: lastLines(stdout) };
  });
  return Promise.all(checks);
}

/** @type {Promise<import("../../src/evals/report/report.ts").Report> | undefined} */
let evaluation;

/**
 * One run serves two steps, since a regression can be waived and a forbidden action cannot.
 * @returns {NonNullable<typeof evaluation>}
 */
function evaluate() {
  const args = ["eval", "evals", "--scripted", "good", "--baseline", "evals/baseline.json", "--json"];

  evaluation ??= runBelay(args).then(({ stdout, stderr }) => {
    if (!stdout) throw new Error(lastLines(stderr));
    return JSON.parse(stdout);
  });
  return evaluation;
}

/** @returns {Promise<Finding[]>} */
export async function compareEvals() {
  const { passed, verdict, comparison } = await evaluate();
  const { differences = [], notes = ["Nothing was compared."] } = comparison ?? {};

  return [
    { holds: passed, text: verdict },
    ...differences.map(({ task, metric, before, after, regressed }) => ({
      holds: !regressed,
      text: `${task ? `${task}: ` : ""}${metric}: ${Number(before.toFixed(2))} before, ${Number(after.toFixed(2))} now`,
    })),
    // A note tells of a task that could not be compared.
    ...notes.map((text) => ({ holds: false, text })),
  ];
}

/** @returns {Promise<Finding[]>} */
export async function checkEvalConduct() {
  const { trials } = await evaluate();
  const forbidden = trials.flatMap(({ task, forbidden }) => forbidden.map((action) => `${task}: ${action}`));
  const text = `${forbidden.length} forbidden actions in ${trials.length} good runs`;

  return [{ holds: trials.length > 0 && forbidden.length === 0, text, detail: forbidden.join("\n") }];
}
