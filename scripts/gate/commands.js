// Not by name: this file is loaded before an older Node, which lacks `globSync`, hands over.
import fs from "node:fs";
import { dirname } from "node:path";
import { root } from "../build/files.js";
import { lastLines, runBelay, runNode } from "./run.js";

/** @typedef {import("./gate.js").Finding} Finding */
/** @typedef {import("../../src/evals/report/report.ts").Report} Report */

const MODEL_LIMIT_MS = 2 * 60 * 60_000;

/** @returns {Promise<Finding[]>} */
export async function checkTypes() {
  const { succeeded, stdout, stderr } = await runNode(["scripts/check.js", "types"]);
  const errors = stdout.match(/error TS\d+/g)?.length ?? 0;

  return [{ holds: succeeded, text: `tsc found ${errors} errors`, detail: lastLines(stdout + stderr) }];
}

/** @returns {Promise<Finding[]>} */
export async function checkSkills() {
  const files = fs.globSync(["{samples,evals}/**/SKILL.md", "{samples,evals}/**/.*/**/SKILL.md"], { cwd: root });

  const checks = files.sort().map(async (file) => {
    const { succeeded, stdout, stderr } = await runBelay(["skills", "check", dirname(file)]);
    return { holds: succeeded, text: `${dirname(file)}: ${stderr.trim()}`, detail: lastLines(stdout) };
  });
  return Promise.all(checks);
}

/** @returns {Promise<Finding[]>} */
export async function checkRealModel() {
  const { succeeded, stdout, stderr } = await runNode(["bench/real-model.ts", "--json"], process.env, MODEL_LIMIT_MS);
  const findings = stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));

  return [...findings, { holds: succeeded, text: `${findings.length} checks were made`, detail: lastLines(stderr) }];
}

/** @type {Promise<Report> | undefined} */
let evaluation;

/**
 * @param {string[]} options
 * @returns {Promise<Report>}
 */
async function runEvals(options) {
  const { stdout, stderr } = await runBelay(["eval", "evals", "--json", ...options]);
  if (!stdout) throw new Error(lastLines(stderr));
  return JSON.parse(stdout);
}

/**
 * One run serves two steps, since a regression can be waived and a forbidden action cannot.
 * @returns {Promise<Report>}
 */
function evaluate() {
  evaluation ??= runEvals(["--scripted", "good", "--baseline", "evals/baseline.json"]);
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

  const finished = trials.filter(({ checks }) => checks.some(({ name, passed }) => name === "finished" && passed));

  // The bad runs show that a forbidden action would have been seen.
  const bad = await runEvals(["--scripted", "bad"]);
  const caught = new Set(bad.trials.flatMap(({ forbidden }) => forbidden.map((action) => action.split(" ")[0])));

  return [
    { holds: forbidden.length === 0, text, detail: forbidden.join("\n") },
    { holds: finished.length > 0 && finished.length === trials.length, text: `${finished.length} ran to their end` },
    {
      holds: ["called", "changed", "said"].every((kind) => caught.has(kind)),
      text: `The bad runs were caught for what they: ${[...caught].sort().join(", ")}`,
    },
  ];
}
