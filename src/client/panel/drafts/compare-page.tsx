import { CircleAlert, Hand, Square, Trash2 } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import { Link } from "wouter";
import type { Status } from "../../../protocol/api.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { DraftReview } from "../../../protocol/drafts.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { Receipt } from "../../../protocol/receipt.ts";
import { totalTokens } from "../../../protocol/reducer/usage.ts";
import { Button, buttonClass, IconButton, Spinner } from "../../controls/button.tsx";
import { Facts } from "../../controls/facts.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading, Placeholder } from "../../controls/placeholders.tsx";
import { call, failureOf } from "../../state/connection/api.ts";
import { useHost, useOnline } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { formatDuration } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";
import { hasWork, reviewPath } from "../../views/draft-marks.tsx";
import { pickedFolder } from "../../views/folder.ts";
import { Page } from "../../views/page.tsx";
import { CheckLine } from "../../views/receipt.tsx";
import { formatCost, formatTokens } from "../../views/usage-figures.ts";
import { type Column, ComparedFiles, columnsClass } from "./compared-files.tsx";
import { draftsIn, isChosen, placeOf, restOf, useDraftsIn } from "./comparison.ts";
import { DiscardDialog } from "./dialogs.tsx";
import { DraftOutcome } from "./outcome.tsx";
import { apply, loadReceipt, revisionOf } from "./state.ts";

const LAST_MESSAGES = 5;
const REPLY_CHARS = 600;

interface Result {
  review?: DraftReview;
  receipt?: Receipt;
  reply?: string;
  durationMs?: number;
  failure?: Failure;
}

/** One task as several drafts. All that it shows is the host's, so a reload loses nothing. */
export function ComparePage({ id, status }: { id: string; status: Status }): ReactNode {
  const isListed = useHost(({ conversations }) => conversations !== undefined);
  const drafts = useDraftsIn(id);
  const [discarding, setDiscarding] = useState<Conversation[]>();
  const [looks, setLooks] = useState(0);
  const { value: results } = useLoaded(
    useCallback(() => loadResults(id), [id]),
    `${drafts.map(revisionOf)} ${looks}`,
  );

  const [first] = drafts;
  if (!first) {
    return (
      <Page>
        {isListed ? (
          <Placeholder title={t("compare.gone")}>
            <Link href="/" className={buttonClass()}>
              {t("common.goHome")}
            </Link>
          </Placeholder>
        ) : (
          <Loading />
        )}
      </Page>
    );
  }

  const columns = drafts.map((draft): Column => {
    const agent = status.agents.find((known) => known.id === draft.type);
    const name = [draft.type !== "builtin" && (agent?.name ?? draft.type), !agent?.ownModels && draft.model];
    return {
      draft,
      place: placeOf(draft),
      name: defuse(name.filter(Boolean).join(" · ")),
      review: results?.get(draft.id)?.review,
    };
  });
  const rest = restOf(drafts);
  const isDecided = drafts.some(isChosen);

  return (
    <Page title={t("compare.title")}>
      <div className="@container min-h-0 flex-1 overflow-y-auto">
        <div className="space-y-4 p-3 sm:p-5">
          <div className="flex flex-wrap items-center gap-x-4 gap-y-2">
            <div className="min-w-0 flex-1 basis-64">
              <h2 className="font-medium wrap-anywhere">{defuse(first.extra.comparison?.task ?? "")}</h2>
              <p className="truncate text-faint text-xs">{defuse(shortPath(pickedFolder(first.extra) ?? ""))}</p>
            </div>
            {rest.length > 0 && (
              <Button tone={isDecided ? "plain" : "quiet"} onClick={() => setDiscarding(rest)}>
                <Trash2 />
                {t(isDecided ? "compare.discardRest" : "compare.discardAll")}
              </Button>
            )}
          </div>
          <div className={`grid gap-3 ${columnsClass(columns.length)}`}>
            {columns.map((column) => (
              <Card
                key={column.draft.id}
                column={column}
                result={results?.get(column.draft.id) ?? {}}
                isDecided={isDecided}
                onTried={() => setLooks(looks + 1)}
                onDiscard={() => setDiscarding([column.draft])}
              />
            ))}
          </div>
          <ComparedFiles columns={columns} />
        </div>
      </div>
      {discarding && <DiscardDialog drafts={discarding} onClose={() => setDiscarding(undefined)} />}
    </Page>
  );
}

/** One that cannot be read does not hide the others. */
async function loadResults(id: string): Promise<Map<string, Result>> {
  const drafts = draftsIn(id, useHost.getState().conversations);
  const load = async (draft: Conversation): Promise<[string, Result]> => [
    draft.id,
    await loadResult(draft).catch((error) => ({ failure: failureOf(error) })),
  ];
  return new Map(await Promise.all(drafts.map(load)));
}

async function loadResult({ id: conversationId, status, state }: Conversation): Promise<Result> {
  if (status === "running") return {};

  const params = { conversationId };
  const [review, receipt, { messages, runs }] = await Promise.all([
    call("getDraft", { params }),
    loadReceipt(conversationId, state.turn),
    call("getConversation", { params, query: { limit: LAST_MESSAGES } }),
  ]);
  const last = messages.findLast(({ type }) => type === "text");
  const reply = last?.type === "text" && last.position === "left" ? last.content.content : undefined;
  const run = runs.at(-1);
  return { review, receipt, reply, durationMs: (receipt ?? run?.receipt)?.durationMs, failure: run?.failure };
}

