import {
  AppWindow,
  Brain,
  CalendarClock,
  FilePen,
  FilePlus,
  FileSearch,
  FileText,
  FolderTree,
  Globe,
  History,
  ListChecks,
  type LucideIcon,
  MessageCircleQuestion,
  Search,
  ShieldAlert,
  SquareTerminal,
  Terminal,
  Users,
  Wrench,
} from "lucide-react";
import { t } from "../../text/translate.ts";

const ICONS = {
  read: FileText,
  write: FilePlus,
  edit: FilePen,
  bash: Terminal,
  grep: Search,
  find: FileSearch,
  ls: FolderTree,
  fetch: Globe,
  browser: AppWindow,
  connect: Globe,
  protected_files: ShieldAlert,
  jobs: SquareTerminal,
  schedule: CalendarClock,
  task: Users,
  web_search: Globe,
  update_plan: ListChecks,
  ask: MessageCircleQuestion,
  memory: Brain,
  search_history: History,
};

/** Those that a rule can name. `connect` and `protected_files` are only cards, which no model calls. */
export const KNOWN_TOOLS = Object.keys(ICONS).filter(
  (tool) => !["connect", "protected_files", "schedule"].includes(tool),
);

/** A tool that the page does not know goes by its own name. */
export function toolLook(tool: string): { Icon: LucideIcon; verb: string } {
  if (!Object.hasOwn(ICONS, tool)) return { Icon: Wrench, verb: tool };

  const known = tool as keyof typeof ICONS;
  return { Icon: ICONS[known], verb: t(`conversation.tool.${known}`) };
}
