import {
  Archive,
  Calendar,
  CalendarClock,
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
  Stethoscope,
  Sun,
} from "lucide-react";
import { useHost } from "../../state/host.ts";
import { goTo, showOverlay, useDrawer } from "../../state/navigation.ts";
import type { Grouping } from "../../state/sidebar.ts";
import { showSidebar, useArchiveView, useListLook } from "../../state/sidebar.ts";
import { type Theme, usePreferences } from "../../state/stored.ts";
import { chooseLanguage, LANGUAGES, type Language } from "../../text/languages.ts";
import { language, t } from "../../text/translate.ts";
import type { Command } from "../list/actions.ts";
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
    { label: t("usage.title"), Icon: ChartColumn, run: () => goTo("/usage") },
    { label: t("diagnostics.title"), Icon: Stethoscope, run: () => goTo("/diagnostics") },
    ...(["providers", "assistants", "mcp", "permissions", "channels", "appearance"] as const).map((section) => ({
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

function fromShortcut(name: ShortcutName, Icon: LucideIcon): KeyedCommand {
  return { label: t(`palette.shortcut.${name}`), Icon, ...SHORTCUTS[name] };
}

function showArchive(): void {
  useArchiveView.setState(true);
  if (!useDrawer.getState()) showSidebar();
}
