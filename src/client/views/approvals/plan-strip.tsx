import { Check, Pencil } from "lucide-react";
import type { ReactNode } from "react";
import type { AgentInfo } from "../../../protocol/api.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Mode } from "../../../protocol/permission.ts";
import { modeAfterPlan, planIn } from "../../../protocol/plan-mode.ts";
import { Button } from "../../controls/button.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice, Strip } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useOnline } from "../../state/host.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

/** Keeps the mode that the person left for Plan, or has picked for the work. */
export function afterPlanKey(conversationId: ConversationId): string {
  return `afterPlan.${conversationId}`;
}

interface PlanStripProps {
  conversation: Conversation;
  agent: AgentInfo;
  defaultMode: Mode;
}

/** The way out of plan mode, once the agent has answered. */
export function PlanStrip({ conversation, agent, defaultMode }: PlanStripProps): ReactNode {
  const { id: conversationId, extra, state } = conversation;
  const hasReplied = useFollowed(({ snapshot }) => snapshot?.runs.at(-1)?.kind === "reply");
  const online = useOnline();
  const approving = useAction();
  const [edited, setEdited] = useKept<string>(`plan.${state.lastMessageId}`);
  const [picked, setPicked] = useKept<string>(afterPlanKey(conversationId));
  if (extra.sessionMode !== "plan" || state.lastOutcome !== "finished" || !hasReplied) return null;

  const usual = modeAfterPlan(defaultMode);
  const modes = [...new Set([...agent.modes, usual])].filter((mode) => mode !== "plan");
  const mode = modes.find((offered) => offered === picked) ?? usual;
  const disabled = !online || approving.busy || edited?.trim() === "";

  async function approve(draft = false): Promise<void> {
    const text = t(edited === undefined ? "approval.plan.message" : "approval.plan.editedMessage");
    await call("approvePlan", { params: { conversationId }, body: { mode, text, plan: edited, draft } });
    setEdited(undefined);
  }

  const failure = <FailureNotice failure={approving.failure} />;
  const buttons = (
    <>
      {!extra.draft && !extra.ownWorkspace && (
        <Button
          title={t("approval.plan.draftHint")}
          disabled={disabled}
          onClick={() => approving.run(() => approve(true))}
        >
          {t("approval.plan.draft")}
        </Button>
      )}
      <Button tone="primary" disabled={disabled} onClick={() => approving.run(approve)}>
        <Check className="size-3.5 max-sm:hidden" />
        {t("approval.plan.approve")}
      </Button>
    </>
  );

  return (
    <>
      {edited === undefined && failure}
      <Strip text={t("approval.plan.hint", { mode: t(`composer.mode.${mode}.name`) })}>
        <select
          aria-label={t("approval.plan.mode")}
          className="input w-auto"
          value={mode}
          onChange={({ target }) => setPicked(target.value)}
        >
          {modes.map((offered) => (
            <option key={offered} value={offered}>
              {t(`composer.mode.${offered}.name`)}
            </option>
          ))}
        </select>
        <Button tone="quiet" onClick={() => setEdited(planIn(useFollowed.getState().snapshot ?? { messages: [] }))}>
          <Pencil className="size-3.5" />
          <span className="max-sm:sr-only">{t("approval.plan.edit")}</span>
        </Button>
        <div className="flex gap-2">{buttons}</div>
      </Strip>

      {edited !== undefined && (
        <Modal title={t("approval.plan.edit")} onClose={() => setEdited(undefined)}>
          <textarea
            aria-label={t("acp.plan")}
            rows={16}
            className="input h-auto w-full py-2"
            value={edited}
            onChange={({ target }) => setEdited(target.value)}
          />
          {failure}
          <div className="dialog-buttons">
            <Button tone="quiet" onClick={() => setEdited(undefined)}>
              {t("common.cancel")}
            </Button>
            {buttons}
          </div>
        </Modal>
      )}
    </>
  );
}
