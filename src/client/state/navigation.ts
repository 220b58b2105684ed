import { useRoute } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { create } from "zustand";
import type { Conversation } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import { useHost } from "./host.ts";

/** A section's id is its address, and its key in the catalogue. */
export const SETTINGS_SECTIONS = [
  "providers",
  "agents",
  "assistants",
  "mcp",
  "extensions",
  "skills",
  "memory",
  "search",
  "permissions",
  "channels",
  "general",
  "appearance",
  "about",
] as const;
export type SettingsSection = (typeof SETTINGS_SECTIONS)[number];

/** Whether the sidebar is open on a narrow screen. */
export const useDrawer = create<boolean>(() => false);

export type Overlay =
  | { kind: "palette" | "shortcuts" | "import" }
  | { kind: "rename" | "move" | "delete"; conversation: Conversation }
  | { kind: "failure"; failure: Failure };

/** The dialog that is open over every page. */
export const useOverlay = create<Overlay | null>(() => null);

export function showOverlay(overlay: Overlay | null): void {
  if (overlay) useDrawer.setState(false);
  useOverlay.setState(overlay, true);
}

export function closeOverlay(): void {
  showOverlay(null);
}

export function goTo(path: string): void {
  useDrawer.setState(false);
  navigate(path);
}

export function conversationPath({ type, id }: Pick<Conversation, "type" | "id">): string {
  return `/conversation/${encodeURIComponent(type)}/${id}`;
}

export function useOpenId(): string | undefined {
  return useRoute("/conversation/:agent/:id")[1]?.id;
}

export function useOpenConversation(): Conversation | undefined {
  const openId = useOpenId();
  return useHost(({ conversations }) => conversations?.find(({ id }) => id === openId));
}
