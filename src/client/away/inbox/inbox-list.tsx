import type { ReactNode } from "react";
import type { InboxItem } from "../../../protocol/inbox.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { ApprovalCard } from "../../views/approvals/approval-card.tsx";
import { DialogCard } from "../../views/approvals/dialog-card.tsx";
import { EffectCard } from "../../views/effects/unknown-effects.tsx";
import { EndedRow, Source, useConversationOf } from "./inbox-row.tsx";
import { needsAnswer } from "./state.ts";

const HEADING = "flex h-8 items-center justify-between pl-1 font-medium text-faint text-xs";

/** What needs an answer can be answered here. A list that `isBrief` is only the start of the inbox. */
export function InboxList({ items, isBrief }: { items: InboxItem[]; isBrief?: boolean }): ReactNode {
  const asking = items.filter(needsAnswer);
  const drafts = items.filter(({ kind }) => kind === "draft");
  const finished = items.filter(({ kind }) => kind === "finished");
  const unfinished = items.filter((item) => !needsAnswer(item) && item.kind !== "draft" && item.kind !== "finished");

  return (
    <div className="space-y-5">
      {asking.length > 0 && (
        <section aria-label={t("inbox.needsYou")}>
          <h2 className={HEADING}>{t("inbox.needsYou")}</h2>
          {/* The oldest first, so that a new card never pushes another under the pointer. */}
          <ul className="space-y-4">
            {asking
              .toSorted((one, other) => one.at - other.at)
              .map((item) => (
                <Question key={item.id} item={item} />
              ))}
          </ul>
        </section>
      )}
      <Ended title={t("inbox.unfinished")} items={unfinished} isBrief={isBrief} />
      <Ended title={t("drafts.toReview")} items={drafts} isBrief={isBrief} />
      <Ended title={t("inbox.finished")} items={finished} isBrief={isBrief} />
    </div>
  );
}

function Question({ item }: { item: InboxItem }): ReactNode {
  const { conversationId, approval, dialog, effect } = item;
  const conversation = useConversationOf(item);

  return (
    <li className="space-y-1.5">
      <div className="px-1">
        <Source item={item} />
      </div>
      {approval && (
        <div className="flex max-h-[80dvh] flex-col overflow-hidden rounded-2xl border border-warning-line bg-surface *:border-b-0">
          <ApprovalCard approval={approval} inFolder={conversation?.extra.ownWorkspace === false} />
        </div>
      )}
      {dialog && conversationId && <DialogCard conversationId={conversationId} dialog={dialog} />}
      {effect && <EffectCard effect={effect} total={1} />}
    </li>
  );
}

function Ended({ title, items, isBrief }: { title: string; items: InboxItem[]; isBrief?: boolean }): ReactNode {
  const action = useAction();
  if (items.length === 0) return null;

  const dismissAll = (): Promise<unknown> => call("dismissInbox", { body: { ids: items.map(({ id }) => id) } });
  return (
    <section aria-label={title}>
      <div className={HEADING}>
        <h2>{title}</h2>
        {items.length > 1 && !isBrief && (
          <Button tone="quiet" shape="chip" disabled={action.busy} onClick={() => action.run(dismissAll)}>
            {t("inbox.dismissAll")}
          </Button>
        )}
      </div>
      <FailureNotice failure={action.failure} />
      <ul className="divide-y rounded-xl border bg-surface">
        {items.map((item) => (
          <EndedRow key={item.id} item={item} />
        ))}
      </ul>
    </section>
  );
}
