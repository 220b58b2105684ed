import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import type { PlanStep } from "../../../protocol/acp.ts";
import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Message } from "../../../protocol/messages.ts";
import { Fold } from "../../controls/fold.tsx";
import { useFollowed } from "../../state/followed.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";

const ICONS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };

/** An agent's plan as it stood at one point. Only the latest starts open. */
export function Plan({ id, steps }: { id: string; steps: PlanStep[] }): ReactNode {
  const latest = useFollowed(({ snapshot }) => latestPlan(snapshot)?.id);

  const summary = (
    <>
      <ListChecks className="text-faint" />
      <span className="font-medium">{t("acp.plan")}</span>
      <span className="truncate text-faint">{describeProgress(steps)}</span>
    </>
  );

  return (
    <Fold id={id} summary={summary} startsOpen={latest === id}>
      <Steps steps={steps} />
    </Fold>
  );
}

/** Stays above the message field while the agent works through its plan, since the transcript moves on. */
export function PlanProgress(): ReactNode {
  const message = useFollowed(({ snapshot }) => {
    const latest = latestPlan(snapshot);
    const last = snapshot?.runs.at(-1);
    const isOfTurn = snapshot?.runs.some(({ id, turn }) => id === latest?.runId && turn === last?.turn);
    return isOfTurn && last?.outcome === null ? latest : undefined;
  });
  const steps = (message?.type === "notice" && message.content.plan) || [];
  const current =
    steps.find(({ status }) => status === "in_progress") ?? steps.find(({ status }) => status === "pending");
  if (!current) return null;

  return (
    <details className="shrink-0 rounded-xl bg-hover px-4 text-sm">
      <summary className="flex cursor-pointer items-center gap-2 py-2">
        <ListChecks className="text-accent" />
        <span className="min-w-0 flex-1 truncate">{defuse(current.text)}</span>
        <span className="shrink-0 text-muted text-xs">{describeProgress(steps)}</span>
      </summary>
      <div className="max-h-48 overflow-y-auto pb-3">
        <Steps steps={steps} />
      </div>
    </details>
  );
}

function Steps({ steps }: { steps: PlanStep[] }): ReactNode {
  return (
    <ol aria-label={t("acp.plan")} className="space-y-1.5 text-sm">
      {steps.map(({ text, status }, place) => {
        const Icon = ICONS[status];
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a step has no state of its own
          <li key={place} className={`flex gap-2 ${status === "completed" ? "text-muted" : ""}`}>
            <Icon
              role="img"
              aria-label={t(`acp.step.${status}`)}
              className={`mt-0.5 ${status === "pending" ? "text-faint" : "text-accent"}`}
            />
            <span className="min-w-0 wrap-anywhere">{defuse(text)}</span>
          </li>
        );
      })}
    </ol>
  );
}

function latestPlan(snapshot: Snapshot | undefined): Message | undefined {
  return snapshot?.messages.findLast((message) => message.type === "notice" && message.content.plan);
}

function describeProgress(steps: PlanStep[]): string {
  return t("acp.progress", { done: steps.filter(({ status }) => status === "completed").length, total: steps.length });
}
