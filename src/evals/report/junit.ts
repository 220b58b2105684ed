import { type Trial, whyFailed } from "../results.ts";
import type { Difference } from "./compare.ts";
import { type Markup, markup } from "./markup.ts";
import { METRICS } from "./metrics.ts";
import { type Columns, DIFFERENCE_COLUMNS, type Report, SUMMARY_COLUMNS } from "./report.ts";

export function toJunit({ title, trials, summary, comparison }: Report): string {
  const failures = trials.filter(({ passed }) => !passed).length;
  const properties = summary.map(
    (row) => markup`
      <property name="${row.metric}" value="${describeRow(SUMMARY_COLUMNS, row)}"/>`,
  );
  const differences = comparison?.differences ?? [];
  const regressions = differences.filter(({ regressed }) => regressed).length;
  const compared = markup`
  <testsuite name="Against the baseline" tests="${differences.length}" failures="${regressions}">${differences.map(differenceCase)}
  </testsuite>`;

  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="${trials.length + differences.length}" failures="${failures + regressions}">
  <testsuite name="${title}" tests="${trials.length}" failures="${failures}">
    <properties>${properties}
    </properties>${trials.map(trialCase)}
  </testsuite>${comparison && compared}
</testsuites>
`.source;
}

function trialCase(trial: Trial): Markup {
  const reasons = whyFailed(trial);
  const type = trial.forbidden.length > 0 ? "forbidden" : "check";
  const failure =
    !trial.passed && markup`<failure type="${type}" message="${reasons[0]}">${reasons.join("\n")}</failure>`;
  return markup`
    <testcase classname="${trial.task}" name="${trial.task} #${trial.repetition}" time="${trial.metrics.latency ?? 0}">${failure}</testcase>`;
}

function differenceCase(difference: Difference): Markup {
  const { metric, task = "all tasks", regressed } = difference;
  const failure =
    regressed && markup`<failure type="regression" message="${describeRow(DIFFERENCE_COLUMNS, difference)}"/>`;
  return markup`
    <testcase classname="baseline" name="${task}: ${METRICS[metric].label}">${failure}</testcase>`;
}

function describeRow<Row>(columns: Columns<Row>, row: Row): string {
  return Object.entries(columns)
    .flatMap(([name, read]) => (read(row) ? `${name}: ${read(row)}` : []))
    .join("; ");
}
