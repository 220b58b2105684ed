import { ChartColumn, Folder, MessagesSquare, Settings, SquarePen } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useLocation } from "wouter";
import type { Conversation } from "../../protocol/conversations.ts";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading, Logo } from "../controls/placeholders.tsx";
import { useHost } from "../state/host.ts";
import { folderName, shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { ConversationLink } from "./conversation-link.tsx";
import { conversationPath, useDrawer } from "./navigation.ts";

const FIRST_SHOWN = 8;
const MORE_SHOWN = 50;
const ENTRY = "flex h-8 items-center gap-2 rounded-lg px-2.5 text-sm hover:bg-hover pointer-coarse:h-11";

export function Sidebar(): ReactNode {
  const closeDrawer = (): void => useDrawer.setState(false);

  return (
    <nav aria-label={t("list.title")} className="flex h-full flex-col bg-sunken">
      <div className="flex h-12 shrink-0 items-center gap-2 px-4 font-semibold tracking-tight">
        <Logo className="size-5.5" />
        {t("common.product")}
      </div>
      <div className="px-2 pt-1">
        <Link href="/" onClick={closeDrawer} className={`${ENTRY} font-medium`}>
          <SquarePen className="text-accent" />
          {t("list.new")}
        </Link>
      </div>

      <div className="min-h-0 flex-1 space-y-4 overflow-y-auto px-2 py-4">
        <Groups />
      </div>

      <div className="p-2">
        <Link href="/usage" onClick={closeDrawer} className={`${ENTRY} text-muted`}>
          <ChartColumn />
          {t("usage.title")}
        </Link>
        <Link href="/settings" onClick={closeDrawer} className={`${ENTRY} text-muted`}>
          <Settings />
          {t("settings.title")}
        </Link>
      </div>
    </nav>
  );
}

function Groups(): ReactNode {
  const conversations = useHost((host) => host.conversations);
  const failure = useHost((host) => host.failure);

  if (!conversations) return failure ? <FailureNotice failure={failure} /> : <Loading />;
  if (conversations.length === 0) return <p className="px-2.5 text-faint text-sm">{t("list.empty")}</p>;

  const groups = Map.groupBy(conversations, ({ extra }) => (extra.ownWorkspace ? "" : extra.workspace));
  return [...groups].map(([folder, members]) => <Group key={folder} folder={folder} conversations={members} />);
}

function Group({ folder, conversations }: { folder: string; conversations: Conversation[] }): ReactNode {
  const [location] = useLocation();
  const [limit, setLimit] = useState(FIRST_SHOWN);

  const isOpen = (conversation: Conversation): boolean => conversationPath(conversation) === location;
  const shown = conversations.filter((each, index) => index < limit || each.status === "running" || isOpen(each));
  const hidden = conversations.length - shown.length;

  return (
    <section>
      <h2 title={shortPath(folder)} className="flex items-center gap-2 px-2.5 pb-1 font-medium text-faint text-xs">
        {folder ? <Folder className="size-3.5" /> : <MessagesSquare className="size-3.5" />}
        <span className="truncate">{folder ? folderName(folder) : t("common.ownFolder")}</span>
      </h2>
      <ul className="space-y-px">
        {shown.map((each) => (
          <ConversationLink key={each.id} conversation={each} current={isOpen(each)} />
        ))}
      </ul>
      {hidden > 0 && (
        <button type="button" className={`${ENTRY} w-full text-faint`} onClick={() => setLimit(limit + MORE_SHOWN)}>
          {t("list.more", { count: Math.min(hidden, MORE_SHOWN) })}
        </button>
      )}
    </section>
  );
}
