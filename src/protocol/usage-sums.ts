import { addAttempt, addUsage, NO_USAGE, totalTokens } from "./reducer/usage.ts";
import type { Cause, Purpose, RequestRecord, Usage, UsageRow } from "./usage.ts";

/** The codes of a paused run that only a renewal lets go on. Any other pause needs only Continue. */
export const BUDGET_CODES = ["BUDGET_SPENT", "BUDGET_UNPRICED"];

/** One request or a sum of several, with what it can be grouped by. */
export type Share = Omit<UsageRow, "day">;

/** A first try counts under its purpose, and any further try under its cause, so the kinds add up to the total. */
export type Kind = Purpose | Exclude<Cause, "first">;

export function kindOf({ purpose, cause }: Pick<Share, "purpose" | "cause">): Kind {
  return cause === "first" ? purpose : cause;
}

export function modelOf({ route, model }: Pick<Share, "route" | "model">): string {
  return `${route}/${model}`;
}

export function toShare(request: RequestRecord): Share {
  const { route, model, purpose, cause } = request;
  return { ...addAttempt(NO_USAGE, request), route, model, purpose, cause };
}

export function sumOf(parts: Usage[]): Usage {
  return parts.reduce(addUsage, NO_USAGE);
}

/** The most tokens first. */
export function sumBy<Part extends Usage, Key>(parts: Part[], keyOf: (part: Part) => Key): [Key, Usage][] {
  const sums = [...Map.groupBy(parts, keyOf)].map(([key, group]): [Key, Usage] => [key, sumOf(group)]);
  return sums.sort(([, a], [, b]) => totalTokens(b) - totalTokens(a));
}

/** A single request often costs less than a cent, and must not look free. */
export function formatDollars(amount: number, locale = "en"): string {
  const digits = amount > 0 && amount < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString(locale, { style: "currency", currency: "USD", ...digits });
}
