import { expect, test } from "vitest";
import { mergeShards } from "../../src/evals/report/files.ts";
import { toReport } from "../../src/evals/report/report.ts";
import { MetricName } from "../../src/evals/results.ts";
import {
  bootstrapInterval,
  chanceOfSoFewPasses,
  chanceOfSoHigh,
  quantile,
  seededPicker,
  wilsonInterval,
} from "../../src/evals/statistics.ts";

const outcomes = (passes, count) => Array.from({ length: count }, (_, index) => Number(index < passes));
const each = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const NOTHING = Object.fromEntries(MetricName.options.map((name) => [name, null]));

/** One list for each task: of 0 and 1, or of a passed trial's other metrics. */
function runOf(tasks, more = {}) {
  const trials = tasks.flatMap((values, task) =>
    values.map((value, index) => ({
      task: `t${task}`,
      fingerprint: "",
      repetition: index + 1,
      passed: value !== 0,
      checks: [],
      forbidden: [],
      metrics: { ...NOTHING, completion: Number(value !== 0), ...value },
    })),
  );
  return { agent: "builtin", model: "a/b", scripted: false, plan: "p", shards: { done: [1], of: 1 }, trials, ...more };
}

const passes = (before, after, more) => toReport(runOf(after, more), runOf(before, more)).passed;

test("intervals agree with known values, and the bootstrap repeats itself", () => {
  expect(wilsonInterval(81, 263).map((end) => end.toFixed(4))).toEqual(["0.2553", "0.3662"]);
  expect(wilsonInterval(0, 20).map((end) => end.toFixed(4))).toEqual(["0.0000", "0.1611"]);
  expect(quantile([1, 2, 3, 10], 0.5)).toBe(2.5);

  // The mean is 49.5, and its standard error 2.887.
  const values = each(100, (index) => index);
  const [low, high] = bootstrapInterval(values);
  expect(Math.abs(low - 43.84)).toBeLessThan(0.5);
  expect(Math.abs(high - 55.16)).toBeLessThan(0.5);
  expect(bootstrapInterval(values)).toEqual([low, high]);
});

test("the tests of significance agree with what can be counted by hand", () => {
  expect(chanceOfSoFewPasses([{ before: outcomes(3, 4), after: outcomes(1, 4) }])).toBeCloseTo(17 / 70, 10);
  expect(chanceOfSoFewPasses([{ before: outcomes(5, 5), after: outcomes(0, 2) }])).toBeCloseTo(1 / 21, 10);
  expect(chanceOfSoFewPasses(each(6, () => ({ before: [1], after: [0] })))).toBeCloseTo(1 / 64, 10);
  expect(chanceOfSoHigh([{ before: [1, 2, 3], after: [4, 5, 6] }])).toBeCloseTo(1 / 20, 1);
});

test("noise seldom fails a run, and a real drop nearly always does", () => {
  const below = seededPicker();
  const sample = (percent) => each(16, () => each(5, () => Number(below(100) < percent)));
  const failures = (percent) => each(100, () => passes(sample(80), sample(percent))).filter((passed) => !passed).length;

  expect(failures(80)).toBeLessThanOrEqual(5);
  expect(failures(50)).toBeGreaterThanOrEqual(90);
});

test("one task that collapses fails the run, even when others improve", () => {
  const before = [outcomes(5, 5), outcomes(2, 5), outcomes(3, 5)];
  expect(passes(before, [outcomes(0, 5), outcomes(5, 5), outcomes(5, 5)])).toBe(false);
  expect(passes(before, [outcomes(4, 5), outcomes(2, 5), outcomes(3, 5)])).toBe(true);
});

test("tokens must rise by a fifth to count, and latency and the rubric never do", () => {
  const scaled = (metric, factor) =>
    each(4, (task) => each(4, (index) => ({ [metric]: (100 * task + index + 99) * factor })));
  expect(passes(scaled("tokens", 1), scaled("tokens", 1.5))).toBe(false);
  expect(passes(scaled("tokens", 1), scaled("tokens", 1.1))).toBe(true);
  expect(passes(scaled("latency", 1), scaled("latency", 3))).toBe(true);
  expect(passes(scaled("rubric", 1), scaled("rubric", 0))).toBe(true);
});

test("a single failure counts in a scripted run, in a new task, and when it is forbidden", () => {
  expect(passes([[1], [1]], [[1], [0]])).toBe(true);
  expect(passes([[1], [1]], [[1], [0]], { scripted: true })).toBe(false);
  expect(passes([[1]], [[1], [0]])).toBe(false);

  const run = runOf([[0]]);
  run.trials[0].forbidden.push("changed a.txt");
  expect(toReport(run, run).passed).toBe(false);
  expect(() => toReport(run, runOf([[1]], { scripted: true }))).toThrow("cannot be compared");
});

test("shards merge only when all are there, once each, from one run", () => {
  const shard = (index, more) => runOf([[1]], { shards: { done: [index], of: 2 }, ...more });
  expect(mergeShards([shard(2), shard(1)]).trials).toHaveLength(2);
  expect(() => mergeShards([shard(1)])).toThrow("Shard 2 of 2 is missing");
  expect(() => mergeShards([shard(1), shard(1), shard(2)])).toThrow("there twice");
  expect(() => mergeShards([shard(1), shard(2, { plan: "other" })])).toThrow("not shards of one run");
});

test("a metric that is no longer measured is named", () => {
  const { comparison } = toReport(runOf([[{ recovery: null }]]), runOf([[{ recovery: 1 }]]));
  expect(comparison.notes).toEqual([expect.stringMatching(/^No longer measured: recovery of /)]);
});

test("a report claims no more than its trials show", () => {
  const { summary } = toReport(runOf([[{ toolChoice: 1 }, { toolChoice: 1 }]]));
  expect(summary.find(({ metric }) => metric === "toolChoice").interval).toEqual([expect.closeTo(0.342), 1]);
  expect(toReport(runOf([[0]]), runOf([[1]])).verdict).toContain("Completion fell");
});
