import { Check, GitBranch, MessageSquare, Trash2 } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useCallback, useEffect, useMemo, useRef, useState } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { holdsWork } from "../../../protocol/draft-work.ts";
import type { DraftReview } from "../../../protocol/drafts.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { isDialogOpen } from "../../controls/focus.ts";
import { FailureNotice, Notice, Strip } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useNotes } from "../../state/draft-notes.ts";
import { useFollowed } from "../../state/followed.ts";
import { useOnline } from "../../state/host.ts";
import type { TabProps } from "../../state/panel.ts";
import { type Action, useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";
import { ReceiptView } from "../../views/receipt.tsx";
import { isQuickToShow, useWide } from "../changes/file-section.tsx";
import { UncoveredNotice } from "../changes/uncovered.tsx";
import { Comment, sendComments, writtenIn } from "./comments.tsx";
import { isChosen, restOf, useDraftsIn } from "./comparison.ts";
import { BranchDialog, DiscardDialog } from "./dialogs.tsx";
import { ReviewedFile, setTicks, TickBox } from "./file.tsx";
import { DraftOutcome } from "./outcome.tsx";
import { apply, loadReceipt, revisionOf } from "./state.ts";
import { type Selection, select, type Ticks, tickOf } from "./ticks.ts";
import { TryIt } from "./try-it.tsx";

const PAGE_FILES = 100;
const LIVE_MS = 2000;

/** All of a draft's work as one diff, with what can be done about it. */
export function ReviewTab({ conversation }: TabProps): ReactNode {
  const { id: conversationId, status, extra } = conversation;
  const [looks, lookAgain] = useLooks();
  const { value: review, failure } = useLoaded(
    useCallback(() => call("getDraft", { params: { conversationId } }), [conversationId]),
    `${revisionOf(conversation)} ${looks}`,
  );
  const stored = useNotes(conversationId, (notes) => notes.ticks);
  const ticks: Ticks = useMemo(() => new Map(stored), [stored]);
  const comments = useNotes(conversationId, (notes) => writtenIn(notes).length);
  const foot = useRef<HTMLDivElement>(null);

  const own = useAction();
  const action: Action = {
    ...own,
    busy: !useOnline() || own.busy,
    run(work) {
      // The button is about to be disabled, which would lose the keyboard's place.
      foot.current?.focus({ preventScroll: true });
      return own.run(() => work().finally(lookAgain));
    },
  };

  if (!review)
    return failure ? (
      <div className="p-3">
        <FailureNotice failure={failure} />
      </div>
    ) : (
      <Loading />
    );

  const running = status === "running";
  const selection = select(review, ticks);
  const send = (): Promise<void> =>
    action.run(() =>
      sendComments(
        conversationId,
        review.changes.map(({ path }) => path),
      ),
    );
  function finishOnKeys(event: KeyboardEvent): void {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || isDialogOpen()) return;
    event.preventDefault();
    if (event.target instanceof HTMLTextAreaElement && comments > 0) void send();
    else foot.current?.focus();
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears the keys of the fields inside it
    <div tabIndex={-1} data-review onKeyDown={finishOnKeys} className="flex h-full flex-col outline-none">
      <div className="min-h-0 flex-1 scroll-pt-12 overflow-y-auto">
        <div className="space-y-3 p-3">
          <div className="px-2">
            <h2 className="py-1 font-medium wrap-anywhere">
              {t("drafts.of", { folder: defuse(shortPath(extra.draft?.folder ?? "")) })}
            </h2>
            {running && (
              <p className="flex h-7.5 items-center gap-2 text-muted text-sm">
                <Spinner />
                {t("drafts.running")}
              </p>
            )}
            {review.files > 0 && !running && <LastReceipt conversation={conversation} />}
            {review.files > 0 && <TryIt conversation={conversation} />}
          </div>
          <FailureNotice failure={failure} />
          <Conflicts review={review} action={action} disabled={running} />
          <UncoveredNotice title={t("drafts.uncovered")} items={review.uncovered} />
          <Strays review={review} />
          {review.files > 0 ? (
            <Files review={review} ticks={ticks} selection={selection} looks={looks} />
          ) : (
            <Empty text={t(running ? "drafts.emptySoFar" : "drafts.empty")} />
          )}
        </div>
      </div>

      <div
        ref={foot}
        tabIndex={-1}
        className="-outline-offset-2 @container max-h-1/2 shrink-0 space-y-2 overflow-y-auto border-t p-3 empty:hidden"
      >
        <FailureNotice failure={action.failure} />
        <DraftOutcome conversation={conversation} />
        {isChosen(conversation) && <Rest conversation={conversation} />}
        {(holdsWork(review) || comments > 0) && (
          <div className="flex flex-wrap items-center justify-end gap-x-1 gap-y-2">
            {holdsWork(review) && <OtherEnds conversation={conversation} disabled={action.busy} />}
            {comments > 0 && (
              <Button
                tone="primary"
                className="mr-1"
                title={t("drafts.comment.keys")}
                disabled={action.busy}
                onClick={send}
              >
                <MessageSquare className="@max-md:hidden" />
                {t("drafts.comment.send", { count: comments })}
              </Button>
            )}
            {review.files > 0 && (
              <Button
                tone={comments > 0 ? "plain" : "primary"}
                disabled={action.busy || running || selection.count === 0}
                onClick={() => action.run(() => apply(conversationId, selection.request))}
              >
                <Check className="@max-md:hidden" />
                {describeApply(selection)}
              </Button>
            )}
          </div>
        )}
      </div>
    </div>
  );
}

