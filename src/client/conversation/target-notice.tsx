import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { ConversationId } from "../../protocol/ids.ts";
import { Button, IconButton, Spinner } from "../controls/button.tsx";
import { FailureNotice, Strip } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { switchBranch, useCanBranch } from "./branches/state.ts";
import { forgetTarget, useTarget } from "./target.ts";

/** A link never switches the branch by itself, since that changes what the model sees. */
export function TargetNotice({ conversationId }: { conversationId: ConversationId }): ReactNode {
  const target = useTarget();
  const canBranch = useCanBranch();
  const action = useAction();
  if (!target || target.state === "found") return null;

  const failure = target.failure ?? action.failure;
  const elsewhere = target.state === "elsewhere";

  return (
    <div role="status" className="space-y-1 rounded-xl bg-page shadow-popup">
      <Strip text={t(elsewhere ? "conversation.target.elsewhere" : "conversation.target.seeking")}>
        {elsewhere ? (
          <Button
            disabled={!canBranch || action.busy}
            onClick={() => action.run(() => switchBranch(conversationId, target.messageId))}
          >
            {t("conversation.target.switch")}
          </Button>
        ) : (
          !failure && <Spinner />
        )}
        <IconButton label={t("common.close")} onClick={forgetTarget}>
          <X />
        </IconButton>
      </Strip>
      <FailureNotice failure={failure} />
    </div>
  );
}
