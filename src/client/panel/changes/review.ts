import { create } from "zustand";
import type { RunId } from "../../../protocol/ids.ts";
import { useFollowed } from "../../state/followed.ts";
import { showPanel } from "../../state/panel.ts";

interface Review {
  /** Absent: the latest run that changed files. */
  runId?: RunId;
  /** The one file to open. */
  path?: string;
  /** The conversation's last run at the time. After another, the choice no longer holds. */
  asOf?: RunId;
}

export const useReview = create<Review>(() => ({}));

export function review(runId: RunId | undefined, path?: string): void {
  useReview.setState({
    runId,
    path,
    asOf: useFollowed.getState().snapshot?.runs.findLast(({ outcome }) => outcome)?.id,
  });
  showPanel("changes");
}
