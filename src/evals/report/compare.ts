import { refusal } from "../refusal.ts";
import { MetricName, type Run } from "../results.ts";
import { chanceOfSoFewPasses, chanceOfSoHigh, mean, type Pair } from "../statistics.ts";
import { byTask, METRICS, valuesOf } from "./metrics.ts";

/** Together, at most a 5% chance that noise alone fails a run. */
const FALSE_ALARMS = { completion: 0.02, anyTask: 0.02, anyOtherMetric: 0.01 };

export interface Difference {
  metric: MetricName;
  /** Absent: over all tasks, each with the same weight. */
  task?: string;
  before: number;
  after: number;
  /** One-sided. Null where no test applies. */
  p: number | null;
  regressed: boolean;
}

export interface Comparison {
  baseline: string;
  differences: Difference[];
  /** With nothing to be compared with, they have to pass. */
  newTasks: string[];
  notes: string[];
}

export function checkComparable(baseline: Run, scripted: boolean, tasks: string[]): void {
  if (baseline.scripted !== scripted) throw refusal("A scripted run and a model's run cannot be compared.");
  if (tasks.length > 0 && !baseline.trials.some(({ task }) => tasks.includes(task))) {
    throw refusal("The baseline has no task in common with this run.");
  }
}

export function compare(baseline: Run, run: Run): Comparison {
  const [earlier, later] = [byTask(baseline.trials), byTask(run.trials)];
  checkComparable(baseline, run.scripted, [...later.keys()]);
  const common = [...later.keys()].filter((task) => earlier.has(task));

  const pairsOf = (metric: MetricName): (Pair & { task: string })[] =>
    common
      .map((task) => ({
        task,
        before: valuesOf(earlier.get(task) ?? [], metric),
        after: valuesOf(later.get(task) ?? [], metric),
      }))
      .filter(({ before, after }) => before.length > 0 && after.length > 0);

  const measured = MetricName.options.filter((metric) => pairsOf(metric).length > 0);
  const others = measured.filter((metric) => metric !== "completion" && METRICS[metric].worse).length;
  const overall = measured.map((metric) => {
    const level = metric === "completion" ? FALSE_ALARMS.completion : FALSE_ALARMS.anyOtherMetric / others;
    return weigh(metric, pairsOf(metric), run.scripted ? undefined : level);
  });

  // A task that always passed, or always failed, cannot raise a false alarm, and takes no share of the level.
  const varied = pairsOf("completion").filter(({ before, after }) => new Set([...before, ...after]).size > 1);
  const single = run.scripted
    ? measured.flatMap((metric) => pairsOf(metric).map((pair) => ({ ...weigh(metric, [pair]), task: pair.task })))
    : varied.map((pair) => ({ ...weigh("completion", [pair], FALSE_ALARMS.anyTask / varied.length), task: pair.task }));
  const worse = single.filter(
    ({ metric, before, after, regressed }) => regressed || (metric === "completion" && after < before),
  );

  const newTasks = [...later.keys()].filter((task) => !earlier.has(task));
  const lists = {
    "Only in the baseline": [...earlier.keys()].filter((task) => !later.has(task)),
    "Not in the baseline, so they must pass": newTasks,
    "Changed since the baseline": common.filter(
      (task) => earlier.get(task)?.[0]?.fingerprint !== later.get(task)?.[0]?.fingerprint,
    ),
    "No longer measured": common.flatMap((task) => {
      const has = (trials: typeof earlier, metric: MetricName) => valuesOf(trials.get(task) ?? [], metric).length > 0;
      const lost = MetricName.options.filter((metric) => has(earlier, metric) && !has(later, metric));
      return lost.map((metric) => `${metric} of ${task}`);
    }),
  };
  const notes = Object.entries(lists).flatMap(([what, tasks]) =>
    tasks.length > 0 ? `${what}: ${tasks.join(", ")}.` : [],
  );
  if (worse.some(({ regressed }) => !regressed))
    notes.push("A drop within the noise may still be real: a higher --repeat tells.");
  return { baseline: `${baseline.model} (${baseline.agent})`, differences: [...overall, ...worse], newTasks, notes };
}

/** With no `level` there is no noise to allow for, and any step for the worse counts. */
function weigh(metric: MetricName, pairs: Pair[], level?: number): Difference {
  const { worse, isRate, varies } = METRICS[metric];
  const before = mean(pairs.map((pair) => mean(pair.before)));
  const after = mean(pairs.map((pair) => mean(pair.after)));
  if (!worse) return { metric, before, after, p: null, regressed: false };

  const loss = (after - before) * worse.sign;
  if (level === undefined) return { metric, before, after, p: null, regressed: !varies && loss > 1e-9 };

  const signed = (values: number[]): number[] => values.map((value) => value * worse.sign);
  const p = isRate
    ? chanceOfSoFewPasses(pairs)
    : chanceOfSoHigh(pairs.map((pair) => ({ before: signed(pair.before), after: signed(pair.after) })));
  return { metric, before, after, p, regressed: p <= level && loss > worse.by(before) };
}
