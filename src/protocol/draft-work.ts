import type { DraftState } from "./drafts.ts";

/** Whether dropping the draft would lose something. */
export function holdsWork(state: DraftState | undefined): boolean {
  return Boolean(state?.files || state?.unfinished || state?.commits || state?.tooLarge);
}
