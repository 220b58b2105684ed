import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide-react";
import type { ReactNode } from "react";
import type { PlanStep } from "../../protocol/acp.ts";
import { Fold } from "../conversation/fold.tsx";
import { useFollowed } from "../state/followed.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";

const ICONS = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };

/** An agent's plan as it stood at one point. Only the latest starts open. */
export function Plan({ id, steps }: { id: string; steps: PlanStep[] }): ReactNode {
  const latest = useFollowed(
    ({ snapshot }) => snapshot?.messages.findLast((message) => message.type === "notice" && message.content.plan)?.id,
  );
  const done = steps.filter(({ status }) => status === "completed").length;

  const summary = (
    <>
      <ListChecks className="text-faint" />
      <span className="font-medium">{t("acp.plan")}</span>
      <span className="truncate text-faint">{t("acp.progress", { done, total: steps.length })}</span>
    </>
  );

  return (
    <Fold id={id} summary={summary} startsOpen={latest === id}>
      <ol aria-label={t("acp.plan")} className="space-y-1.5 text-sm">
        {steps.map(({ text, status }, place) => {
          const Icon = ICONS[status];
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: a stored plan never changes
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
    </Fold>
  );
}
