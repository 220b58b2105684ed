import { type ReactNode, useCallback, useState } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { DraftDiff, DraftFile, DraftReview } from "../../../protocol/drafts.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";
import { DiffWithNote } from "../changes/file-diff.tsx";
import { FileLabel } from "../changes/file-label.tsx";
import { FileSection, isQuickToShow } from "../changes/file-section.tsx";

const PAGE_FILES = 50;
const QUIET = "px-3 py-2 text-faint text-xs wrap-anywhere";

/** By the number of drafts. Where there is no room for them all, they wrap. */
const COLUMNS = ["", "", "@xl:grid-cols-2", "@3xl:grid-cols-3", "@xl:grid-cols-2 @4xl:grid-cols-4"];

export interface Column {
  draft: Conversation;
  place: number;
  /** Its agent and model. */
  name: string;
  /** Absent while it runs. */
  review?: DraftReview;
}

export function columnsClass(count: number): string {
  return COLUMNS[count] ?? "";
}

/** Each file that any draft changes, with what each of them does to it. */
export function ComparedFiles({ columns }: { columns: Column[] }): ReactNode {
  const [limit, setLimit] = useState(PAGE_FILES);
  const byPath = Map.groupBy(
    columns.flatMap(({ review }) => review?.changes ?? []),
    ({ path }) => path,
  );
  // What most of them touch is the heart of the task.
  const sorted = [...byPath].sort(([, one], [, other]) => other.length - one.length);
  const hidden = sorted.length - limit;

  return (
    <div className="space-y-2">
      {sorted.slice(0, limit).map(([path, files], index) => (
        <FileSection
          key={path}
          path={path}
          startsOpen={files.every((file) => isQuickToShow(file, index))}
          label={
            <FileLabel file={{ path, kind: sharedKind(files) }}>
              <span className="shrink-0 text-faint text-xs">
                {t("compare.touched", { number: files.length, total: columns.length })}
              </span>
            </FileLabel>
          }
        >
          <Diffs path={path} columns={columns} />
        </FileSection>
      ))}
      {hidden > 0 && (
        <Button tone="quiet" className="w-full" onClick={() => setLimit(limit + PAGE_FILES)}>
          {t("drafts.moreFiles", { count: Math.min(hidden, PAGE_FILES), hidden })}
        </Button>
      )}
    </div>
  );
}

function sharedKind([first, ...others]: DraftFile[]): DraftFile["kind"] {
  return first && others.every(({ kind }) => kind === first.kind) ? first.kind : "modified";
}

function Diffs({ path, columns }: { path: string; columns: Column[] }): ReactNode {
  const files = columns.map(({ review }) => review?.changes.find((file) => file.path === path));
  // As text, so that the diffs are fetched again only when a draft has changed.
  const wanted = JSON.stringify(
    columns.flatMap(({ draft, review }, index) => (files[index] ? [[draft.id, review?.fingerprint]] : [])),
  );
  const { value: diffs, failure } = useLoaded(
    useCallback(async () => {
      const load = async ([conversationId, fingerprint]: [ConversationId, string]): Promise<
        [ConversationId, DraftDiff]
      > => [conversationId, await call("getDraftDiff", { params: { conversationId }, query: { path, fingerprint } })];
      return new Map<ConversationId, DraftDiff>(await Promise.all(JSON.parse(wanted).map(load)));
    }, [wanted, path]),
  );
  if (!diffs) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <div className={`grid gap-px bg-line ${columnsClass(columns.length)}`}>
      {columns.map(({ draft, place, name, review }, index) => {
        const file = files[index];
        const diff = file && diffs.get(draft.id);
        const twin = columns.slice(0, index).find((other) => {
          const theirs = diffs.get(other.draft.id);
          return diff?.patch && theirs?.patch === diff.patch && theirs.note === diff.note;
        });
        const title = t("drafts.numbered", { place });

        return (
          <div key={draft.id} className="min-w-0 bg-surface">
            <h4 className="flex h-7 items-center gap-2 border-b bg-sunken px-3 text-xs">
              <span className="shrink-0 font-medium">{title}</span>
              <span className="flex-1 truncate text-faint">{name}</span>
              <LineCounts {...file} />
            </h4>
            {!file && (
              <p className={QUIET}>
                {t(
                  !review ? "compare.notYet" : draft.state.draft?.canUndo ? "compare.nothingLeft" : "compare.untouched",
                )}
              </p>
            )}
            {file?.renamedFrom && (
              <p className={QUIET}>
                <Visible text={t("drafts.renamed", { path: file.renamedFrom })} />
              </p>
            )}
            {twin && <p className={QUIET}>{t("compare.same", { place: twin.place })}</p>}
            {diff && !twin && <DiffWithNote diff={diff} />}
          </div>
        );
      })}
    </div>
  );
}
