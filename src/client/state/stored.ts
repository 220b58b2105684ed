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
  /** The default mode at the time of that choice. Once the setting has changed, it counts instead. */
  modeInsteadOf?: Mode;
  workspace?: string;
}

const KEY = "belay.preferences";

export const usePreferences = create<Preferences>()(
  persist((): Preferences => ({ theme: "system" }), {
    name: KEY,
    merge: (stored) => ({ theme: "system" as Theme, ...(stored as object) }),
  }),
);

// They are stored as one value, so a tab that did not follow the others would write its old ones back.
window.addEventListener("storage", ({ key }) => {
  if (key === KEY) void usePreferences.persist.rehydrate();
});
