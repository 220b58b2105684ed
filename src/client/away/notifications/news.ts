import type { Conversation } from "../../../protocol/conversations.ts";

export type News = "waiting" | "finished" | "failed" | "interrupted" | "paused";

/** What in a conversation's change is worth calling the person for. Whoever pressed Stop knows already. */
export function newsOf(before: Conversation, { status, state }: Conversation): News | undefined {
  if (state.waiting > before.state.waiting) return "waiting";
  if (before.status !== "running" || status === "running") return undefined;

  const goesOn = state.resumesAt !== undefined && state.unresolved === 0;
  return goesOn || state.lastOutcome === "stopped" ? undefined : (state.lastOutcome ?? undefined);
}
