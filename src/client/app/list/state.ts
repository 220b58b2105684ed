import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { Grouping } from "./groups.ts";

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
