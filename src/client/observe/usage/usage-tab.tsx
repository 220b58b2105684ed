import { type ReactNode, useCallback } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../../protocol/conversations.ts";
import { formatPrice } from "../../../protocol/prices.ts";
import type { BudgetUse, ConversationUsage } from "../../../protocol/usage.ts";
import { formatDollars, toShare } from "../../../protocol/usage-sums.ts";
import { buttonClass } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { formatTime } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { formatTokens } from "../../views/usage-figures.ts";
import { Breakdown, Figures, Section } from "./breakdown.tsx";
import { useContextSize } from "./context-meter.tsx";
import { RequestList } from "./request-list.tsx";

/** One conversation's usage, kept up to date while it runs. */
export function UsageTab({ conversation }: { conversation: Conversation }): ReactNode {
  const { id: conversationId, state } = conversation;
  const context = useContextSize(conversation);

  const load = useCallback(() => call("getConversationUsage", { params: { conversationId } }), [conversationId]);
  const { value, failure } = useLoaded(load, `${state.usage.requests} ${state.context?.tokens}`);

  return (
    <div className="space-y-6">
      <Figures large usage={state.usage} columns={["tokens", "cost", "requests"]} />
      <div className="space-y-2">
        <p className="text-muted text-sm">{context.text}</p>
        <div className="h-1.5 overflow-hidden rounded-full bg-line">
          <div className="h-full bg-accent" style={{ width: `${context.share * 100}%` }} />
        </div>
      </div>

      {conversation.extra.instructions?.[0] && (
        <Section title={t("usage.instructions")}>
          <ul className="space-y-1 font-mono text-code wrap-anywhere">
            {conversation.extra.instructions.map((path) => (
              <li key={path}>
                <Visible text={path.replace(`${conversation.extra.workspace}/`, "")} />
              </li>
            ))}
          </ul>
        </Section>
      )}

      <FailureNotice failure={failure} />
      {value && value.budgets.length > 0 && <Budgets uses={value.budgets} />}
      {value ? <Details usage={value} /> : !failure && <Loading />}

      <Link href="/usage" className={buttonClass()}>
        {t("usage.everywhere")}
      </Link>
    </div>
  );
}

function Budgets({ uses }: { uses: BudgetUse[] }): ReactNode {
  return (
    <Section title={t("usage.budgets.title")}>
      <ul className="space-y-1 text-sm tabular-nums">
        {uses.map(({ scope, unit, used, budget, renewedAt }) => (
          <li key={`${scope}.${unit}`} className="flex flex-wrap justify-between gap-x-3">
            <span className="text-muted">{t(`usage.form.${scope}.${unit}`)}</span>
            {t(renewedAt > 0 ? "usage.budgets.renewed" : "usage.budgets.used", {
              used: unit === "dollars" ? formatDollars(used, language) : formatTokens(used),
              budget: unit === "dollars" ? formatPrice(budget, language) : formatTokens(budget),
            })}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Details({ usage: { requests, compactions } }: { usage: ConversationUsage }): ReactNode {
  if (requests.length === 0) return <Empty text={t("usage.none")} />;

  return (
    <>
      <Breakdown shares={requests.map(toShare)} />
      {compactions.length > 0 && (
        <Section title={t("usage.compactions")}>
          <ul className="space-y-1 text-sm tabular-nums">
            {compactions.map(({ at, tokensBefore, tokensAfter }) => (
              <li key={at} className="flex justify-between gap-3">
                <span className="text-muted">{formatTime(at)}</span>
                {t("usage.compaction", { before: formatTokens(tokensBefore), after: formatTokens(tokensAfter, true) })}
              </li>
            ))}
          </ul>
        </Section>
      )}
      <Section title={t("usage.byTurn")}>
        <RequestList requests={requests} />
      </Section>
    </>
  );
}
