import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { Mode } from "../../protocol/permission.ts";

export type Theme = "system" | "light" | "dark";

/** The theme, and the home page's last choices. */
interface Preferences {
  theme: Theme;
  agent?: string;
  model?: string;
  mode?: Mode;
  workspace?: string;
}

export const usePreferences = create<Preferences>()(
  persist((): Preferences => ({ theme: "system" }), { name: "belay.preferences" }),
);
