import type { ReactNode } from "react";
import type { RequestRecord } from "../../../protocol/usage.ts";
import { kindOf, modelOf, sumOf, toShare } from "../../../protocol/usage-sums.ts";
import { Fold } from "../../controls/fold.tsx";
import { formatDuration, formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { describeUsage, formatTokens } from "../../views/usage-figures.ts";
import { nameResult } from "../traces/looks.ts";
import { Figures, TOKEN_COLUMNS } from "./breakdown.tsx";

/** A line for each turn, which opens to its requests. */
export function RequestList({ requests }: { requests: RequestRecord[] }): ReactNode {
  const byTurn = Map.groupBy(requests, ({ turn }) => turn);

  const folds = [...byTurn].map(([turn, own]) => {
    const summary = (
      <>
        <span className="shrink-0 text-ink">{turn ? t("usage.turn", { turn }) : t("usage.outsideTurns")}</span>
        <span className="flex-1 truncate text-right text-xs tabular-nums">
          {[t("usage.requestCount", { count: own.length }), describeUsage(sumOf(own.map(toShare)))]
            .filter(Boolean)
            .join(" · ")}
        </span>
      </>
    );

    return (
      <Fold key={turn ?? "none"} id={`${own[0]?.runId}/usage`} summary={summary}>
        <ol className="divide-y">
          {own.map((request, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: requests are only ever added, at the end
            <Request key={index} request={request} />
          ))}
        </ol>
      </Fold>
    );
  });
  return <div>{folds}</div>;
}

function Request({ request }: { request: RequestRecord }): ReactNode {
  const { at, outcome, account, waitedMs, firstTokenMs, estimatedInput, requestId } = request;
  const facts = [
    modelOf(request),
    account && t("usage.account", { account }),
    waitedMs > 0 && t("usage.waited", { duration: formatDuration(waitedMs) }),
    firstTokenMs !== undefined && t("usage.firstToken", { duration: formatDuration(firstTokenMs) }),
    t("usage.context.guessed", { tokens: formatTokens(estimatedInput) }),
    requestId && t("common.requestId", { id: requestId }),
  ];

  return (
    <li className="space-y-1.5 py-2.5 text-xs">
      <p className="flex gap-2">
        <span className="font-medium">{t(`usage.kind.${kindOf(request)}`)}</span>
        {outcome !== "ok" && <span className="text-danger">{nameResult(outcome)}</span>}
        <span className="ml-auto shrink-0 text-faint">{formatTime(at)}</span>
      </p>
      <Figures usage={toShare(request)} columns={[...TOKEN_COLUMNS, "time", "cost"]} />
      <p className="text-faint wrap-anywhere">{defuse(facts.filter(Boolean).join(" · "))}</p>
    </li>
  );
}
