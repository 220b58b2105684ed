import { create } from "zustand";
import { persist } from "zustand/middleware";
import { useDrawer } from "./navigation.ts";

export type Grouping = "folder" | "day";

interface ListLook {
  grouping: Grouping;
  /** On a wide screen. */
  hidden: boolean;
}

export const useListLook = create<ListLook>()(
  persist((): ListLook => ({ grouping: "folder", hidden: false }), { name: "belay.list" }),
);

/** Whether the list shows the archive in place of the rest. */
export const useArchiveView = create<boolean>(() => false);

function isSidebarShown(): boolean {
  return document.querySelector("[data-conversations]")?.checkVisibility() ?? false;
}

/** Where there is no room for it beside the page, it comes as a drawer. */
export function showSidebar(): void {
  useListLook.setState({ hidden: false });
  requestAnimationFrame(() => useDrawer.setState(!isSidebarShown()));
}

export function toggleSidebar(): void {
  if (useDrawer.getState()) useDrawer.setState(false);
  else if (isSidebarShown()) useListLook.setState({ hidden: true });
  else showSidebar();
}
