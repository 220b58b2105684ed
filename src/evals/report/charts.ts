import type { Interval } from "../statistics/estimates.ts";
import { type Markup, markup } from "./markup.ts";
import { METRICS } from "./metrics.ts";
import type { Distribution } from "./report.ts";

const BINS = 12;
const WIDTH = 240;
const HEIGHT = 70;

/** A dot for the rate, on a line for its interval. */
export function rateChart(rate: number, [low, high]: Interval): Markup {
  const x = (share: number): string => (6 + share * (WIDTH - 12)).toFixed(1);
  return markup`<svg viewBox="0 0 ${WIDTH} 14" width="${WIDTH}" aria-hidden="true">
<path class="axis" d="M6 7H${WIDTH - 6}"/><path class="interval" d="M${x(low)} 7H${x(high)}"/>
<circle class="${rate === 1 ? "passed" : "failed"}" cx="${x(rate)}" cy="7" r="5"/></svg>`;
}

/** How many trials had each value, above the mean and its interval. */
export function histogram({ metric, mean, interval, max }: Distribution, values: number[]): Markup {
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
