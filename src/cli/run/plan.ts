import type { Snapshot } from "../../protocol/conversations.ts";
import { MODE_LABELS } from "../../protocol/permission.ts";
import { modeAfterPlan } from "../../protocol/plan-mode.ts";
import type { Client } from "../client/client.ts";
import type { Keyboard } from "../terminal/keyboard.ts";

export function endsWithPlan(snapshot: Snapshot | undefined): boolean {
  const run = snapshot?.runs.at(-1);
  return snapshot?.conversation.extra.sessionMode === "plan" && run?.kind === "reply" && run.outcome === "finished";
}

export async function askToCarryOut({ api }: Client, keyboard: Keyboard, signal: AbortSignal): Promise<boolean> {
  const mode = MODE_LABELS[modeAfterPlan((await api.getStatus({})).defaultMode)];
  await keyboard.discardTypeAhead();
  const answer = await keyboard.ask(`Approve the plan, and carry it out in ${mode} mode? [y/N] `, signal);
  return /^(y|yes)$/i.test(answer?.trim() ?? "");
}
