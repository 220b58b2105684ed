import { Play, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Status } from "../../protocol/api.ts";
import type { Conversation, ConversationChange, OutgoingMessage } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { Composer } from "../composer/composer.tsx";
import { ModePicker } from "../composer/mode-picker.tsx";
import { ModelPicker } from "../composer/model-picker.tsx";
import { NetworkSwitch } from "../composer/network-switch.tsx";
import { call, failureOf } from "../connection/api.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { useFollowed } from "../state/followed.ts";
import { useOnline } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { useSentCount } from "./following.ts";

const STRIP = "flex shrink-0 items-center gap-3 rounded-xl bg-hover pl-4 text-sm";

/** Everything under the transcript: the queue, Continue, a waiting approval and the composer. */
export function Dock({ conversation, status }: { conversation: Conversation; status: Status }): ReactNode {
  const { id: conversationId, type: agent, extra, state } = conversation;
  const approval = useFollowed(({ snapshot }) => snapshot?.approvals[0]);
  const [failure, setFailure] = useState<Failure>();
  const online = useOnline();

  const params = { conversationId };
  const running = online && conversation.status === "running";
  const unfinished = state.lastOutcome !== null && state.lastOutcome !== "finished";
  const modes = status.agents.find(({ id }) => id === agent)?.modes ?? [extra.sessionMode];

  // These may overlap: Stop must not wait for a change of mode.
  function watch(request: Promise<unknown>): void {
    setFailure(undefined);
    request.catch((error) => setFailure(failureOf(error)));
  }

  async function send(body: OutgoingMessage): Promise<void> {
    await call("sendMessage", { params, body });
    useSentCount.setState((count) => count + 1);
  }

  function change(body: ConversationChange): void {
    watch(call("changeConversation", { params, body }));
  }

  return (
    <div className="column flex max-h-[78%] shrink-0 flex-col gap-2 pb-3 sm:pb-5">
      <FailureNotice failure={failure} />

      {unfinished && (
        <div className={`${STRIP} py-1.5 pr-1.5`}>
          <span className="flex-1 text-muted">{t("conversation.continueHint")}</span>
          <Button disabled={!online} onClick={() => watch(call("continueRun", { params }))}>
            <Play className="size-3.5" />
            {t("conversation.continue")}
          </Button>
        </div>
      )}

      {state.queue.length > 0 && (
        <ul aria-label={t("composer.queued")} className="max-h-28 shrink-0 space-y-1 overflow-y-auto">
          {state.queue.map(({ id: queuedId, text }) => (
            <li key={queuedId} className={`${STRIP} pr-1`}>
              <span className="text-faint text-xs">{t("composer.queued")}</span>
              <span className="flex-1 truncate">{text}</span>
              <IconButton
                label={t("composer.unqueue")}
                onClick={() => watch(call("unqueueMessage", { params: { conversationId, queuedId } }))}
              >
                <X />
              </IconButton>
            </li>
          ))}
        </ul>
      )}

      <Composer
        agent={agent}
        place={conversationId}
        placeholder={t(running ? "composer.followUp" : "composer.reply")}
        request={approval && <ApprovalCard key={approval.id} approval={approval} />}
        onSend={send}
        onStop={running ? () => watch(call("stopRun", { params })) : undefined}
      >
        <ModePicker agent={agent} modes={modes} value={extra.sessionMode} onChange={(mode) => change({ mode })} />
        {!extra.tour && (
          <ModelPicker
            routes={status.routes}
            value={`${extra.model.id}/${extra.model.useModel}`}
            fallbackName={extra.model.useModel}
            onChange={(model) => change({ model })}
          />
        )}
        <NetworkSwitch value={extra.network} onChange={(network) => change({ network })} />
      </Composer>
    </div>
  );
}
