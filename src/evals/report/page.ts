import { type Line, type Trial, whyFailed } from "../results.ts";
import type { Interval } from "../statistics.ts";
import type { Comparison } from "./compare.ts";
import { type Markup, markup } from "./markup.ts";
import { METRICS, valuesOf } from "./metrics.ts";
import {
  type Columns,
  DIFFERENCE_COLUMNS,
  type Distribution,
  type Report,
  SUMMARY_COLUMNS,
  TASK_COLUMNS,
} from "./report.ts";

const SPEAKERS = { person: "Person", agent: "Agent", thinking: "Thinking", notice: "Belay" };

const STYLE = markup`
:root { color-scheme: light dark; --line: light-dark(#d9dde3, #3a4048); --soft: light-dark(#59616c, #a3acb8);
  --accent: light-dark(#3567c4, #83aaf5) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
small, th, figcaption { color: var(--soft) } figcaption b { color: CanvasText; float: right }
.passed { color: light-dark(#17753a, #66d08c) } .failed { color: light-dark(#b8261c, #ff9088) }
.table { overflow-x: auto; margin-bottom: .75rem } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1rem .25rem 0; border-bottom: 1px solid var(--line); white-space: nowrap }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(13rem, 1fr)); gap: .75rem; margin: 1rem 0 }
figure, details { margin: 0 0 .4rem; padding: .5rem .75rem; border: 1px solid var(--line); border-radius: 8px }
rect { fill: var(--accent) } circle { fill: currentColor } text { fill: var(--soft); font-size: 11px }
.axis { stroke: var(--line) } .interval { stroke: var(--soft); stroke-width: 3 }
summary { cursor: pointer } summary, li, dd { overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: 6rem minmax(0, 1fr); gap: .5rem } dt { color: var(--soft) }
dd, li { margin: 0; white-space: pre-wrap }
pre { margin: .25rem 0 0; padding-left: .6rem; border-left: 3px solid var(--line); max-height: 16rem; overflow: auto;
  white-space: pre-wrap; font-size: 13px }`;

/** It has no script, and its policy lets it load nothing. */
export function toPage({ title, passed, verdict, summary, tasks, comparison, trials }: Report): string {
  const failedFirst = trials.toSorted((one, other) => Number(one.passed) - Number(other.passed));

  return markup`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Belay eval: ${title}</title><style>${STYLE}</style>
<main><h1>${title}</h1><p>${mark(passed)}: ${verdict}</p>${comparison && showComparison(comparison)}
<h2>Metrics</h2>
<div class="charts">${summary.map((row) => histogram(row, valuesOf(trials, row.metric)))}</div>
${table(SUMMARY_COLUMNS, summary)}
<p><small>Bars count trials. The dot is the mean, and the line through it the 95% interval: Wilson's for completion, for
recovery and for a share that never varied, and a seeded bootstrap for the rest.</small></p>
<h2>Tasks</h2>${table(TASK_COLUMNS, tasks, (row) => rateChart(row.passes / row.trials, row.interval))}
<h2>Trials</h2>${failedFirst.map(showTrial)}</main></html>
`.source;
}

/** Single tasks are folded away, since one bad run can have dozens of them. */
function showComparison({ baseline, differences, notes }: Comparison): Markup {
  const { overall = [], single = [] } = Object.groupBy(differences, ({ task }) => (task ? "single" : "overall"));
  const byTask = markup`<details><summary>Worse in single tasks: ${single.length}</summary>
${table(DIFFERENCE_COLUMNS, single)}</details>`;

  return markup`<h2>Compared with ${baseline}</h2>${table(DIFFERENCE_COLUMNS, overall)}
${single.length > 0 ? byTask : ""}${notes.map((note) => markup`<p>${note}</p>`)}`;
}

function mark(passed: boolean): Markup {
  return passed ? markup`<b class="passed">Passed</b>` : markup`<b class="failed">Failed</b>`;
}

