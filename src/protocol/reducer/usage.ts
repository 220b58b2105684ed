import type { Attempt, LaterCosts, Tokens, Usage } from "../usage.ts";

export const NO_USAGE: Usage = {
  requests: 0,
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  cost: 0,
  unpriced: 0,
  estimated: 0,
  waitedMs: 0,
  durationMs: 0,
};

export function totalTokens({ input, output, cacheRead, cacheWrite }: Tokens): number {
  return input + output + cacheRead + cacheWrite;
}

export function addUsage(sum: Usage, more: Usage): Usage {
  const names = Object.keys(NO_USAGE) as (keyof Usage)[];
  return Object.fromEntries(names.map((name) => [name, sum[name] + more[name]])) as Usage;
}

export function addLaterCosts(sum: Usage, costs: LaterCosts): Usage {
  const cost = costs.reduce((total, request) => total + request.cost, sum.cost);
  return { ...sum, cost, unpriced: sum.unpriced - costs.length };
}

export function addAttempt(sum: Usage, attempt: Attempt): Usage {
  const { cost, estimated } = attempt;
  const unpriced = Number(cost === null && totalTokens(attempt) > 0);
  return addUsage(sum, { ...attempt, requests: 1, cost: cost ?? 0, unpriced, estimated: Number(estimated) });
}
