import { create } from "zustand";
import type { Conversation } from "../../protocol/conversations.ts";

/** Whether the sidebar is open on a narrow screen. */
export const useDrawer = create<boolean>(() => false);

export function conversationPath({ type, id }: Conversation): string {
  return `/conversation/${encodeURIComponent(type)}/${id}`;
}