function describeApply({ isAll, isPartial, count }: Selection): string {
  if (isAll) return t("drafts.apply.all");
  return isPartial || count === 0 ? t("drafts.apply.ticked") : t("drafts.apply.files", { count });
}

/** Rises when the person comes back from their editor, and now and then while the agent's calls change things. */
function useLooks(): [number, () => void] {
  const [looks, setLooks] = useState(0);
  const lookAgain = useCallback(() => setLooks((count) => count + 1), []);

  useEffect(() => {
    let seen = useFollowed.getState().auditRevision;
    const timer = setInterval(() => {
      const { auditRevision } = useFollowed.getState();
      if (auditRevision !== seen) lookAgain();
      seen = auditRevision;
    }, LIVE_MS);
    window.addEventListener("focus", lookAgain);
    return () => {
      clearInterval(timer);
      window.removeEventListener("focus", lookAgain);
    };
  }, [lookAgain]);

  return [looks, lookAgain];
}

function LastReceipt({ conversation: { id, state } }: { conversation: Conversation }): ReactNode {
  const { value: receipt, failure } = useLoaded(useCallback(() => loadReceipt(id, state.turn), [id, state.turn]));
  return receipt ? <ReceiptView id={`draft ${id}`} receipt={receipt} /> : <FailureNotice failure={failure} />;
}

function Conflicts({
  review,
  action,
  disabled,
}: {
  review: DraftReview;
  action: Action;
  disabled: boolean;
}): ReactNode {
  const count = review.changes.filter(({ merge }) => merge === "conflict").length;
  if (count === 0) return null;

  return (
    <Notice level="warning">
      <p className="font-medium">{t("drafts.conflict.title", { count })}</p>
      <p className="pb-1">{t("drafts.conflict.text")}</p>
      <Button
        disabled={disabled || action.busy}
        onClick={() => action.run(() => call("resolveDraft", { params: { conversationId: review.id } }))}
      >
        {t("drafts.conflict.handOver")}
      </Button>
    </Notice>
  );
}

/** Comments on files that the draft no longer changes. */
function Strays({ review: { id, changes } }: { review: DraftReview }): ReactNode {
  const strays = useNotes(id, ({ anchors }) => anchors).filter(
    ({ path }) => !changes.some((file) => file.path === path),
  );
  return strays.map((anchor) => <Comment key={anchor.id} draft={id} anchor={anchor} />);
}