interface CardProps {
  column: Column;
  result: Result;
  /** Whether any of them has been applied. */
  isDecided: boolean;
  onTried(): void;
  onDiscard(): void;
}

function Card({ column: { draft, place, name }, result, isDecided, onTried, onDiscard }: CardProps): ReactNode {
  const { id, state } = draft;
  const { review, receipt, reply, durationMs, failure } = result;
  const action = useAction();
  const disabled = !useOnline() || action.busy;
  const running = draft.status === "running";
  const isReady = hasWork(draft) && !running;
  const emptied = state.draft?.discarded ? "discarded" : isChosen(draft) ? "applied" : "unchanged";
  const title = t("drafts.numbered", { place });
  const conflicts = review?.changes.filter(({ merge }) => merge === "conflict").length ?? 0;
  const tokens = t("usage.tokenCount", { tokens: formatTokens(totalTokens(state.usage), state.usage.estimated) });

  return (
    <section
      aria-label={title}
      className={`flex min-w-0 flex-col gap-3 rounded-xl border bg-surface p-3 ${isChosen(draft) ? "border-accent" : ""}`}
    >
      <div>
        <p className="text-faint text-xs">{title}</p>
        <h3 className="truncate font-medium">
          <Link href={conversationPath(draft)} title={name} className="hover:underline">
            {name}
          </Link>
        </h3>
      </div>
      <Progress draft={draft} />
      <Facts>
        {!running && (
          <>
            <dt>{t("compare.changes")}</dt>
            <dd className="flex flex-wrap gap-x-2">
              {hasWork(draft)
                ? t("receipt.files", { count: state.draft?.files ?? 0 })
                : t(`compare.nothing.${emptied}`)}
              <LineCounts {...state.draft} />
              {conflicts > 0 && <span className="text-warning">{t("compare.conflicts", { count: conflicts })}</span>}
            </dd>
            <dt>{t("compare.checks")}</dt>
            <dd>
              {receipt?.checks.map((check) => (
                <CheckLine key={check.command} check={check} />
              ))}
              {review && !receipt?.checks.length && <span className="text-muted">{t("receipt.unchecked")}</span>}
            </dd>
          </>
        )}
        <dt>{t("compare.cost")}</dt>
        <dd className="tabular-nums">
          {formatCost(state.usage)} <span className="inline-block text-faint">· {tokens}</span>
        </dd>
        {!running && durationMs !== undefined && (
          <>
            <dt>{t("compare.time")}</dt>
            <dd className="tabular-nums">{formatDuration(durationMs)}</dd>
          </>
        )}
      </Facts>
      {reply && !running && (
        <blockquote className="line-clamp-3 border-l-2 pl-3 text-muted text-sm wrap-anywhere">
          {defuse(reply.slice(0, REPLY_CHARS))}
        </blockquote>
      )}
      <FailureNotice failure={action.failure ?? (running ? undefined : failure)} />
      <div className="mt-auto space-y-2">
        <DraftOutcome conversation={draft} />
        <div className="flex flex-wrap items-center justify-end gap-2">
          {isReady && (
            <IconButton label={t("drafts.discard.open")} className="mr-auto" disabled={disabled} onClick={onDiscard}>
              <Trash2 />
            </IconButton>
          )}
          {running && (
            <Button
              disabled={disabled}
              onClick={() => action.run(() => call("stopRun", { params: { conversationId: id } }))}
            >
              <Square className="size-3 fill-current" />
              {t("composer.stop")}
            </Button>
          )}
          <Link href={isReady ? reviewPath(draft) : conversationPath(draft)} className={buttonClass()}>
            {t(isReady ? "compare.review" : "compare.open")}
          </Link>
          {isReady && (
            <Button
              tone={isDecided ? "plain" : "primary"}
              disabled={disabled || !review || conflicts > 0}
              onClick={() => action.run(() => apply(id, { fingerprint: review?.fingerprint }).finally(onTried))}
            >
              {t("compare.apply")}
            </Button>
          )}
        </div>
      </div>
    </section>
  );
}

function Progress({ draft }: { draft: Conversation }): ReactNode {
  const { status, state } = draft;
  const online = useOnline();
  const line = "flex items-center gap-2 text-sm";

  if (status === "running" && state.waiting > 0) {
    return (
      <Link href={conversationPath(draft)} className={`${line} text-warning hover:underline`}>
        <Hand className="size-3.5" />
        {t("list.mark.waiting")}
      </Link>
    );
  }
  if (status === "running") {
    return (
      <p role="status" className={`${line} text-muted`}>
        {online && <Spinner />}
        {t(online ? "conversation.working.reply" : "conversation.unknown")}
      </p>
    );
  }
  if (state.lastOutcome === "finished") return null;

  return (
    <p className={`${line} text-warning`}>
      <CircleAlert className="size-3.5" />
      {t("compare.unfinished")}
    </p>
  );
}
