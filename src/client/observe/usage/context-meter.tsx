import { type ReactNode, useEffect } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { refreshStatus, useHost } from "../../state/host.ts";
import { formatCount } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { formatTokens } from "../../views/usage-figures.ts";

interface Context {
  text: string;
  short?: string;
  /** From 0 to 1. */
  share: number;
}

export function useContextSize({ state: { context }, extra: { model } }: Conversation): Context {
  const contextWindow = useHost(({ status }) => {
    const route = status?.routes.find(({ id }) => id === model.id);
    return route?.models.find(({ id }) => id === model.useModel)?.contextWindow;
  });

  // The host may learn a server's window only with the first request.
  const answering = context && `${model.id}/${model.useModel}`;
  useEffect(() => void (answering && refreshStatus()), [answering]);

  if (!context) return { text: t("usage.context.unknown"), share: 0 };

  const mark = context.estimated ? "~" : "";
  const facts = {
    tokens: formatTokens(context.tokens),
    basis: t(context.estimated ? "usage.context.estimated" : "usage.context.final"),
  };
  if (!contextWindow) {
    return { text: t("usage.context.taken", facts), short: mark + formatCount(context.tokens), share: 0 };
  }

  const share = context.tokens / contextWindow;
  return {
    text: t("usage.context.share", { ...facts, window: formatTokens(contextWindow) }),
    short: mark + share.toLocaleString(language, { style: "percent", roundingMode: "ceil" }),
    share: Math.min(1, share),
  };
}

/** How full the model's context is, as a ring. */
export function ContextMeter({ conversation, onOpen }: { conversation: Conversation; onOpen(): void }): ReactNode {
  const { text, short, share } = useContextSize(conversation);
  const label = t("usage.context.open", { context: text });

  return (
    <Button
      tone="quiet"
      shape="chip"
      className="shrink-0"
      aria-label={short ? `${short} ${label}` : label}
      title={label}
      onClick={onOpen}
    >
      <svg aria-hidden="true" viewBox="0 0 16 16" fill="none" strokeWidth="2.5" className="size-4 -rotate-90">
        <circle cx="8" cy="8" r="6" className="stroke-line-strong" />
        <circle cx="8" cy="8" r="6" pathLength="1" strokeDasharray={`${share} 1`} className="stroke-accent" />
      </svg>
      {short && <span className="font-normal text-xs tabular-nums crowded:hidden">{short}</span>}
    </Button>
  );
}
