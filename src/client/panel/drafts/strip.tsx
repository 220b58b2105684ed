import type { ReactNode } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { Strip } from "../../controls/notice.tsx";
import { showPanel, usePanel } from "../../state/panel.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";
import { useFolderNames } from "../../views/known-folders.ts";
import { DraftOutcome } from "./outcome.tsx";

/** Above the composer: where a draft's work stands. The review says the same while it is open. */
export function DraftStrip({ conversation }: { conversation: Conversation }): ReactNode {
  const nameFolder = useFolderNames();
  const { status, extra, state } = conversation;
  if (usePanel() === "draft" || !extra.draft || extra.parent || status === "running") return null;

  const folder = defuse(nameFolder(extra.draft.folder));
  return (
    <>
      {(!state.draft?.canUndo || state.draft.appliedInTurn === state.turn) && (
        <DraftOutcome conversation={conversation} />
      )}
      {state.draft && state.draft.files > 0 && (
        <Strip text={t("drafts.waiting", { count: state.draft.files, folder })}>
          <span className="max-sm:hidden">
            <LineCounts {...state.draft} />
          </span>
          <Button tone="primary" onClick={() => showPanel("draft")}>
            {t("drafts.review")}
          </Button>
        </Strip>
      )}
    </>
  );
}
