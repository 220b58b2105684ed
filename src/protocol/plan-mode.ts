import type { Mode } from "./permission.ts";

/** The mode in which an approved plan is carried out, unless the person names one. */
export function modeAfterPlan(defaultMode: Mode): Exclude<Mode, "plan"> {
  return defaultMode === "plan" ? "auto" : defaultMode;
}
