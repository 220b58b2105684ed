import type { Run } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import { BUDGET_CODES } from "../../protocol/usage-sums.ts";
import type { Keyboard } from "../terminal/keyboard.ts";

export function budgetHolding(run: Run | undefined): Failure | undefined {
  return run?.outcome === "paused" && BUDGET_CODES.includes(run.failure?.code ?? "") ? run.failure : undefined;
}

/** Only a clear yes spends more. */
export async function askToSpendMore(keyboard: Keyboard, { code }: Failure, signal: AbortSignal): Promise<boolean> {
  const question = code === "BUDGET_SPENT" ? "Allow as much again?" : "Go on without counting it?";
  await keyboard.discardTypeAhead();
  const answer = await keyboard.ask(`${question} [y/N] `, signal);
  return /^(y|yes)$/i.test(answer?.trim() ?? "");
}
