import { Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice, Strip } from "../../controls/notice.tsx";
import { useOnline } from "../../state/host.ts";
import { useAction } from "../../state/requests.ts";
import { joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useFolderNames } from "../../views/known-folders.ts";
import { UncoveredNotice } from "../changes/uncovered.tsx";
import { undoApply, useOutcomes } from "./state.ts";

/** What was last done with a draft, and the Undo of an apply for as long as there is one. */
export function DraftOutcome({
  conversation: { id, status, extra, state },
}: {
  conversation: Conversation;
}): ReactNode {
  const outcome = useOutcomes((all) => all[id]);
  const action = useAction();
  const disabled = !useOnline() || action.busy || status === "running";
  const nameFolder = useFolderNames();
  const folder = defuse(nameFolder(extra.draft?.folder ?? ""));
  const canUndo = state.draft?.canUndo;
  const isCutShort = state.draft?.unfinished && outcome?.kind !== "applying" && outcome?.kind !== "applied";

  const sentences = [
    isCutShort && t("drafts.cutShort", { folder }),
    outcome?.kind === "applied" && t("drafts.applied", { count: outcome.applied.length, folder }),
    outcome?.kind === "applied" &&
      outcome.conflicts.length > 0 &&
      t("drafts.conflict.left", { count: outcome.conflicts.length }),
    outcome?.kind === "undone" && t("drafts.undone", { count: outcome.restored.length }),
    outcome?.kind === "branched" && t("drafts.branch.done", { branch: defuse(outcome.branch) }),
    canUndo &&
      !isCutShort &&
      outcome?.kind !== "applied" &&
      t(state.draft?.files ? "drafts.partlyApplied" : "drafts.wasApplied", { folder }),
  ].filter(Boolean);
  if (sentences.length === 0) return null;

  return (
    <div role="status" className="shrink-0 space-y-2">
      <Strip text={joinSentences(sentences)}>
        {canUndo ? (
          <Button disabled={disabled} onClick={() => action.run(() => undoApply(id))}>
            <Undo2 className="size-3.5" />
            {t("drafts.undo")}
          </Button>
        ) : (
          <span className="h-9" />
        )}
      </Strip>
      {outcome && "left" in outcome && <UncoveredNotice title={t("rewind.left")} items={outcome.left} />}
      <FailureNotice failure={action.failure} />
    </div>
  );
}
