import {
  Archive,
  Calendar,
  CalendarClock,
  CalendarPlus,
  ChartColumn,
  FileUp,
  Folder,
  Hand,
  Inbox,
  Keyboard,
  Languages,
  type LucideIcon,
  Monitor,
  Moon,
  PanelLeft,
  PanelRight,
  Settings,
  SquarePen,
  SquareSlash,
  Stethoscope,
  Sun,
} from "lucide-react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { turnCommands } from "../../composer/commands.ts";
import { useHost } from "../../state/host.ts";
import { keep } from "../../state/kept.ts";
import { goTo, SETTINGS_SECTIONS, showOverlay, useDrawer } from "../../state/navigation.ts";
import { COMMON_TABS, showPanel } from "../../state/panel.ts";
import type { Grouping } from "../../state/sidebar.ts";
import { showSidebar, useArchiveView, useListLook } from "../../state/sidebar.ts";
import { type Theme, usePreferences } from "../../state/stored.ts";
import { hasTeam } from "../../state/team.ts";
import { chooseLanguage, LANGUAGES, type Language } from "../../text/languages.ts";
import { language, t } from "../../text/translate.ts";
import { type Command, showFailure } from "../list/actions.ts";
import { SHORTCUTS, type ShortcutName } from "./shortcuts.ts";

export type KeyedCommand = Command & { keys?: string };

const THEMES: [Theme, LucideIcon][] = [
  ["light", Sun],
  ["dark", Moon],
  ["system", Monitor],
];

/** What the list's own menu offers. */
export function listCommands(grouping: Grouping): KeyedCommand[] {
  const other = grouping === "folder" ? "day" : "folder";

  return [
    {
      label: t(`list.groupBy.${other}`),
      Icon: other === "day" ? Calendar : Folder,
      run: () => useListLook.setState({ grouping: other }),
    },
    { label: t("list.showArchive"), Icon: Archive, run: showArchive },
    { label: t("list.import.title"), Icon: FileUp, run: () => showOverlay({ kind: "import" }) },
    fromShortcut("help", Keyboard),
  ];
}

export function generalCommands(inConversation: boolean): KeyedCommand[] {
  const waits = useHost.getState().conversations?.some(({ state }) => state.waiting > 0);
  const otherLanguages = Object.entries(LANGUAGES).filter(([tag]) => tag !== language);

  return [
    ...(waits ? [fromShortcut("approval", Hand)] : []),
    fromShortcut("new", SquarePen),
    ...(inConversation ? [fromShortcut("panel", PanelRight)] : []),
    fromShortcut("sidebar", PanelLeft),
    ...listCommands(useListLook.getState().grouping),
    { label: t("inbox.title"), Icon: Inbox, run: () => goTo("/inbox") },
    { label: t("schedules.title"), Icon: CalendarClock, run: () => goTo("/schedules") },
    { label: t("schedules.add"), Icon: CalendarPlus, run: addSchedule },
    { label: t("usage.title"), Icon: ChartColumn, run: () => goTo("/usage") },
    { label: t("diagnostics.title"), Icon: Stethoscope, run: () => goTo("/diagnostics") },
    ...SETTINGS_SECTIONS.map((section) => ({
      label: t("palette.setting", { name: t(`settings.${section}.title`) }),
      Icon: Settings,
      run: () => goTo(`/settings/${section}`),
    })),
    ...THEMES.map(([theme, Icon]) => ({
      label: t("palette.theme", { name: t(`settings.appearance.${theme}`) }),
      Icon,
      run: () => usePreferences.setState({ theme }),
    })),
    ...otherLanguages.map(([tag, name]) => ({
      label: t("palette.language", { name }),
      Icon: Languages,
      run: () => chooseLanguage(tag as Language),
    })),
  ];
}

/** What can be done only with the conversation that is open. */
export function openCommands(conversation: Conversation): KeyedCommand[] {
  const agent = useHost.getState().status?.agents.find(({ id }) => id === conversation.type);
  const tabs = [...COMMON_TABS, ...(hasTeam(conversation) ? (["team"] as const) : [])];

  return [
    ...(agent && !conversation.extra.parent ? turnCommands(agent, conversation) : []).map(
      ({ name, description, run }) => ({
        label: `/${name} · ${description}`,
        Icon: SquareSlash,
        run: () => Promise.resolve(run?.("")).catch(showFailure),
      }),
    ),
    ...tabs.map((tab) => ({
      label: t("palette.tab", { name: t(`panel.tab.${tab}`) }),
      Icon: PanelRight,
      run: () => showPanel(tab),
    })),
  ];
}

function addSchedule(): void {
  keep("editedSchedule", "");
  goTo("/schedules");
}

function fromShortcut(name: ShortcutName, Icon: LucideIcon): KeyedCommand {
  return { label: t(`palette.shortcut.${name}`), Icon, ...SHORTCUTS[name] };
}

function showArchive(): void {
  useArchiveView.setState(true);
  if (!useDrawer.getState()) showSidebar();
}
