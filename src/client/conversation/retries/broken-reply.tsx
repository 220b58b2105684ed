import { Scissors } from "lucide-react";
import type { ReactNode } from "react";
import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Message } from "../../../protocol/messages.ts";
import { Fold } from "../../controls/fold.tsx";
import { useFollowed } from "../../state/followed.ts";
import { t } from "../../text/translate.ts";

/** Folds away a reply that broke off and was asked for again, so that its content shows once. */
export function FoldIfAskedAgain({ message, children }: { message: Message; children: ReactNode }): ReactNode {
  const folded = useFollowed(
    ({ snapshot }) => message.status === "error" && snapshot && isAskedAgain(message, snapshot),
  );
  if (!folded) return children;

  const summary = (
    <>
      <Scissors className="text-faint" />
      <span className="truncate">{t("retries.interrupted")}</span>
    </>
  );

  return (
    <Fold id={message.id} summary={summary}>
      <div className="border-l-2 pl-3 text-muted">{children}</div>
    </Fold>
  );
}

function isAskedAgain(broken: Message, { messages, runs }: Snapshot): boolean {
  const next = messages.find(({ seq, msgId, type }) => seq > broken.seq && msgId !== broken.msgId && type !== "notice");
  if (next) return next.position === "left";

  const retry = runs.find(({ id }) => id === broken.runId)?.retry;
  return retry?.pending === true && retry.at >= broken.createdAt;
}
