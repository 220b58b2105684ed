import { RefreshCw } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Run } from "../../../protocol/conversations.ts";
import { Fold } from "../../controls/fold.tsx";
import { useFollowed } from "../../state/followed.ts";
import { useOnline } from "../../state/host.ts";
import { formatDuration } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";

const TICK_MS = 250;

type LatestRetry = NonNullable<Run["retry"]>;

/** A run's latest retry: counting down while it is due, and on record afterwards. */
export function RetryLine({ run: { id, retry, outcome, endedAt } }: { run: Run }): ReactNode {
  const online = useOnline();
  const live = useFollowed(({ fault }) => online && !fault);
  if (!retry) return null;

  const count = { retry: retry.retry, maxRetries: retry.maxRetries };
  const dueAt = retry.at + retry.delayMs;

  if (retry.pending) {
    if (!live) return null;
    return (
      <div className="my-2 flex gap-2.5 rounded-xl bg-hover px-3.5 py-2.5 text-sm">
        <RefreshCw className="mt-0.5 text-muted" />
        <div className="min-w-0 space-y-1">
          <p className="font-medium">
            <span role="status">{t("retries.retrying", count)}</span> <Countdown key={dueAt} until={dueAt} />
          </p>
          <Reason failure={retry.failure} />
        </div>
      </div>
    );
  }

  const neverSent = outcome !== "finished" && endedAt !== null && endedAt < dueAt;
  const summary = (
    <>
      <RefreshCw className="text-faint" />
      <span className="truncate">{t(neverSent ? "retries.stopped" : "retries.retried", count)}</span>
    </>
  );

  return (
    <Fold id={`${id}/retry`} summary={summary}>
      <Reason failure={retry.failure} />
    </Fold>
  );
}

function Reason({ failure }: Pick<LatestRetry, "failure">): ReactNode {
  const word = useWords();
  const { class: code, status, requestId } = failure;
  const facts = [
    code,
    status && t("common.httpStatus", { status }),
    requestId && t("common.requestId", { id: requestId }),
  ];

  return (
    <div className="space-y-1 text-muted wrap-anywhere">
      <p className="text-sm">{defuse(word(failure, "message"))}</p>
      <p className="text-xs">{defuse(facts.filter(Boolean).join(" · "))}</p>
    </div>
  );
}

function Countdown({ until }: { until: number }): ReactNode {
  const secondsLeft = (): number => Math.max(0, Math.ceil((until - Date.now()) / 1000));
  const [seconds, setSeconds] = useState(secondsLeft);

  useEffect(() => {
    const timer = setInterval(() => setSeconds(secondsLeft), TICK_MS);
    return () => clearInterval(timer);
  });

  if (seconds === 0) return null;
  const duration = seconds < 60 ? t("common.seconds", { seconds }) : formatDuration(seconds * 1000);
  return (
    <span role="timer" className="tabular-nums">
      {t("retries.countdown", { duration })}
    </span>
  );
}
