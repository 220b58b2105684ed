import { Tabs } from "@base-ui/react/tabs";
import {
  ChartColumn,
  ChartNoAxesGantt,
  FileDiff,
  FolderTree,
  Hand,
  type LucideIcon,
  ScrollText,
  SquareTerminal,
  Users,
  X,
} from "lucide-react";
import { type KeyboardEvent, lazy, type ReactNode, Suspense, useEffect, useRef } from "react";
import { buttonClass, IconButton } from "../controls/button.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { UsageTab } from "../observe/usage/usage-tab.tsx";
import { leavePanel, showPanel, type TabId, type TabProps, usePanel } from "../state/panel.ts";
import { hasTeam } from "../state/team.ts";
import { t } from "../text/translate.ts";
import { DraftIcon, isOwnDraft } from "../views/draft-marks.tsx";
import { usePanelAddress } from "./address.ts";
import { AuditTab } from "./audit/audit-tab.tsx";
import { ChangesTab } from "./changes/changes-tab.tsx";
import { FilesTab } from "./files/files-tab.tsx";
import { JobsTab } from "./jobs/jobs-tab.tsx";
import { TeamTab } from "./team/lazy.tsx";

const ReviewTab = lazy(async () => ({ default: (await import("./drafts/review-tab.tsx")).ReviewTab }));
const TraceTab = lazy(async () => ({ default: (await import("../observe/traces/trace-tab.tsx")).TraceTab }));

/** A tab's id is also its key under `panel.tab` in the catalogue. */
const TABS: { id: TabId; Icon: LucideIcon; Content(props: TabProps): ReactNode }[] = [
  { id: "draft", Icon: DraftIcon, Content: ReviewTab },
  { id: "changes", Icon: FileDiff, Content: ChangesTab },
  { id: "files", Icon: FolderTree, Content: FilesTab },
  { id: "team", Icon: Users, Content: TeamTab },
  { id: "audit", Icon: ScrollText, Content: AuditTab },
  { id: "jobs", Icon: SquareTerminal, Content: JobsTab },
  {
    id: "usage",
    Icon: ChartColumn,
    Content: (props) => (
      <div className="p-4">
        <UsageTab {...props} />
      </div>
    ),
  },
  { id: "trace", Icon: ChartNoAxesGantt, Content: TraceTab },
];

/** Puts the panel beside its children, or over them on a narrow screen. */
export function WithSidePanel({ conversation, children }: TabProps & { children: ReactNode }): ReactNode {
  const tab = usePanel();
  useEffect(() => leavePanel, []);
  usePanelAddress();

  return (
    <div className="relative flex min-h-0 flex-1">
      <div className={`flex min-w-0 flex-1 flex-col ${tab ? "max-lg:invisible" : ""}`}>{children}</div>
      {tab && <SidePanel tab={tab} conversation={conversation} />}
    </div>
  );
}

function SidePanel({ tab, conversation }: TabProps & { tab: TabId }): ReactNode {
  const panel = useRef<HTMLElement>(null);
  const isOffered: Partial<Record<TabId, boolean>> = { draft: isOwnDraft(conversation), team: hasTeam(conversation) };
  const tabs = TABS.filter(({ id }) => isOffered[id] ?? true);

  useEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus();
    return () => {
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);

  function closeOnEscape({ key, shiftKey }: KeyboardEvent): void {
    if (key === "Escape" && !shiftKey) showPanel(null);
  }

  return (
    <aside
      ref={panel}
      tabIndex={-1}
      data-panel
      aria-label={t("panel.label")}
      onKeyDown={closeOnEscape}
      className="shrink-0 bg-page outline-none max-lg:absolute max-lg:inset-0 lg:w-[56%] lg:border-l"
    >
      <Tabs.Root
        value={tab === "draft" && !isOffered.draft ? "changes" : tab}
        onValueChange={showPanel}
        className="flex h-full flex-col"
      >
        <div className="flex h-12 shrink-0 items-center border-b px-2">
          <Tabs.List className="flex min-w-0 flex-1 overflow-x-auto p-1 sm:gap-1">
            {tabs.map(({ id, Icon }) => (
              <Tabs.Tab
                key={id}
                value={id}
                className={`${buttonClass({ tone: "quiet", shape: "chip" })} shrink-0 aria-selected:bg-hover aria-selected:text-ink`}
              >
                <Icon className="max-sm:hidden" />
                {t(`panel.tab.${id}`)}
              </Tabs.Tab>
            ))}
          </Tabs.List>
          <IconButton label={t("panel.close")} onClick={() => showPanel(null)}>
            <X />
          </IconButton>
        </div>
        {conversation.state.waiting + conversation.state.unresolved > 0 && (
          <button
            type="button"
            className="flex shrink-0 items-center gap-2 border-b bg-warning-soft px-4 py-2.5 font-medium text-sm lg:hidden"
            onClick={() => showPanel(null)}
          >
            <Hand className="text-warning" />
            {t("list.mark.waiting")}
          </button>
        )}
        {TABS.map(({ id, Content }) => (
          <Tabs.Panel key={id} value={id} className="relative min-h-0 flex-1 overflow-y-auto -outline-offset-2">
            <Suspense fallback={<Loading />}>
              <Content conversation={conversation} />
            </Suspense>
          </Tabs.Panel>
        ))}
      </Tabs.Root>
    </aside>
  );
}
