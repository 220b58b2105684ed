import { Check } from "lucide-react";
import type { ReactNode } from "react";
import type { Conversation } from "../../protocol/conversations.ts";
import type { Mode } from "../../protocol/permission.ts";
import { modeAfterPlan } from "../../protocol/plan-mode.ts";
import { call } from "../connection/api.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice, Strip } from "../controls/notice.tsx";
import { useFollowed } from "../state/followed.ts";
import { useOnline } from "../state/host.ts";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";

/** The way out of plan mode, once the agent has answered. */
export function PlanStrip({ conversation, defaultMode }: { conversation: Conversation; defaultMode: Mode }): ReactNode {
  const { id: conversationId, extra, state } = conversation;
  const hasReplied = useFollowed(({ snapshot }) => snapshot?.runs.at(-1)?.kind === "reply");
  const online = useOnline();
  const approving = useAction();
  if (extra.sessionMode !== "plan" || state.lastOutcome !== "finished" || !hasReplied) return null;

  const mode = modeAfterPlan(defaultMode);
  const body = { mode, text: t("approval.plan.message") };
  const approve = (): Promise<unknown> => call("approvePlan", { params: { conversationId }, body });

  return (
    <>
      <FailureNotice failure={approving.failure} />
      <Strip text={t("approval.plan.hint", { mode: t(`composer.mode.${mode}.name`) })}>
        <Button tone="primary" disabled={!online || approving.busy} onClick={() => approving.run(approve)}>
          <Check className="size-3.5" />
          {t("approval.plan.approve")}
        </Button>
      </Strip>
    </>
  );
}
