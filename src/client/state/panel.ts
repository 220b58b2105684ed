import { create } from "zustand";
import type { Conversation } from "../../protocol/conversations.ts";

/** The tabs that every conversation has. */
export const COMMON_TABS = ["changes", "files", "audit", "jobs", "usage", "trace"] as const;
export type TabId = (typeof COMMON_TABS)[number] | "draft" | "team";

/** What every tab of the side panel is given. */
export interface TabProps {
  conversation: Conversation;
}

/** The tab that the side panel shows. Null while it is closed. */
export const usePanel = create<TabId | null>(() => null);

export function showPanel(tab: TabId | null): void {
  usePanel.setState(tab, true);
}

let isKept = false;

/** Keeps the panel open on the way to the next conversation. */
export function keepPanel(): void {
  isKept = true;
}

export function leavePanel(): void {
  if (!isKept) showPanel(null);
  isKept = false;
}

/** On a narrow screen the panel lies over the conversation, and is then closed. */
export function uncoverConversation(): void {
  if (matchMedia("(width < 64rem)").matches) showPanel(null);
}
