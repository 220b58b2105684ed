import { MessageSquare } from "lucide-react";
import { memo, type ReactNode, useCallback, useMemo } from "react";
import { useShallow } from "zustand/react/shallow";
import type { DraftDiff, DraftFile } from "../../../protocol/drafts.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { changeNotes, readNotes, type Tick, useNotes } from "../../state/draft-notes.ts";
import { useFollowed } from "../../state/followed.ts";
import { useLoaded } from "../../state/requests.ts";
import { joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse, Visible } from "../../text/visible.tsx";
import type { Markup } from "../../views/diff/diff.tsx";
import { readLines } from "../../views/diff/patch.ts";
import { Picture } from "../../views/markdown/picture.tsx";
import { kindOf } from "../../views/previews/kinds.ts";
import { DiffWithNote } from "../changes/file-diff.tsx";
import { FileLabel } from "../changes/file-label.tsx";
import { FileSection } from "../changes/file-section.tsx";
import { PreviewButton } from "../changes/preview-button.tsx";
import { locate } from "./anchors.ts";
import { Comment, pickLine } from "./comments.tsx";

const CAPTION = "border-b bg-sunken px-3 py-1.5 font-medium text-muted text-xs";

interface FileProps {
  draft: ConversationId;
  file: DraftFile;
  fingerprint: string;
  /** Rises when the person's folder may have changed. */
  looks: number;
  tick: boolean | number[];
  wide: boolean;
}

export function setTicks(draft: ConversationId, ticks: [string, Tick][]): void {
  changeNotes(draft, { ticks: [...new Map([...readNotes(draft).ticks, ...ticks])] });
}

export const ReviewedFile = memo(function ReviewedFile({ startsOpen, ...props }: FileProps & { startsOpen: boolean }) {
  const { draft, file, tick } = props;
  const { path, merge } = file;
  const comments = useNotes(draft, ({ anchors }) => anchors.filter((anchor) => anchor.path === path).length);

  const lead = (
    <TickBox
      label={t("drafts.tick.file", { path: defuse(path) })}
      state={tick}
      disabled={merge === "conflict"}
      onChange={(ticked) => setTicks(draft, [[path, ticked]])}
    />
  );
  const label = (
    <FileLabel file={file}>
      {comments > 0 && (
        <span className="flex items-center gap-1 text-accent text-xs">
          <MessageSquare className="size-3.5" />
          {comments}
        </span>
      )}
      {merge === "conflict" && <Flag text={t("drafts.conflict.flag")} />}
      {file.protected && <Flag text={t("drafts.protected.flag")} />}
    </FileLabel>
  );

  return (
    <FileSection path={path} lead={lead} label={label} startsOpen={startsOpen || comments > 0}>
      <Body {...props} />
    </FileSection>
  );
});

/** The draft's version of what no diff can show. */
function Glimpse({ path }: { path: string }): ReactNode {
  // A draft's paths start from its whole folder, which may lie above the workspace.
  const draft = useFollowed(({ snapshot }) => snapshot?.conversation.extra.draft);
  const whole = `${draft?.copy ?? draft?.folder}/${path}`;

  return kindOf(path) === "image" ? (
    <div className="px-3 pb-3">
      <Picture src={whole.split("/").map(encodeURIComponent).join("/")} alt={path} />
    </div>
  ) : (
    <PreviewButton path={whole} />
  );
}

function Flag({ text }: { text: string }): ReactNode {
  return <span className="shrink-0 rounded-full bg-warning-soft px-2 py-0.5 text-warning text-xs">{text}</span>;
}

interface TickBoxProps {
  label: string;
  state: boolean | number[];
  disabled?: boolean;
  onChange(ticked: boolean): void;
  children?: ReactNode;
}

/** A list stands for "in part". */
export function TickBox({ label, state, disabled, onChange, children }: TickBoxProps): ReactNode {
  return (
    <label className="flex shrink-0 cursor-pointer items-center gap-3 pr-2 pl-3 has-disabled:cursor-default">
      <input
        type="checkbox"
        aria-label={label}
        className="size-4 accent-accent"
        checked={state === true}
        disabled={disabled}
        ref={(box) => {
          if (box) box.indeterminate = Array.isArray(state);
        }}
        onChange={({ target }) => onChange(target.checked)}
      />
      {children}
    </label>
  );
}

