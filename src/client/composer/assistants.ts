import { BookOpen, ChartColumn, FileText, GitPullRequest, type LucideIcon, Sparkles } from "lucide-react";
import { READY_ASSISTANTS, type ReadyAssistantId } from "../../protocol/assistants.ts";
import type { Assistant } from "../../protocol/config.ts";
import { call } from "../state/connection/api.ts";
import { t } from "../text/translate.ts";

const ICONS: Record<ReadyAssistantId, LucideIcon> = {
  review: GitPullRequest,
  research: BookOpen,
  documents: FileText,
  data: ChartColumn,
};

export type NamedAssistant = Assistant & {
  id: string;
  name: string;
  /** It is as Belay ships it, though it may be switched off. */
  isReady: boolean;
};

export function isReadyId(id: string): id is ReadyAssistantId {
  return Object.hasOwn(READY_ASSISTANTS, id);
}

export function iconOf(id: string): LucideIcon {
  return isReadyId(id) ? ICONS[id] : Sparkles;
}

/** Those that are switched off too. */
export async function loadAssistants(): Promise<NamedAssistant[]> {
  const own = new Map(Object.entries((await call("getAssistants")).assistants));

  return [...new Set([...Object.keys(READY_ASSISTANTS), ...own.keys()])].map((id) => {
    const stored = own.get(id);
    const isOnlyOff = stored?.off && Object.keys(stored).length === 1;
    if (!isReadyId(id) || (stored && !isOnlyOff)) return { ...stored, id, name: stored?.name ?? id, isReady: false };

    const ready = READY_ASSISTANTS[id];
    const description = t(`assistants.${id}.description`);
    return { ...ready, ...stored, id, name: nameOf({ id, name: ready.name }), description, isReady: true };
  });
}

/** A ready one's is in the person's language. */
export function nameOf({ id, name }: { id: string; name: string }): string {
  return isReadyId(id) && name === READY_ASSISTANTS[id].name ? t(`assistants.${id}.name`) : name;
}

export function placeholderOf({ id, name, isReady }: NamedAssistant): string {
  return isReady && isReadyId(id) ? t(`home.assistants.example.${id}`) : t("home.assistants.placeholder", { name });
}