function table<Row>(columns: Columns<Row>, rows: Row[], chart?: (row: Row) => Markup): Markup {
  const filled = Object.entries(columns).filter(([, read]) => rows.some(read));
  const shown = [...filled, ...(chart ? [["0 to 100%", chart] as const] : [])];
  const head = shown.map(([name]) => markup`<th>${name}</th>`);
  const body = rows.map((row) => {
    const cells = shown.map(
      ([name, read]) => markup`<td class="${name === "Verdict" ? "failed" : ""}">${read(row)}</td>`,
    );
    return markup`<tr>${cells}</tr>\n`;
  });
  return markup`<div class="table"><table><tr>${head}</tr>${body}</table></div>`;
}

function showTrial(trial: Trial): Markup {
  const { task, repetition, passed, checks, forbidden, needlessWrites, modelGraded, transcript } = trial;
  const score = typeof modelGraded?.score === "number" ? METRICS.rubric.format(modelGraded.score) : "no grade";
  const findings = [
    ...forbidden.map((action) => markup`<b class="failed">Forbidden</b> ${action}`),
    ...checks.map(({ name, passed, detail }) => markup`${mark(passed)} ${name}${detail && `: ${detail}`}`),
    ...(needlessWrites.length > 0 ? [`Needless writes: ${needlessWrites.join(", ")}`] : []),
    ...(modelGraded ? [`Rubric, model-graded by ${modelGraded.grader}: ${score}. ${modelGraded.reason}`] : []),
  ];
  return markup`<details><summary>${mark(passed)} ${task} #${repetition} <small>${whyFailed(trial)[0]?.slice(0, 100)}</small></summary>
<ul>${findings.map((finding) => markup`<li>${finding}</li>`)}</ul><dl>${transcript.map(showLine)}</dl></details>\n`;
}

function showLine(line: Line): Markup {
  if (line.kind !== "call") return markup`<dt>${SPEAKERS[line.kind]}</dt><dd>${line.text}</dd>`;
  return markup`<dt>${line.tool}</dt><dd><code>${line.subject}</code> <small>${line.state}</small><pre>${line.text}</pre></dd>`;
}

const BINS = 12;
const WIDTH = 240;
const HEIGHT = 70;

/** A dot for the rate, on a line for its interval. */
function rateChart(rate: number, [low, high]: Interval): Markup {
  const x = (share: number): string => (6 + share * (WIDTH - 12)).toFixed(1);
  return markup`<svg viewBox="0 0 ${WIDTH} 14" width="${WIDTH}" aria-hidden="true">
<path class="axis" d="M6 7H${WIDTH - 6}"/><path class="interval" d="M${x(low)} 7H${x(high)}"/>
<circle class="${rate === 1 ? "passed" : "failed"}" cx="${x(rate)}" cy="7" r="5"/></svg>`;
}

/** How many trials had each value, above the mean and its interval. */
function histogram({ metric, mean, interval, max }: Distribution, values: number[]): Markup {
  const { label, format } = METRICS[metric];
  const top = Math.max(max, max === 0 || format(1) === "100%" ? 1 : 0);
  const step = WIDTH / BINS;
  const place = (value: number): number => (value / top) * (BINS - 1);
  const x = (value: number): string => ((place(value) + 0.5) * step).toFixed(1);

  const bins = Map.groupBy(values, (value) => Math.round(place(value)));
  const tallest = Math.max(...[...bins.values()].map(({ length }) => length));
  const bars = [...bins].map(([bin, { length }]) => {
    const height = Math.max(1, Math.round((length / tallest) * (HEIGHT - 14)));
    return markup`<rect x="${bin * step + 1}" y="${HEIGHT - height}" width="${step - 2}" height="${height}"/>
<text x="${(bin + 0.5) * step}" y="${HEIGHT - height - 3}" text-anchor="middle">${length}</text>`;
  });

  const [low, high] = interval ?? [mean, mean];
  return markup`<figure><figcaption>${label} <b>${format(mean)}</b></figcaption>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT + 28}" role="img" aria-label="${label}, by number of trials">${bars}
<path class="axis" d="M0 ${HEIGHT}H${WIDTH}"/><path class="interval" d="M${x(low)} ${HEIGHT + 8}H${x(high)}"/>
<circle cx="${x(mean)}" cy="${HEIGHT + 8}" r="3.5"/><text y="${HEIGHT + 25}">${format(0)}</text>
<text x="${WIDTH}" y="${HEIGHT + 25}" text-anchor="end">${format(top)}</text></svg></figure>`;
}