function Body(props: FileProps): ReactNode {
  const { draft: conversationId, file, fingerprint, looks, wide } = props;
  const { path, kind, merge, renamedFrom } = file;
  // The last diff stays on screen while the next is fetched, so it carries the fingerprint that it belongs to.
  const { value: diff, failure } = useLoaded(
    useCallback(
      async () => ({
        ...(await call("getDraftDiff", { params: { conversationId }, query: { path, fingerprint } })),
        fingerprint,
      }),
      [conversationId, path, fingerprint],
    ),
    merge === "clean" ? undefined : looks,
  );
  if (!diff) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  const sentences = [
    renamedFrom && t("drafts.renamed", { path: renamedFrom }),
    file.protected && t("drafts.protected.text"),
    merge === "merged" && t("drafts.merged"),
  ].filter(Boolean);
  const yours = merge === "conflict" && diff.yours;
  const isMovedOnly = renamedFrom && !diff.patch && !diff.note;
  const own = <Commented {...props} diff={diff} sideBySide={wide && kind === "modified" && !yours} />;

  return (
    <>
      <FailureNotice failure={failure} />
      {sentences.length > 0 && (
        <p className="px-3 py-2 text-muted text-xs wrap-anywhere not-last:border-b">
          <Visible text={joinSentences(sentences)} />
        </p>
      )}
      {yours ? (
        <div className={wide ? "grid grid-cols-2 divide-x" : "divide-y"}>
          <section aria-label={t("drafts.conflict.yours")}>
            <h3 className={CAPTION}>{t("drafts.conflict.yours")}</h3>
            <DiffWithNote diff={yours} />
          </section>
          <section aria-label={t("drafts.conflict.theirs")}>
            <h3 className={CAPTION}>{t("drafts.conflict.theirs")}</h3>
            {own}
          </section>
        </div>
      ) : (
        !isMovedOnly && own
      )}
      {diff.facts?.binary && kind !== "deleted" && <Glimpse key={fingerprint} path={path} />}
    </>
  );
}

interface CommentedProps extends FileProps {
  diff: DraftDiff & { fingerprint: string };
  sideBySide: boolean;
}

function Commented({ draft, file: { path, merge }, tick, diff, sideBySide }: CommentedProps): ReactNode {
  const anchors = useNotes(
    draft,
    useShallow((notes) => notes.anchors.filter((anchor) => anchor.path === path)),
  );
  const lines = useMemo(() => readLines(diff.patch), [diff.patch]);
  const placed = anchors.map((anchor) => ({ anchor, found: locate(anchor.lines, lines) }));
  const comment = ({ anchor, found }: (typeof placed)[number]): ReactNode => (
    <Comment key={anchor.id} draft={draft} anchor={anchor} found={found} />
  );
  const byPlace = Map.groupBy(placed, ({ found }) => found?.at(-1)?.place);
  const marked = new Set(placed.flatMap(({ found = [] }) => found.map(({ place }) => place)));

  const hunks = lines.filter(({ opensHunk }) => opensHunk).map(({ hunk }) => hunk);
  const ticked = new Set(tick === true ? hunks : tick || []);
  function tickHunk(hunk: number, on: boolean): void {
    const now = hunks.filter((other) => (other === hunk ? on : ticked.has(other)));
    const isPartial = now.length > 0 && now.length < hunks.length;
    setTicks(draft, [[path, isPartial ? { hunks: now, fingerprint: diff.fingerprint } : on]]);
  }

  function heading(hunk: number): ReactNode {
    const text = t("drafts.tick.hunk", { number: hunk + 1, total: hunks.length });
    return (
      <div className="flex h-7 text-muted text-xs pointer-coarse:h-10">
        <TickBox label={text} state={ticked.has(hunk)} onChange={(on) => tickHunk(hunk, on)}>
          {text}
        </TickBox>
      </div>
    );
  }

  const markup: Markup = {
    heading: hunks.length > 1 && merge !== "conflict" ? heading : undefined,
    isLeftOut: (hunk) => Array.isArray(tick) && !ticked.has(hunk),
    isMarked: ({ place }) => marked.has(place),
    notes: new Map([...byPlace].flatMap(([place, here]) => (place === undefined ? [] : [[place, here.map(comment)]]))),
    onPick: (line, extend) => pickLine(draft, path, lines, line, extend),
  };

  return (
    <>
      {byPlace.get(undefined)?.map(comment)}
      <DiffWithNote diff={diff} sideBySide={sideBySide} markup={markup} />
    </>
  );
}
