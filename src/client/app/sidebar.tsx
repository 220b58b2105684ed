import { ArrowLeft, CalendarClock, ChartColumn, Inbox, Search, Settings, SquarePen, Stethoscope } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { needsAnswer, useInbox } from "../away/inbox/state.ts";
import { Logo } from "../controls/placeholders.tsx";
import { useDrawer } from "../state/navigation.ts";
import { useArchiveView, useListLook } from "../state/sidebar.ts";
import { t } from "../text/translate.ts";
import { CommandMenu } from "./list/command-menu.tsx";
import { ConversationList, ENTRY } from "./list/conversation-list.tsx";
import { listCommands } from "./palette/commands.ts";
import { Keys } from "./palette/keys.tsx";
import { SHORTCUTS } from "./palette/shortcuts.ts";

export function Sidebar(): ReactNode {
  const archive = useArchiveView();
  const grouping = useListLook((look) => look.grouping);

  return (
    <nav aria-label={t("list.title")} className="flex h-full flex-col bg-sunken">
      <div className="flex h-12 shrink-0 items-center gap-2 pr-2 pl-4 font-semibold tracking-tight">
        <Logo className="size-5.5" />
        <span className="flex-1">{t("common.product")}</span>
        <CommandMenu label={t("list.options")} commands={listCommands(grouping)} />
      </div>
      <div className="px-2 pt-1">
        <Link href="/" onClick={closeDrawer} className={`${ENTRY} font-medium`}>
          <SquarePen className="text-accent" />
          {t("list.new")}
        </Link>
        <button type="button" className={`${ENTRY} text-muted`} onClick={SHORTCUTS.palette.run}>
          <Search />
          {t("list.search")}
          <span aria-hidden className="ml-auto pointer-coarse:hidden">
            <Keys keys={SHORTCUTS.palette.keys} />
          </span>
        </button>
        <InboxLink />
        <PageLink href="/schedules">
          <CalendarClock />
          {t("schedules.title")}
        </PageLink>
      </div>

      {archive && (
        <div className="mt-3 border-t px-2 pt-3">
          <button type="button" className={`${ENTRY} font-medium`} onClick={() => useArchiveView.setState(false)}>
            <ArrowLeft role="img" aria-label={t("list.leaveArchive")} />
            {t("list.archived")}
          </button>
        </div>
      )}
      <div data-conversations className="min-h-0 flex-1 space-y-4 overflow-y-auto px-2 py-4">
        <ConversationList key={`${archive} ${grouping}`} archive={archive} />
      </div>

      <div className="p-2">
        <PageLink href="/usage">
          <ChartColumn />
          {t("usage.title")}
        </PageLink>
        <PageLink href="/diagnostics">
          <Stethoscope />
          {t("diagnostics.title")}
        </PageLink>
        <PageLink href="/settings">
          <Settings />
          {t("settings.title")}
        </PageLink>
      </div>
    </nav>
  );
}

function closeDrawer(): void {
  useDrawer.setState(false);
}

function PageLink({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const isCurrent = useLocation()[0].startsWith(href);

  return (
    <Link
      href={href}
      aria-current={isCurrent ? "page" : undefined}
      onClick={closeDrawer}
      className={`${ENTRY} ${isCurrent ? "bg-hover" : "text-muted"}`}
    >
      {children}
    </Link>
  );
}

function InboxLink(): ReactNode {
  const { value: items = [] } = useInbox();
  const tone = items.some(needsAnswer) ? "bg-warning-soft text-warning" : "bg-hover text-muted";

  return (
    <PageLink href="/inbox">
      <Inbox />
      {t("inbox.title")}
      {items.length > 0 && (
        <span className={`ml-auto rounded-full px-2 font-medium text-xs tabular-nums ${tone}`}>{items.length}</span>
      )}
    </PageLink>
  );
}
