import { Play, RefreshCw } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { BudgetState } from "../../../protocol/usage.ts";
import { BUDGET_CODES } from "../../../protocol/usage-sums.ts";
import { Button, buttonClass } from "../../controls/button.tsx";
import { CopyButton } from "../../controls/copy-button.tsx";
import { FailureNotice, Strip } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useOnline } from "../../state/host.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { formatMoment } from "../../text/format.ts";
import { type TextKey, t } from "../../text/translate.ts";

interface Offer {
  text: TextKey;
  action: TextKey;
}

const CONTINUE: Offer = { text: "conversation.continueHint", action: "conversation.continue" };
const RETRY: Offer = { text: "retries.retryHint", action: "retries.retry" };
const RENEWALS: Record<string, Offer> = {
  BUDGET_SPENT: { text: "retries.spent", action: "retries.renew" },
  BUDGET_UNPRICED: { text: "retries.unpriced", action: "retries.uncounted" },
};

/** The way on from a turn that did not finish. */
export function ResumeStrip({ conversation: { id, state } }: { conversation: Conversation }): ReactNode {
  const failure = useFollowed(({ snapshot }) => snapshot?.runs.at(-1)?.failure);
  const online = useOnline();
  const resuming = useAction();

  // The person may have raised the budget or priced the model since.
  const paused = state.lastOutcome === "paused" && BUDGET_CODES.includes(failure?.code ?? "") ? failure : undefined;
  const loadBudget = useCallback(
    async (): Promise<BudgetState | undefined> => paused && call("getBudget", { params: { conversationId: id } }),
    [id, paused],
  );
  const { hold } = useLoaded(loadBudget).value ?? { hold: paused };
  if (state.lastOutcome === null || state.lastOutcome === "finished" || state.waiting > 0) return null;

  const renewal = paused && hold ? RENEWALS[hold.code] : undefined;
  const offer = renewal ?? (state.lastOutcome === "failed" ? RETRY : CONTINUE);
  const disabled = !online || resuming.busy;
  const Icon = offer === RETRY ? RefreshCw : Play;

  if (state.resumesAt !== undefined && state.lastOutcome === "paused") {
    const params = { conversationId: id };
    return (
      <>
        <FailureNotice failure={resuming.failure} />
        <Strip text={t("retries.sleeps", { time: formatMoment(state.resumesAt) })}>
          <Button tone="quiet" disabled={disabled} onClick={() => resuming.run(() => call("stopRun", { params }))}>
            {t("retries.giveUp")}
          </Button>
          <Button disabled={disabled} onClick={() => resuming.run(resume)}>
            <RefreshCw className="size-3.5" />
            {t("retries.now")}
          </Button>
        </Strip>
      </>
    );
  }

  async function resume(): Promise<void> {
    const params = { conversationId: id };
    if (renewal) await call("renewBudget", { params });
    await call("continueRun", { params });
  }

  return (
    <>
      <FailureNotice failure={resuming.failure} />
      <Strip text={t(state.resumesAt !== undefined && state.unresolved > 0 ? "retries.afterUnknown" : offer.text)}>
        {failure?.requestId && <CopyButton text={failure.requestId} label={t("retries.copyRequestId")} />}
        {renewal && (
          <Link href="/usage" className={`${buttonClass({ tone: "quiet" })} max-sm:hidden`}>
            {t("retries.budgets")}
          </Link>
        )}
        <Button disabled={disabled} onClick={() => resuming.run(resume)}>
          <Icon className="size-3.5" />
          {t(offer.action)}
        </Button>
      </Strip>
    </>
  );
}
