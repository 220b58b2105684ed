import { type ReactNode, useCallback, useLayoutEffect, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import type { Changes, FileChange } from "../../../protocol/changes.ts";
import type { Run } from "../../../protocol/conversations.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import type { TabProps } from "../../state/panel.ts";
import { useLoaded } from "../../state/requests.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { CheckpointFailure } from "./changes-card.tsx";
import { DiffWithNote } from "./file-diff.tsx";
import { FileLabel } from "./file-label.tsx";
import { FileSection, isQuickToShow, useWide } from "./file-section.tsx";
import { PastRewinds } from "./past-rewinds.tsx";
import { PreviewButton } from "./preview-button.tsx";
import { review, useReview } from "./review.ts";
import { RewindButton, TakeBackButton } from "./rewind-button.tsx";
import { UncoveredNotice } from "./uncovered.tsx";

export function ChangesTab({ conversation }: TabProps): ReactNode {
  return (
    <>
      <TurnChanges />
      <PastRewinds conversation={conversation} />
    </>
  );
}

function TurnChanges(): ReactNode {
  const runs = useFollowed(useShallow(({ snapshot }) => snapshot?.runs.filter(hasNews) ?? []));
  const picked = useReview();
  const isCurrent = useFollowed(
    ({ snapshot }) => snapshot?.runs.findLast(({ outcome }) => outcome)?.id === picked.asOf,
  );
  const { runId, path } = isCurrent ? picked : {};
  const run = runs.find(({ id }) => id === runId) ?? runs.at(-1);
  if (!run?.changes) return <Empty text={t("changes.none")} />;

  return (
    <div className="space-y-3 p-3">
      <div className="flex items-center justify-between gap-2">
        <select
          aria-label={t("changes.turn")}
          className="input w-auto"
          value={run.id}
          onChange={(event) => review(runs[event.target.selectedIndex]?.id)}
        >
          {runs.map(({ id, turn, startedAt, changes }) => (
            <option key={id} value={id}>
              {t("changes.option", { turn, time: formatTime(startedAt), count: changes?.total ?? 0 })}
            </option>
          ))}
        </select>
        <div className="flex items-center">
          <TakeBackButton turn={run.turn} />
          <RewindButton turn={run.turn} />
        </div>
      </div>
      <CheckpointFailure changes={run.changes} />
      <UncoveredNotice title={t("rewind.uncovered")} items={run.changes.uncovered} />
      <Files key={`${run.id}/${path}`} run={run} changes={run.changes} picked={path} />
    </div>
  );
}

function hasNews({ changes }: Run): boolean {
  return changes !== undefined && (changes.total > 0 || changes.uncovered.length > 0 || changes.failure !== undefined);
}

function Files({ run, changes, picked }: { run: Run; changes: Changes; picked?: string }): ReactNode {
  const { files, total } = changes;
  const list = useRef<HTMLDivElement>(null);
  const wide = useWide(list);

  useLayoutEffect(() => {
    list.current?.querySelector("[aria-expanded=true]")?.scrollIntoView({ block: "center" });
  }, []);

  return (
    <div ref={list} className="space-y-2">
      {files.map((file, index) => (
        <FileSection
          key={file.path}
          path={file.path}
          label={<FileLabel file={file} isRewound={run.rewound?.includes(file.path)} />}
          startsOpen={picked ? file.path === picked : isQuickToShow(file, index)}
        >
          <FileBody run={run} file={file} wide={wide} />
        </FileSection>
      ))}
      {total > files.length && <Empty text={t("changes.unlisted", { count: total - files.length })} />}
    </div>
  );
}

interface FileProps {
  run: Run;
  file: FileChange;
  wide: boolean;
}

function FileBody({ run: { id: runId, conversationId }, file: { path, kind }, wide }: FileProps): ReactNode {
  const { value: diff, failure } = useLoaded(
    useCallback(
      () => call("getFileDiff", { params: { conversationId, runId }, query: { path } }),
      [conversationId, runId, path],
    ),
  );
  if (!diff) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <>
      <DiffWithNote diff={diff} sideBySide={wide && kind === "modified"} />
      {diff.facts?.binary && kind !== "deleted" && <PreviewButton path={path} />}
    </>
  );
}
