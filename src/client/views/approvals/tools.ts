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
  jobs: SquareTerminal,
  schedule: CalendarClock,
  task: Users,
  web_search: Globe,
  update_plan: ListChecks,
  ask: MessageCircleQuestion,
  memory: Brain,
  search_history: History,
};

/** Those that a rule can name. `connect` is only the card on which a job or another agent asks for a host. */
export const KNOWN_TOOLS = Object.keys(ICONS).filter((tool) => tool !== "connect" && tool !== "schedule");

/** A tool that the page does not know goes by its own name. */
export function toolLook(tool: string): { Icon: LucideIcon; verb: string } {
  if (!Object.hasOwn(ICONS, tool)) return { Icon: Wrench, verb: tool };

  const known = tool as keyof typeof ICONS;
  return { Icon: ICONS[known], verb: t(`conversation.tool.${known}`) };
}
