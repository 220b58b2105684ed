import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { inScratchFolder, lastLines, runNode } from "./run.js";

/**
 * For each file, by its path from `test/` without `.test.ts`: "all", or a part of each wanted test's name.
 * @typedef {Record<string, "all" | string[]>} Selection
 */

/**
 * What is read of Vitest's JSON report.
 * @typedef {{ fullName: string, status: string, failureMessages?: string[] | null }} TestResult
 * @typedef {{ name: string, message?: string, assertionResults: TestResult[] }} FileResult
 */

/** @typedef {import("./gate.js").Finding} Finding */

/** A longer file is evidence by its count. */
const MOST_LISTED = 15;

/**
 * @param {string} name
 * @returns {string}
 */
export function testFile(name) {
  return `test/${name}.test.ts`;
}

/**
 * @param {string} file
 * @param {TestResult} test
 * @returns {Finding}
 */
function judgeTest(file, { fullName, status, failureMessages }) {
  const holds = status === "passed";
  const messages = stripVTControlCharacters((failureMessages ?? []).join("\n"));
  const detail = messages.split("\n").filter((line) => !line.includes("node_modules"));

  return { holds, text: `${file}: ${fullName}${holds ? "" : ` (${status})`}`, detail: detail.slice(0, 8).join("\n") };
}

/**
 * Only a test that ran and passed is evidence: one that is skipped, renamed or gone counts as a failure.
 * @param {Selection} selection
 * @param {FileResult[]} results
 * @returns {Finding[]}
 */
export function judgeTests(selection, results) {
  return Object.entries(selection).flatMap(([name, wanted]) => {
    const file = testFile(name);
    const result = results.find((candidate) => candidate.name.endsWith(`/${file}`));
    const tests = result?.assertionResults ?? [];

    const findings = (wanted === "all" ? [""] : wanted).flatMap((part) => {
      const matching = tests.filter(({ fullName }) => fullName.includes(part));
      if (matching.length > 0) return matching.map((test) => judgeTest(file, test));
      return { holds: false, text: `${file} has no test${part && ` named "${part}"`}`, detail: result?.message };
    });

    if (findings.length <= MOST_LISTED) return findings;
    const failures = findings.filter(({ holds }) => !holds);
    const count = `${findings.length - failures.length} of ${findings.length} tests passed`;
    return [{ holds: failures.length === 0, text: `${file}: ${count}` }, ...failures];
  });
}

/**
 * Vitest takes one pattern for all files, so beside a whole file every other runs whole too.
 * @param {Selection} selection
 * @returns {string[]}
 */
function filtersFor(selection) {
  const files = Object.keys(selection).map(testFile);
  if (Object.values(selection).includes("all")) return files;

  const names = Object.values(selection).flat();
  const pattern = names.map((name) => name.replace(/[^\w\s]/g, "\\$&")).join("|");
  return [...files, `--testNamePattern=${pattern}`];
}

/**
 * @param {Selection} selection
 * @returns {Promise<Finding[]>}
 */
export function checkTests(selection) {
  return inScratchFolder(async (folder) => {
    const report = join(folder, "report.json");
    const reporters = ["--reporter=dot", "--reporter=json", `--outputFile.json=${report}`];
    const args = ["scripts/test.js", ...filtersFor(selection), ...reporters];

    // For a release, every command gets a process of its own.
    const { succeeded, stdout, stderr } = await runNode(args, { ...process.env, BELAY_TEST_NO_REUSE: "1" });

    const results = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")).testResults : [];
    const findings = judgeTests(selection, results);

    // Such as an error outside any test, or a browser that could not be installed.
    const isUnexplained = !succeeded && (results.length === 0 || findings.every(({ holds }) => holds));
    const ending = { holds: false, text: "The test run failed", detail: lastLines(stdout + stderr) };
    return isUnexplained ? [...findings, ending] : findings;
  });
}
