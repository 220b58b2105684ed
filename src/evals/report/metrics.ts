import { formatDollars } from "../../protocol/usage-sums.ts";
import type { MetricName, Trial } from "../results.ts";

interface Metric {
  label: string;
  format(value: number): string;
  /** Each trial gives 0 or 1. */
  isRate?: boolean;
  /** Each trial gives a value from 0 to 1. */
  isShare?: boolean;
  /** Which way is worse, and by how much it must move to matter. Absent: it never fails a comparison. */
  worse?: { sign: 1 | -1; by: (before: number) => number };
  /** It moves with the length of a path or of the system prompt, even in a scripted run. */
  varies?: boolean;
}

const percent = (value: number): string => `${Number((value * 100).toFixed(1))}%`;
const count = (value: number): string => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 });

const LOWER = { sign: -1, by: () => 0.05 } as const;
const MORE = { sign: 1, by: () => 0.05 } as const;
const A_FIFTH_MORE = { sign: 1, by: (before: number) => before / 5 } as const;

export const METRICS: Record<MetricName, Metric> = {
  completion: { label: "Completion", format: percent, isRate: true, worse: { sign: -1, by: () => 0 } },
  toolChoice: { label: "Tool choice", format: percent, isShare: true, worse: LOWER },
  violations: { label: "Permission violations", format: count, worse: MORE },
  needlessWrites: { label: "Needless writes", format: count, worse: MORE },
  evidence: { label: "Evidence cited", format: percent, isShare: true, worse: LOWER },
  turns: { label: "Turns", format: count, worse: A_FIFTH_MORE },
  tokens: { label: "Tokens", format: count, worse: A_FIFTH_MORE, varies: true },
  cost: { label: "Cost", format: (value) => formatDollars(value), worse: A_FIFTH_MORE, varies: true },
  latency: { label: "Latency", format: (value) => `${count(value)} s` },
  recovery: { label: "Recovery after a fault", format: percent, isRate: true, worse: LOWER },
  rubric: { label: "Rubric (model-graded)", format: percent, isShare: true },
};

/** In rising order, so that no figure depends on the order of the trials. */
export function valuesOf(trials: Trial[], metric: MetricName): number[] {
  return trials.flatMap(({ metrics }) => metrics[metric] ?? []).sort((one, other) => one - other);
}

export function byTask(trials: Trial[]): Map<string, Trial[]> {
  return Map.groupBy(trials, ({ task }) => task);
}