interface FilesProps {
  review: DraftReview;
  ticks: Ticks;
  selection: Selection;
  looks: number;
}

function Files({ review, ticks, selection, looks }: FilesProps): ReactNode {
  const { id, changes, files: total, fingerprint } = review;
  const list = useRef<HTMLDivElement>(null);
  const wide = useWide(list);
  const [limit, setLimit] = useState(PAGE_FILES);
  // What needs a decision comes first.
  const sorted = changes.toSorted((one, other) => rank(one) - rank(other));
  const hidden = changes.length - limit;

  // A protected file is ticked only by its own box.
  const usual = changes.filter((file) => rank(file) === 2);
  const hasAllUsual = usual.every((file) => tickOf(file, ticks, fingerprint) === true);
  const tickAll = (on: boolean): void =>
    setTicks(
      id,
      (on ? usual : changes).map(({ path }) => [path, on]),
    );

  return (
    <div ref={list} className="space-y-2">
      <div className="flex h-7 items-center gap-1 pl-px text-sm">
        <TickBox label={t("drafts.tick.all")} state={selection.count > 0 && (hasAllUsual || [])} onChange={tickAll}>
          <span className="font-medium">{t("changes.total", { count: total })}</span>
        </TickBox>
        <LineCounts {...review} />
        <span className="min-w-0 line-clamp-2 flex-1 pr-1 pl-2 text-right text-faint text-xs">
          {t("drafts.comment.hint")}
        </span>
      </div>
      {sorted.slice(0, limit).map((file, index) => (
        <ReviewedFile
          key={file.path}
          draft={id}
          file={file}
          fingerprint={fingerprint}
          looks={looks}
          tick={tickOf(file, ticks, fingerprint)}
          wide={wide}
          startsOpen={isQuickToShow(file, index)}
        />
      ))}
      {hidden > 0 && (
        <Button tone="quiet" className="w-full" onClick={() => setLimit(limit + PAGE_FILES)}>
          {t("drafts.moreFiles", { count: Math.min(hidden, PAGE_FILES), hidden })}
        </Button>
      )}
      {hidden <= 0 && total > changes.length && (
        <Empty text={t("drafts.unlisted", { number: total - changes.length })} />
      )}
    </div>
  );
}

function rank(file: DraftReview["changes"][number]): number {
  return file.merge === "conflict" ? 0 : file.protected ? 1 : 2;
}

function OtherEnds({ conversation, disabled }: { conversation: Conversation; disabled: boolean }): ReactNode {
  const [dialog, setDialog] = useState<"discard" | "branch">();
  const close = (): void => setDialog(undefined);

  return (
    <div className="mr-auto flex">
      <Button tone="quiet" shape="chip" disabled={disabled} onClick={() => setDialog("discard")}>
        <Trash2 />
        <span className="@max-md:sr-only">{t("drafts.discard.open")}</span>
      </Button>
      <Button
        tone="quiet"
        shape="chip"
        disabled={disabled || conversation.status === "running"}
        onClick={() => setDialog("branch")}
      >
        <GitBranch />
        <span className="@max-md:sr-only">{t("drafts.branch.open")}</span>
      </Button>
      {dialog === "discard" && <DiscardDialog drafts={[conversation]} onClose={close} />}
      {dialog === "branch" && <BranchDialog draft={conversation} onClose={close} />}
    </div>
  );
}

/** The other drafts of the same task stay until the person says so. */
function Rest({ conversation }: { conversation: Conversation }): ReactNode {
  const rest = restOf(useDraftsIn(conversation.extra.comparison?.id));
  const [asking, setAsking] = useState<Conversation[]>();

  return (
    <>
      {rest.length > 0 && (
        <Strip text={t("compare.rest", { count: rest.length })}>
          <Button onClick={() => setAsking(rest)}>{t("compare.discardRest")}</Button>
        </Strip>
      )}
      {asking && <DiscardDialog drafts={asking} onClose={() => setAsking(undefined)} />}
    </>
  );
}
