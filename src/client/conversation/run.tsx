import {
  ChartNoAxesGantt,
  CircleAlert,
  CircleCheck,
  CirclePause,
  CircleStop,
  CornerDownRight,
  Hand,
  type LucideIcon,
  WifiOff,
} from "lucide-react";
import { memo, type ReactNode, useEffect, useState } from "react";
import type { Run, RunOutcome } from "../../protocol/conversations.ts";
import type { Message } from "../../protocol/messages.ts";
import { questionsOn } from "../../protocol/questions.ts";
import type { Usage } from "../../protocol/usage.ts";
import { IconButton, Spinner } from "../controls/button.tsx";
import { CopyButton } from "../controls/copy-button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { showTrace } from "../observe/traces/address.ts";
import { ChangesCard } from "../panel/changes/changes-card.tsx";
import { useFollowed } from "../state/followed.ts";
import { useOnline } from "../state/host.ts";
import { useAction } from "../state/requests.ts";
import { formatDuration } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useWords } from "../text/words.ts";
import { ReceiptView } from "../views/receipt.tsx";
import { describeUsage } from "../views/usage-figures.ts";
import { RunActions } from "./branches/run-actions.tsx";
import { RetryLine } from "./retries/retry-line.tsx";

const ICONS: Record<RunOutcome, LucideIcon> = {
  finished: CircleCheck,
  failed: CircleAlert,
  interrupted: CircleAlert,
  stopped: CircleStop,
  paused: CirclePause,
};

const LINE = "flex h-9 items-center gap-2 pl-px text-faint text-xs";

/** Until then, a counter would only fidget. */
const COUNT_FROM_MS = 10_000;

interface RunProps {
  run: Run;
  continued: boolean;
  reply?: string;
  last?: Message;
}

/** The line that closes a run: how it ended, or what it is doing. */
export const RunView = memo(function RunView({ run, continued, reply, last }: RunProps): ReactNode {
  const word = useWords();
  const action = useAction();
  const { outcome, startedAt, endedAt, failure, changes } = run;
  if (!outcome || endedAt === null)
    return (
      <>
        <RetryLine run={run} />
        <Progress run={run} />
      </>
    );

  // A failure needs a box only while there is something to do about it other than Continue.
  const brief = continued || failure?.code === "INTERRUPTED";
  const Icon = run.steered ? CornerDownRight : ICONS[outcome];
  return (
    <div className="pb-2">
      {changes && <ChangesCard run={run} changes={changes} />}
      {run.receipt && run.kind === "reply" && !continued && <ReceiptView id={run.id} receipt={run.receipt} />}
      {failure && !brief && (
        <div className="py-2">
          <FailureNotice failure={failure} level={outcome === "paused" ? "warning" : "error"} />
        </div>
      )}
      <RetryLine run={run} />
      <div className={LINE}>
        <Icon className="size-3.5" />
        <span className="shrink-0">
          {t(`conversation.outcome.${run.steered ? "steered" : outcome}`, {
            duration: formatDuration(endedAt - startedAt),
          })}
        </span>
        {failure && brief ? (
          <span title={word(failure, "message")} className="truncate">
            · {defuse(word(failure, "message"))}
          </span>
        ) : (
          <RunUsage usage={run.usage} />
        )}
        <div className="flex shrink-0">
          {reply && <CopyButton text={defuse(reply)} label={t("conversation.copyReply")} />}
          {!continued && <RunActions run={run} last={last} action={action} />}
          <IconButton label={t("traces.show")} onClick={() => showTrace(run.id)}>
            <ChartNoAxesGantt className="size-3.5" />
          </IconButton>
        </div>
      </div>
      <FailureNotice failure={action.failure} />
    </div>
  );
});

function Progress({ run: { kind, startedAt } }: { run: Run }): ReactNode {
  const online = useOnline();
  const approving = useFollowed(({ snapshot }) => snapshot?.approvals.some((approval) => !questionsOn(approval)));
  const waiting = useFollowed(({ snapshot }) => Boolean(snapshot?.approvals[0] ?? snapshot?.conversation.state.dialog));
  const over = useFollowed(({ fault }) => fault !== undefined);
  if (over) return null;

  return (
    <div role="status" className={LINE}>
      {!online && (
        <>
          <WifiOff className="size-3.5" />
          {t("conversation.unknown")}
        </>
      )}
      {online && waiting && (
        <>
          <Hand className="size-3.5 text-warning" />
          {t(approving ? "conversation.waiting" : "extensions.dialog.waiting")}
        </>
      )}
      {online && !waiting && (
        <>
          <Spinner />
          {t(`conversation.working.${kind}`)}
          <Elapsed since={startedAt} />
        </>
      )}
    </div>
  );
}

function Elapsed({ since }: { since: number }): ReactNode {
  const [now, setNow] = useState(Date.now);

  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);

  return (
    <span aria-hidden className="tabular-nums">
      {now - since >= COUNT_FROM_MS && formatDuration(now - since)}
    </span>
  );
}

/** Follows a run's duration, in the line that closes it. */
function RunUsage({ usage }: { usage: Usage }): ReactNode {
  const text = describeUsage(usage);
  // Where it does not fit it wraps out of sight, since half a number would read as another.
  return (
    text && (
      <span className="-ml-1 flex h-lh min-w-0 flex-wrap overflow-hidden tabular-nums before:h-lh">
        <span className="whitespace-nowrap">· {text}</span>
      </span>
    )
  );
}
