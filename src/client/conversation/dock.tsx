import { type ReactNode, useCallback } from "react";
import type { AgentInfo, Status } from "../../protocol/api.ts";
import type { Conversation, ConversationChange } from "../../protocol/conversations.ts";
import { FolderTag } from "../composer/attachments.tsx";
import { Composer } from "../composer/composer.tsx";
import { Button } from "../controls/button.tsx";
import { FailureNotice, Strip } from "../controls/notice.tsx";
import { DraftStrip } from "../panel/drafts/strip.tsx";
import { call, failureOf } from "../state/connection/api.ts";
import { useFollowed } from "../state/followed.ts";
import { useOnline } from "../state/host.ts";
import { keep } from "../state/kept.ts";
import { useFailure } from "../state/requests.ts";
import { useSentCount } from "../state/unsent.ts";
import { t } from "../text/translate.ts";
import { ApprovalCard } from "../views/approvals/approval-card.tsx";
import { DialogCard } from "../views/approvals/dialog-card.tsx";
import { afterPlanKey, PlanStrip } from "../views/approvals/plan-strip.tsx";
import { UnknownEffects } from "../views/effects/unknown-effects.tsx";
import { AgentOffers } from "./acp/offers.tsx";
import { PlanProgress } from "./acp/plan.tsx";
import { Queue } from "./queue.tsx";
import { ResumeStrip } from "./retries/resume-strip.tsx";
import { RewindStrip } from "./rewind/rewind-strip.tsx";

/** Everything under the transcript: what waits on the person, the queue and the composer. */
export function Dock({ conversation, status }: { conversation: Conversation; status: Status }): ReactNode {
  const { id: conversationId, type, extra, state } = conversation;
  const { thinking, sessionMode: mode, network, attachedDirs: folders = [] } = extra;
  const approval = useFollowed(({ snapshot }) => snapshot?.approvals[0]);
  const [failure, setFailure] = useFailure();
  const fault = useFollowed((followed) => followed.fault);
  const online = useOnline();

  const params = { conversationId };
  const running = online && !fault && (conversation.status === "running" || state.waiting > 0);
  const agent: AgentInfo = status.agents.find(({ id }) => id === type) ?? {
    id: type,
    name: type,
    modes: [mode],
    abilities: [],
    ownTools: { neverAsk: [] },
  };
  const asks = state.waiting + state.unresolved > 0;
  const model = extra.tour ? undefined : `${extra.model.id}/${extra.model.useModel}`;
  const canSteer = agent.abilities.includes("steer");
  const followUp = canSteer ? "composer.followUp" : "composer.followUpOnly";

  const findFiles = useCallback(
    (text: string) => call("findFiles", { params: { conversationId }, query: { text } }),
    [conversationId],
  );

  // These may overlap: Stop must not wait for a change of mode.
  function watch(request: Promise<unknown>): void {
    setFailure(undefined);
    request.catch((error) => setFailure(failureOf(error)));
  }

  function change(body: ConversationChange): void {
    if (body.mode === "plan" && mode !== "plan") keep(afterPlanKey(conversationId), mode);
    watch(call("changeConversation", { params, body }));
  }

  return (
    <div
      data-dock
      className={`column flex max-h-[78%] shrink-0 flex-col gap-2 pb-3 sm:pb-5 short:overflow-y-auto short:pb-2 short:*:shrink-0 ${approval ? "max-sm:max-h-[90%]" : ""} ${asks ? "short:max-h-[calc(var(--card-room)+0.75rem)]!" : ""}`}
    >
      <FailureNotice failure={failure} />
      <FailureNotice level="warning" failure={agent.problem} />

      <FailureNotice title={t("conversation.fault")} failure={fault} />
      {state.unresolved > 0 && !approval && <UnknownEffects conversation={conversation} />}
      {!approval && <RewindStrip state={state} />}
      <DraftStrip conversation={conversation} />

      {fault ? (
        <Strip text={t("conversation.continueHint")}>
          <Button disabled={!online} onClick={() => watch(call("continueRun", { params }))}>
            {t("conversation.continue")}
          </Button>
        </Strip>
      ) : (
        <ResumeStrip conversation={conversation} />
      )}
      {!approval && <PlanProgress />}
      <PlanStrip conversation={conversation} agent={agent} defaultMode={status.defaultMode} />
      {state.dialog && <DialogCard key={state.dialog.id} conversationId={conversationId} dialog={state.dialog} />}
      <Queue conversation={conversation} canSteer={canSteer} />

      {folders.length > 0 && !approval && (
        <ul aria-label={t("composer.attach.kept")} className="flex shrink-0 gap-1.5 overflow-x-auto">
          {folders.map((folder) => (
            <FolderTag
              key={folder}
              folder={folder}
              onRemove={() => change({ folders: folders.filter((other) => other !== folder) })}
            />
          ))}
        </ul>
      )}

      {!approval && <AgentOffers agent={agent.name} extra={extra} change={change} />}
      <Composer
        key={conversationId}
        conversation={conversation}
        choices={{
          agent,
          routes: status.routes,
          model,
          thinking,
          mode,
          network,
          inDraft: Boolean(extra.draft),
          change,
        }}
        placeholder={t(running ? followUp : "composer.reply")}
        request={approval && <ApprovalCard key={approval.id} approval={approval} inFolder={!extra.ownWorkspace} />}
        findFiles={findFiles}
        recall={lastMessage}
        onSend={(body) => call("sendMessage", { params, body }).then(countSent)}
        onShell={(body) => call("runShell", { params, body }).then(countSent)}
        onStop={running ? () => watch(call("stopRun", { params })) : undefined}
      />
    </div>
  );
}

function countSent(): void {
  useSentCount.setState((count) => count + 1);
}

function lastMessage(): string | undefined {
  const message = useFollowed.getState().snapshot?.messages.findLast(({ position }) => position === "right");
  return message?.type === "text" ? message.content.content : undefined;
}
