import type { PlanApproval, Snapshot } from "../../protocol/conversations.ts";
import { describeFailure, toFailure } from "../../protocol/failure.ts";
import { MODE_LABELS } from "../../protocol/permission.ts";
import { modeAfterPlan, planIn } from "../../protocol/plan-mode.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";

export function endsWithPlan(snapshot: Snapshot | undefined): boolean {
  const run = snapshot?.runs.at(-1);
  return snapshot?.conversation.extra.sessionMode === "plan" && run?.kind === "reply" && run.outcome === "finished";
}

/** Nothing comes back unless the person approves. */
export async function askToCarryOut(
  { api }: Client,
  keyboard: Keyboard,
  snapshot: Snapshot,
  signal: AbortSignal,
): Promise<PlanApproval | undefined> {
  const mode = MODE_LABELS[modeAfterPlan((await api.getStatus({})).defaultMode)];
  let plan: string | undefined;

  for (;;) {
    await keyboard.discardTypeAhead();
    const question = `Approve the ${plan ? "edited " : ""}plan, and carry it out in ${mode} mode? [y/N, d as a draft, e to edit] `;
    const answer = (await keyboard.ask(question, signal))?.trim() ?? "";
    if (/^d(raft)?$/i.test(answer)) return { plan, draft: true };
    if (!/^e(dit)?$/i.test(answer)) return /^y(es)?$/i.test(answer) ? { plan } : undefined;

    try {
      plan = await editPlan(plan ?? planIn(snapshot));
    } catch (error) {
      printNotice(describeFailure(toFailure(error)));
    }
  }
}

export async function editPlan(
  plan: string,
  editor?: { edit(text: string, name: string): Promise<string> },
): Promise<string> {
  const edited = await (editor?.edit(plan, "plan.md") ??
    (await import("../terminal/editor.ts")).editText(plan, "plan.md"));
  if (!edited) throw usageError("The edited plan is empty, so it is not used.");
  return edited;
}
