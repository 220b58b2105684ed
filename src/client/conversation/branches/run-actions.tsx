import { GitFork, RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import type { Run } from "../../../protocol/conversations.ts";
import type { Message } from "../../../protocol/messages.ts";
import { IconButton } from "../../controls/button.tsx";
import { loadBackTo } from "../../state/followed.ts";
import type { Action } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { fork } from "./fork.tsx";
import { resend } from "./resend.ts";
import { useCanBranch, useHasBranches } from "./state.ts";

/** For the line that closes a run. `last` is the run's last message. */
export function RunActions({ run, last, action }: { run: Run; last?: Message; action: Action }): ReactNode {
  const canBranch = useCanBranch();
  if (!useHasBranches()) return null;

  async function regenerate(): Promise<void> {
    const asked = await loadBackTo(run.askedIn);
    if (asked?.type === "text") await resend(asked, asked.content.content);
  }

  return (
    <>
      {run.kind === "reply" && (
        <IconButton
          label={t("conversation.regenerate")}
          disabled={!canBranch || action.busy}
          onClick={() => action.run(regenerate)}
        >
          <RefreshCw className="size-3.5" />
        </IconButton>
      )}
      {last && (
        <IconButton
          label={t("conversation.fork.here")}
          disabled={action.busy}
          onClick={() => action.run(() => fork(last, "at"))}
        >
          <GitFork className="size-3.5" />
        </IconButton>
      )}
    </>
  );
}
