import type { ReactNode } from "react";
import type { Changes } from "../../../protocol/changes.ts";
import type { Run } from "../../../protocol/conversations.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { useFollowed } from "../../state/followed.ts";
import { showPanel } from "../../state/panel.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { hasWork, isOwnDraft } from "../../views/draft-marks.tsx";
import { FileLabel } from "./file-label.tsx";
import { review } from "./review.ts";
import { RewindButton, TakeBackButton } from "./rewind-button.tsx";

const FILES_SHOWN = 5;
const ROW = "flex h-7.5 w-full items-center gap-2 rounded-lg px-2 text-left hover:bg-hover pointer-coarse:h-10";

/** What a run changed, under its last message. */
export function ChangesCard({ run, changes }: { run: Run; changes: Changes }): ReactNode {
  const { files, total, uncovered } = changes;
  const inDraft = useFollowed(
    ({ snapshot }) => snapshot && isOwnDraft(snapshot.conversation) && hasWork(snapshot.conversation),
  );
  const subjects = uncovered.map(({ subject }) => shortPath(subject)).join(", ");
  const withoutCopy = subjects && (
    <button type="button" className={`${ROW} text-muted text-xs`} onClick={() => review(run.id)}>
      <span className="truncate">
        <Visible text={t("changes.withoutCopy", { subjects })} />
      </span>
    </button>
  );

  return (
    <>
      <CheckpointFailure changes={changes} />
      {total === 0 && withoutCopy}
      {total > 0 && (
        <section aria-label={t("changes.label")} className="mt-2 mb-1 rounded-xl border bg-surface">
          <div className="flex items-center gap-0.5 border-b py-1 pr-1 pl-3">
            <h2 className="flex-1 font-medium text-sm">
              {t(run.rewound?.length === files.length ? "changes.totalRewound" : "changes.total", { count: total })}
            </h2>
            <TakeBackButton turn={run.turn} />
            <RewindButton turn={run.turn} />
            <Button tone="quiet" shape="chip" onClick={() => (inDraft ? showPanel("draft") : review(run.id))}>
              {t("changes.review")}
            </Button>
          </div>
          <div className="p-1">
            {files.slice(0, FILES_SHOWN).map((file) => (
              <button key={file.path} type="button" className={ROW} onClick={() => review(run.id, file.path)}>
                <FileLabel file={file} isRewound={run.rewound?.includes(file.path)} />
              </button>
            ))}
            {total > FILES_SHOWN && (
              <button type="button" className={`${ROW} text-faint text-xs`} onClick={() => review(run.id)}>
                {t("changes.more", { count: total - FILES_SHOWN })}
              </button>
            )}
            {withoutCopy}
          </div>
        </section>
      )}
    </>
  );
}

export function CheckpointFailure({ changes: { failure } }: { changes: Changes }): ReactNode {
  if (!failure) return null;

  return (
    <div className="py-2">
      <FailureNotice title={t("changes.failed")} failure={failure} />
    </div>
  );
}
