import type { ReactNode } from "react";
import type { Status } from "../../protocol/api.ts";
import type { Conversation, ConversationChange, OutgoingMessage } from "../../protocol/conversations.ts";
import { ApprovalCard } from "../approvals/approval-card.tsx";
import { Composer } from "../composer/composer.tsx";
import { ModePicker } from "../composer/mode-picker.tsx";
import { ModelPicker } from "../composer/model-picker.tsx";
import { NetworkSwitch } from "../composer/network-switch.tsx";
import { call, failureOf } from "../connection/api.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice, Strip } from "../controls/notice.tsx";
import { UnknownEffects } from "../effects/unknown-effects.tsx";
import { ResumeStrip } from "../retries/resume-strip.tsx";
import { RewindStrip } from "../rewind/rewind-strip.tsx";
import { useFollowed } from "../state/followed.ts";
import { useOnline } from "../state/host.ts";
import { useFailure } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { useSentCount } from "./following.ts";
import { Queue } from "./queue.tsx";

/** Everything under the transcript: what waits on the person, the queue and the composer. */
export function Dock({ conversation, status }: { conversation: Conversation; status: Status }): ReactNode {
  const { id: conversationId, type: agent, extra, state } = conversation;
  const approval = useFollowed(({ snapshot }) => snapshot?.approvals[0]);
  const [failure, setFailure] = useFailure();
  const fault = useFollowed((followed) => followed.fault);
  const online = useOnline();

  const params = { conversationId };
  const running = online && !fault && conversation.status === "running";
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

      <FailureNotice title={t("conversation.fault")} failure={fault} />
      {state.unresolved > 0 && !approval && <UnknownEffects conversation={conversation} />}
      {state.lastRewind && <RewindStrip rewind={state.lastRewind} />}

      {fault ? (
        <Strip text={t("conversation.continueHint")}>
          <Button disabled={!online} onClick={() => watch(call("continueRun", { params }))}>
            {t("conversation.continue")}
          </Button>
        </Strip>
      ) : (
        <ResumeStrip conversation={conversation} />
      )}
      <Queue conversation={conversation} />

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
