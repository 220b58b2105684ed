import type { Span, SpanKind, Totals } from "../../../protocol/traces.ts";
import { nameFailure } from "../../text/failures.ts";
import { formatDuration } from "../../text/format.ts";
import { type TextKey, t } from "../../text/translate.ts";

/** Waiting for a person is amber, as everywhere, and hatched, so that it stands apart without colour too. */
export const FILLS: Record<keyof Totals, string> = {
  model: "bg-(--shiki-token-constant)",
  retry: "bg-danger",
  waiting: "bg-[repeating-linear-gradient(135deg,var(--color-warning)_0_2px,var(--color-warning-line)_2px_6px)]",
  tool: "bg-accent",
  checkpoint: "bg-(--shiki-token-function)",
  other: "bg-line-strong",
};

const RESULTS =
  `running ok completed failed denied canceled not_started indeterminate once always deny answered declined
  unattended timeout window_closed stop restart finished stopped interrupted paused`.split(/\s+/);
const UNREMARKABLE = ["ok", "completed", "finished", "once", "always", "answered"];

export function shareOf(kind: SpanKind): keyof Totals {
  return kind === "approval" || kind === "dialog" ? "waiting" : kind;
}

export function formatMs(durationMs: number): string {
  return durationMs < 1000 ? t("traces.milliseconds", { count: Math.round(durationMs) }) : formatDuration(durationMs);
}

/** A provider's failure goes by its class. */
export function nameResult(result: string, status?: number): string {
  return RESULTS.includes(result) ? t(`traces.result.${result}` as TextKey) : nameFailure(result, status);
}

export function isRemarkable({ kind, result }: Span): boolean {
  return kind !== "retry" && !UNREMARKABLE.includes(result);
}

export function titleOf({ kind, name, step = 0, purpose = "reply" }: Span): { title: string; subject?: string } {
  if (kind === "tool") return { title: name };
  if (kind === "checkpoint")
    return { title: t("traces.kind.checkpoint"), subject: t(`traces.phase.${name}` as TextKey) };
  if (kind === "model") return { title: t(`traces.purpose.${purpose}`, { step }), subject: name };
  if (kind === "retry") return { title: t("traces.kind.retry"), subject: nameFailure(name) };
  return { title: t(`traces.kind.${kind}`), subject: name.replaceAll("+", ", ") };
}
