import { Play, RefreshCw, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { InboxItem } from "../../../protocol/inbox.ts";
import { BUDGET_CODES } from "../../../protocol/usage-sums.ts";
import { Button, buttonClass, IconButton } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost, useOnline } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useAction } from "../../state/requests.ts";
import { formatMoment } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { comparisonPath, DraftTag, reviewPath } from "../../views/draft-marks.tsx";
import { pickedFolder } from "../../views/folder.ts";
import { useFolderNames } from "../../views/known-folders.ts";
import { CheckLine, describeTally } from "../../views/receipt.tsx";

const PAGES = { schedules: "/schedules", channels: "/settings/channels" };

export function useConversationOf({ conversationId }: InboxItem): Conversation | undefined {
  return useHost(({ conversations }) => conversations?.find(({ id }) => id === conversationId));
}

/** Whose item it is, and since when. */
export function Source({ item }: { item: InboxItem }): ReactNode {
  const word = useWords();
  const conversation = useConversationOf(item);
  const nameFolder = useFolderNames();
  const folder = conversation && pickedFolder(conversation.extra);
  const name = defuse(word(item, "name"));
  const href = conversation ? conversationPath(conversation) : item.concerns && PAGES[item.concerns];

  return (
    <div className="flex items-baseline gap-2 text-sm">
      {href ? (
        <Link href={href} className="finger-room relative truncate font-medium hover:underline">
          {name}
        </Link>
      ) : (
        <span className="truncate font-medium">{name}</span>
      )}
      {conversation && <DraftTag conversation={conversation} />}
      <span className="max-w-1/2 shrink-0 truncate text-faint text-xs">
        {[formatMoment(item.at), folder && defuse(nameFolder(folder))].filter(Boolean).join(" · ")}
      </span>
    </div>
  );
}

export function EndedRow({ item }: { item: InboxItem }): ReactNode {
  const word = useWords();
  const { id, kind, conversationId, receipt, failure, resumesAt } = item;
  const conversation = useConversationOf(item);
  const comparison = conversation?.extra.comparison;
  const action = useAction();
  const disabled = !useOnline() || action.busy;
  const isSpent = BUDGET_CODES.includes(failure?.code ?? "");
  const goesOn = conversationId && kind !== "finished" && kind !== "draft";
  // A summary that had to be cut may have lost its phrase.
  const said = defuse(item.failure && !item.phrases ? word(item.failure, "message") : word(item, "summary"));
  const facts = [
    kind === "sleeping" && t("inbox.sleeps", { time: formatMoment(resumesAt ?? 0) }),
    (kind === "paused" || kind === "interrupted" || kind === "failed") && t(`inbox.kind.${kind}`),
    receipt && describeTally(receipt),
  ];

  async function resume(): Promise<void> {
    if (!conversationId) return;
    if (isSpent) await call("renewBudget", { params: { conversationId } });
    await call("continueRun", { params: { conversationId } });
  }

  const Icon = kind === "failed" && !isSpent ? RefreshCw : Play;
  const renewal = failure?.code === "BUDGET_SPENT" ? "retries.renew" : "retries.uncounted";
  return (
    <li className="space-y-2 py-2.5 pr-2 pl-4">
      <div className="grid grid-cols-[minmax(0,1fr)_auto_auto] items-start gap-y-2">
        <div className="space-y-0.5 pr-2">
          <Source item={item} />
          {said && <p className={`text-muted text-sm wrap-anywhere ${conversationId ? "line-clamp-2" : ""}`}>{said}</p>}
          {receipt?.checks.map((check) => (
            <CheckLine key={check.command} check={check} />
          ))}
          <p className="text-faint text-xs empty:hidden">{facts.filter(Boolean).join(" · ")}</p>
        </div>
        {kind === "draft" && conversation && (
          <Link
            href={comparison ? comparisonPath(comparison.id) : reviewPath(conversation)}
            className={`${buttonClass()} mr-1 justify-self-start max-sm:row-start-2`}
          >
            {t(comparison ? "compare.title" : "drafts.review")}
          </Link>
        )}
        {goesOn && (
          <Button
            className="mr-1 justify-self-start max-sm:row-start-2"
            disabled={disabled}
            onClick={() => action.run(resume)}
          >
            <Icon className="size-3.5" />
            {t(
              isSpent
                ? renewal
                : kind === "sleeping"
                  ? "retries.now"
                  : kind === "failed"
                    ? "retries.retry"
                    : "conversation.continue",
            )}
          </Button>
        )}
        <IconButton
          className="col-start-3 row-start-1"
          label={t("inbox.dismiss", { name: defuse(word(item, "name")) })}
          disabled={disabled}
          onClick={() => action.run(() => call("dismissInbox", { body: { ids: [id] } }))}
        >
          <X />
        </IconButton>
      </div>
      <FailureNotice failure={action.failure} />
    </li>
  );
}
