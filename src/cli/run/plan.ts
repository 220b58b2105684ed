import type { Host } from "../../host/host.ts";
import type { Snapshot } from "../../protocol/conversations.ts";
import { MODE_LABELS, modeAfterPlan } from "../../protocol/permission.ts";
import type { Keyboard } from "../terminal/keyboard.ts";

export function endsWithPlan(snapshot: Snapshot | undefined): boolean {
  const run = snapshot?.runs.at(-1);
  return snapshot?.conversation.extra.sessionMode === "plan" && run?.kind === "reply" && run.outcome === "finished";
}

export async function askToCarryOut(host: Host, keyboard: Keyboard, signal: AbortSignal): Promise<boolean> {
  const mode = MODE_LABELS[modeAfterPlan(host.defaultMode())];
  await keyboard.discardTypeAhead();
  const answer = await keyboard.ask(`Approve the plan, and carry it out in ${mode} mode? [y/N] `, signal);
  return /^(y|yes)$/i.test(answer?.trim() ?? "");
}
