import { useShallow } from "zustand/react/shallow";
import type { Conversation } from "../../../protocol/conversations.ts";
import { useHost } from "../../state/host.ts";
import { hasWork } from "../../views/draft-marks.tsx";

export function placeOf({ extra }: Conversation): number {
  return extra.comparison?.place ?? 0;
}

export function draftsIn(id: string | undefined, conversations: Conversation[] = []): Conversation[] {
  return conversations
    .filter(({ extra }) => id && extra.comparison?.id === id)
    .sort((one, other) => placeOf(one) - placeOf(other));
}

export function useDraftsIn(id: string | undefined): Conversation[] {
  return useHost(useShallow(({ conversations }) => draftsIn(id, conversations)));
}

export function isChosen({ state }: Conversation): boolean {
  return Boolean(state.draft?.canUndo);
}

/** Those that have something to discard, and of which nothing was applied. */
export function restOf(drafts: Conversation[]): Conversation[] {
  return drafts.filter((draft) => !isChosen(draft) && (hasWork(draft) || draft.status === "running"));
}
