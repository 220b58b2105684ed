import { Inbox } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { needsAnswer, useInbox } from "../away/inbox/state.ts";
import { t } from "../text/translate.ts";
import { ENTRY } from "./list/conversation-list.tsx";

export function InboxLink({ onClick }: { onClick(): void }): ReactNode {
  const { value: items = [] } = useInbox();
  const tone = items.some(needsAnswer) ? "bg-warning-soft text-warning" : "bg-hover text-muted";

  return (
    <Link href="/inbox" onClick={onClick} className={`${ENTRY} text-muted`}>
      <Inbox />
      {t("inbox.title")}
      {items.length > 0 && (
        <span className={`ml-auto rounded-full px-2 font-medium text-xs tabular-nums ${tone}`}>{items.length}</span>
      )}
    </Link>
  );
}
