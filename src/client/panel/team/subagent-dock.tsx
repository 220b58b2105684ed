import { CornerLeftUp } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button, buttonClass } from "../../controls/button.tsx";
import { FailureNotice, Strip } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useOnline } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { ApprovalCard } from "../../views/approvals/approval-card.tsx";
import { UnknownEffects } from "../../views/effects/unknown-effects.tsx";
import { useLead } from "./team-tab.tsx";

/** In place of the composer: the person can answer a subagent and stop it, and speaks only to its parent. */
export function SubagentDock({ conversation }: { conversation: Conversation }): ReactNode {
  const { id: conversationId, status, state } = conversation;
  const approval = useFollowed(({ snapshot }) => snapshot?.approvals[0]);
  const lead = useLead(conversation);
  const stopping = useAction();
  const canStop = useOnline() && status === "running";

  return (
    <div className="column flex max-h-[78%] shrink-0 flex-col gap-2 pb-3 sm:pb-5">
      <FailureNotice failure={stopping.failure} />
      {state.unresolved > 0 && !approval && <UnknownEffects conversation={conversation} />}
      {approval && (
        <div className="flex min-h-0 flex-col overflow-hidden rounded-2xl border border-b-0 bg-surface">
          <ApprovalCard key={approval.id} approval={approval} inFolder={lead?.extra.ownWorkspace === false} />
        </div>
      )}
      <Strip text={t("team.directed", { name: defuse(lead?.name ?? "") })}>
        {canStop && (
          <Button
            disabled={stopping.busy}
            onClick={() => stopping.run(() => call("stopRun", { params: { conversationId } }))}
          >
            {t("team.stopThis")}
          </Button>
        )}
        {lead && (
          <Link href={conversationPath(lead)} className={buttonClass()}>
            <CornerLeftUp />
            {t("team.back")}
          </Link>
        )}
      </Strip>
    </div>
  );
}
