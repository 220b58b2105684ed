import type { ReactNode } from "react";
import { totalTokens } from "../../../protocol/reducer/usage.ts";
import type { Usage, UsageReport } from "../../../protocol/usage.ts";
import { formatDollars, modelOf, sumBy, sumOf } from "../../../protocol/usage-sums.ts";
import { Fold } from "../../controls/fold.tsx";
import { formatCount } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { describeUsage, formatDay } from "../../views/usage-figures.ts";
import { UsageTable } from "./breakdown.tsx";

const DAY_MS = 86_400_000;

/** The last one is shared by all further models. */
const COLOURS = [
  "var(--color-accent)",
  "var(--shiki-token-function)",
  "var(--color-warning-line)",
  "var(--shiki-token-constant)",
  "var(--color-faint)",
];

const MEASURES = {
  tokens: { of: totalTokens, format: formatCount },
  cost: { of: ({ cost }: Usage) => cost, format: (cost: number) => formatDollars(cost, language) },
};
export type Measure = keyof typeof MEASURES;

/** A bar for each day, stacked by model, and the same as a table. */
export function DayChart({ report, measure }: { report: UsageReport; measure: Measure }): ReactNode {
  const { of, format } = MEASURES[measure];
  const byDay = Map.groupBy(report.rows, ({ day }) => day);
  const top = roundUp(Math.max(...[...byDay.values()].map((rows) => of(sumOf(rows)))));

  const models = sumBy(report.rows, modelOf).map(([model]) => model);
  const named = models.length > COLOURS.length ? models.slice(0, COLOURS.length - 1) : models;
  const series = named === models ? models : [...named, t("usage.otherModels")];
  const seriesOf = (model: string): number => (named.includes(model) ? named.indexOf(model) : named.length);

  const tableRows = report.rows.toSorted((a, b) => b.day.localeCompare(a.day));
  const byDayAndModel = Map.groupBy(tableRows, (row) => `${formatDay(row.day)} · ${modelOf(row)}`);

  return (
    <>
      <figure className="space-y-3 rounded-xl border bg-surface p-4 text-faint text-xs">
        <div
          role="img"
          aria-label={t("usage.chart", { measure: t(`usage.column.${measure}`) })}
          className="grid grid-cols-[auto_1fr] gap-2"
        >
          <div className="-my-2 flex flex-col justify-between text-right tabular-nums">
            <span>{format(top)}</span>
            <span>{format(top / 2)}</span>
            <span>{format(0)}</span>
          </div>
          <div className="relative flex h-44 min-w-0 border-y">
            <div className="absolute inset-x-0 top-1/2 border-t" />
            {daysOf(report).map((day) => {
              const rows = byDay.get(day) ?? [];
              const lines = sumBy(rows, modelOf).map(([model, usage]) => `${model}: ${describeUsage(usage)}`);
              const stack = sumBy(rows, (row) => seriesOf(modelOf(row))).sort(([a], [b]) => a - b);

              return (
                <div
                  key={day}
                  title={[formatDay(day), ...lines].join("\n")}
                  className="relative flex flex-1 flex-col-reverse items-center hover:bg-hover"
                >
                  {stack.map(([place, usage]) => (
                    <div
                      key={place}
                      className="w-3/4 max-w-12"
                      style={{ height: `${(of(usage) / top) * 100}%`, background: COLOURS[place] }}
                    />
                  ))}
                </div>
              );
            })}
          </div>
          <div className="col-start-2 flex justify-between">
            <span>{formatDay(report.from)}</span>
            <span>{formatDay(report.today)}</span>
          </div>
        </div>
        <figcaption className="flex flex-wrap gap-x-4 gap-y-1 text-muted">
          {series.map((name, place) => (
            <span key={name} className="flex items-center gap-1.5 wrap-anywhere">
              <span className="size-2.5 shrink-0 rounded-xs" style={{ background: COLOURS[place] }} />
              {defuse(name)}
            </span>
          ))}
        </figcaption>
      </figure>
      <Fold id="usage/days" summary={t("usage.asTable")}>
        <UsageTable
          heading={t("usage.column.day")}
          columns={["requests", "tokens", "cost"]}
          rows={[...byDayAndModel].map(([name, rows]) => [name, sumOf(rows)])}
        />
      </Fold>
    </>
  );
}

function daysOf({ from, today }: UsageReport): string[] {
  const first = Date.parse(from);
  const length = (Date.parse(today) - first) / DAY_MS + 1;
  return Array.from({ length }, (_, index) => new Date(first + index * DAY_MS).toISOString().slice(0, 10));
}

/** To one significant digit, so that the axis has round numbers. */
function roundUp(value: number): number {
  if (value <= 0) return 2;
  const step = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / step) * step;
}
