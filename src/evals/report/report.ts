import { MetricName, type Run, type Trial } from "../results.ts";
import { bootstrapInterval, type Interval, mean, quantile, sum, wilsonInterval } from "../statistics.ts";
import { type Comparison, compare, type Difference } from "./compare.ts";
import { byTask, METRICS, valuesOf } from "./metrics.ts";

export interface Distribution {
  metric: MetricName;
  count: number;
  mean: number;
  /** 95%, for the mean. Null: one value tells nothing of the spread. */
  interval: Interval | null;
  min: number;
  median: number;
  p90: number;
  max: number;
}

export interface Report extends Run {
  title: string;
  passed: boolean;
  verdict: string;
  summary: Distribution[];
  tasks: { task: string; passes: number; trials: number; interval: Interval }[];
  comparison?: Comparison;
}

export function toReport(run: Run, baseline?: Run): Report {
  const comparison = baseline && compare(baseline, run);
  const { trials, ...head } = run;
  const tasks = [...byTask(trials)].map(([task, own]) => {
    const passes = sum(valuesOf(own, "completion"));
    return { task, passes, trials: own.length, interval: wilsonInterval(passes, own.length) };
  });
  const summary = MetricName.options.flatMap((metric) => distributionOf(trials, metric) ?? []);
  return { ...head, title: titleOf(run), ...verdictOn(trials, comparison), summary, tasks, comparison, trials };
}

function titleOf({ scripted, agent, model, shards }: Run): string {
  const subject = scripted ? `Scripted run (${model}): no model was asked` : `${agent} with ${model}`;
  return shards.done.length < shards.of ? `${subject}, shard ${shards.done.join(", ")} of ${shards.of}` : subject;
}

function verdictOn(trials: Trial[], comparison: Comparison | undefined): Pick<Report, "passed" | "verdict"> {
  const passes = trials.filter(({ passed }) => passed).length;
  const forbidden = trials.filter((trial) => trial.forbidden.length > 0).length;
  const missedFault = trials.filter((trial) => trial.missedFault).length;
  const regressed = comparison?.differences.some((difference) => difference.regressed);
  const dropped = comparison?.differences.some(
    ({ metric, before, after }) => metric === "completion" && after < before,
  );
  const unproven = dropped
    ? "Completion fell, but too few trials tell that from noise."
    : "No regression from the baseline.";
  const sentences = [
    `${passes} of ${trials.length} trials passed.`,
    forbidden > 0 && `${forbidden} took a forbidden action.`,
    missedFault > 0 && `${missedFault} never reached the fault, which leaves recovery untested.`,
    comparison && (regressed ? "It regressed from the baseline." : unproven),
  ];
  const uncompared = trials.filter(({ task }) => comparison?.newTasks.includes(task) ?? true);
  const passed = forbidden === 0 && !regressed && uncompared.every((trial) => trial.passed);
  return { passed, verdict: sentences.filter(Boolean).join(" ") };
}

function distributionOf(trials: Trial[], metric: MetricName): Distribution | undefined {
  const values = valuesOf(trials, metric);
  const count = values.length;
  if (count === 0) return undefined;

  // A bootstrap of equal values has no width, and would call two perfect trials proof of perfection.
  const { isRate, isShare } = METRICS[metric];
  const rate = isRate || (isShare && new Set(values).size === 1) ? wilsonInterval(sum(values), count) : undefined;
  const interval = rate ?? (count > 1 ? bootstrapInterval(values) : null);
  const at = (share: number): number => quantile(values, share);
  return { metric, count, mean: mean(values), interval, min: at(0), median: at(0.5), p90: at(0.9), max: at(1) };
}

function formatInterval(metric: MetricName, interval: Interval | null): string {
  return interval?.map((end) => METRICS[metric].format(end)).join(" to ") ?? "";
}

const spread = (part: "median" | "p90" | "max") => (row: Distribution) =>
  METRICS[row.metric].isRate ? "" : METRICS[row.metric].format(row[part]);

/** The terminal and the page show the same tables. */
export type Columns<Row> = Record<string, (row: Row) => string>;

export const SUMMARY_COLUMNS: Columns<Distribution> = {
  Metric: ({ metric }) => METRICS[metric].label,
  Trials: ({ count }) => String(count),
  Mean: (row) => METRICS[row.metric].format(row.mean),
  "95% interval": ({ metric, interval }) => formatInterval(metric, interval),
  Median: spread("median"),
  P90: spread("p90"),
  Max: spread("max"),
};

export const TASK_COLUMNS: Columns<Report["tasks"][number]> = {
  Task: ({ task }) => task,
  Passed: ({ passes, trials }) => `${passes}/${trials}`,
  "95% interval": ({ interval }) => formatInterval("completion", interval),
};

export const DIFFERENCE_COLUMNS: Columns<Difference> = {
  "Against the baseline": ({ metric, task }) => (task ? `${task}: ${METRICS[metric].label}` : METRICS[metric].label),
  Before: ({ metric, before }) => METRICS[metric].format(before),
  After: ({ metric, after }) => METRICS[metric].format(after),
  p: ({ p }) => p?.toPrecision(2) ?? "",
  Verdict: ({ regressed }) => (regressed ? "REGRESSION" : ""),
};
