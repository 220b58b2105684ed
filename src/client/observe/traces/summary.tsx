import type { ReactNode } from "react";
import type { Totals, Trace } from "../../../protocol/traces.ts";
import { nameFailure } from "../../text/failures.ts";
import { t } from "../../text/translate.ts";
import { FILLS, formatMs, nameResult } from "./looks.ts";

const ALWAYS_LISTED = ["model", "waiting", "tool"];

/** Where the run's time went. It is also the waterfall's legend. */
export function Summary({ trace: { durationMs, totals, spans, result, failure } }: { trace: Trace }): ReactNode {
  const shares = (Object.keys(FILLS) as (keyof Totals)[]).filter(
    (share) => totals[share] > 0 || ALWAYS_LISTED.includes(share),
  );
  const firstTokenMs = spans.find((span) => span.firstTokenMs !== undefined)?.firstTokenMs;
  const facts = [
    t("traces.steps", { count: spans.findLast(({ step }) => step)?.step ?? 0 }),
    t("traces.calls", { count: spans.filter(({ kind }) => kind === "tool").length }),
    firstTokenMs !== undefined && t("traces.firstToken", { time: formatMs(firstTokenMs) }),
  ];

  return (
    <div className="space-y-3">
      <p className="flex flex-wrap items-baseline gap-x-3">
        <span className="font-semibold text-2xl tabular-nums tracking-tight">{formatMs(durationMs)}</span>
        <span className="text-muted text-sm">{facts.filter(Boolean).join(" · ")}</span>
        {failure && (
          <span className="text-danger text-sm">{`${nameResult(result)}: ${nameFailure(failure.code, failure.status)}`}</span>
        )}
      </p>
      <div aria-hidden className="flex h-2.5 gap-px overflow-hidden rounded-full">
        {shares.map((share) => (
          <div key={share} className={FILLS[share]} style={{ flexGrow: totals[share] }} />
        ))}
      </div>
      <dl className="grid @lg:grid-cols-3 grid-cols-2 gap-x-6 gap-y-1.5 text-sm">
        {shares.map((share) => (
          <div key={share} className="flex items-center justify-between gap-2">
            <dt className="flex items-center gap-2 text-muted">
              <span className={`size-2.5 shrink-0 rounded-xs ${FILLS[share]}`} />
              {t(`traces.share.${share}`)}
            </dt>
            <dd className="whitespace-nowrap tabular-nums">{formatMs(totals[share])}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
