import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { Usage } from "../../protocol/usage.ts";
import { formatDollars } from "../../protocol/usage-sums.ts";

/** An estimate begins with a tilde. */
export function formatTokens(tokens: number, estimated: boolean | number = false): string {
  return `${estimated && tokens > 0 ? "~" : ""}${tokens.toLocaleString("en")}`;
}

export function formatCost({ cost, unpriced }: Usage): string {
  if (unpriced === 0) return formatDollars(cost);
  return cost > 0 ? `at least ${formatDollars(cost)}` : "no price";
}

export function formatDuration(durationMs: number): string {
  const minutes = Math.round(durationMs / 60_000);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  if (minutes >= 10) return `${minutes} min`;
  return `${(durationMs / 1000).toLocaleString("en", { maximumFractionDigits: 1 })} s`;
}

export function describeUsage(usage: Usage): string {
  const requests = usage.requests === 1 ? "1 request" : `${usage.requests.toLocaleString("en")} requests`;
  const tokens = `${formatTokens(totalTokens(usage), usage.estimated)} tokens`;
  return [requests, tokens, usage.cost > 0 && formatCost(usage)].filter(Boolean).join(" · ");
}
