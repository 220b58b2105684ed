import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { Usage } from "../../protocol/usage.ts";
import { formatDollars } from "../../protocol/usage-sums.ts";
import { language, t } from "../text/translate.ts";

export function formatTokens(tokens: number, estimated: boolean | number = false): string {
  return `${estimated && tokens > 0 ? "~" : ""}${tokens.toLocaleString(language)}`;
}

/** A model with no price is not free, so it never shows as $0.00. */
export function formatCost({ cost, unpriced }: Usage): string {
  const dollars = formatDollars(cost, language);
  if (unpriced === 0) return dollars;
  return cost > 0 ? t("usage.atLeast", { cost: dollars }) : t("usage.noPrice");
}

/** Tokens and, if there is one, the cost. Empty if nothing was used. */
export function describeUsage(usage: Usage): string {
  const tokens = totalTokens(usage);
  const parts = [
    tokens > 0 && t("usage.tokenCount", { tokens: formatTokens(tokens, usage.estimated) }),
    usage.cost > 0 && formatCost(usage),
  ];
  return parts.filter(Boolean).join(" · ");
}

export function formatDay(day: string): string {
  return new Date(day).toLocaleDateString(language, { month: "short", day: "numeric", timeZone: "UTC" });
}
