import type { ReactNode } from "react";
import { totalTokens } from "../../../protocol/reducer/usage.ts";
import type { Usage } from "../../../protocol/usage.ts";
import { kindOf, modelOf, type Share, sumBy } from "../../../protocol/usage-sums.ts";
import { formatDuration } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { formatCost, formatTokens } from "../../views/usage-figures.ts";

const CELLS = {
  requests: ({ requests }) => formatTokens(requests),
  input: ({ input, estimated }) => formatTokens(input, estimated),
  output: ({ output, estimated }) => formatTokens(output, estimated),
  cacheRead: ({ cacheRead }) => formatTokens(cacheRead),
  cacheWrite: ({ cacheWrite }) => formatTokens(cacheWrite),
  tokens: (usage) => formatTokens(totalTokens(usage), usage.estimated),
  time: ({ waitedMs, durationMs }) => formatDuration(waitedMs + durationMs),
  cost: formatCost,
} satisfies Record<string, (usage: Usage) => string>;

type Column = keyof typeof CELLS;

export const TOKEN_COLUMNS: Column[] = ["input", "output", "cacheRead", "cacheWrite"];

export function Section({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <section aria-label={title} className="space-y-2">
      <h2 className="font-semibold text-sm">{title}</h2>
      {children}
    </section>
  );
}

interface TableProps {
  heading: string;
  columns: Column[];
  rows: [name: string, usage: Usage][];
}

export function UsageTable({ heading, columns, rows }: TableProps): ReactNode {
  return (
    <div className="overflow-x-auto rounded-xl border bg-surface">
      <table className="w-full text-right text-xs tabular-nums **:[td,th]:px-2.5 **:[td,th]:py-2">
        <thead className="text-faint">
          <tr className="*:font-medium">
            <th scope="col" className="text-left">
              {heading}
            </th>
            {columns.map((column) => (
              <th key={column} scope="col" className="min-w-11">
                {t(`usage.column.${column}`)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, usage]) => (
            <tr key={name} className="border-t">
              <th scope="row" className="text-left font-medium">
                {defuse(name)}
              </th>
              {columns.map((column) => (
                <td key={column} className="whitespace-nowrap">
                  {CELLS[column](usage)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Figures side by side, each under its name. */
export function Figures({ usage, columns, large }: { usage: Usage; columns: Column[]; large?: boolean }): ReactNode {
  return (
    <dl className={`flex flex-wrap gap-y-2 ${large ? "gap-x-8" : "gap-x-4"}`}>
      {columns.map((column) => (
        <div key={column}>
          <dt className="text-faint text-xs">{t(`usage.column.${column}`)}</dt>
          <dd className={`tabular-nums ${large ? "font-semibold text-xl tracking-tight" : "text-xs"}`}>
            {CELLS[column](usage)}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** Where the tokens, the money and the time went. */
export function Breakdown({ shares }: { shares: Share[] }): ReactNode {
  return (
    <>
      <Section title={t("usage.byModel")}>
        <UsageTable
          heading={t("usage.column.model")}
          columns={[...TOKEN_COLUMNS, "cost"]}
          rows={sumBy(shares, modelOf)}
        />
        {shares.some(({ estimated }) => estimated > 0) && (
          <p className="text-faint text-xs">{t("usage.estimateNote")}</p>
        )}
      </Section>
      <Section title={t("usage.byKind")}>
        <UsageTable
          heading={t("usage.column.kind")}
          columns={["requests", "time", "tokens", "cost"]}
          rows={sumBy(shares, (share) => t(`usage.kind.${kindOf(share)}`))}
        />
      </Section>
    </>
  );
}
