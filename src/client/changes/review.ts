import { create } from "zustand";
import type { RunId } from "../../protocol/ids.ts";
import { showPanel } from "../panel/state.ts";

interface Review {
  /** Absent: the latest run that changed files. */
  runId?: RunId;
  /** The one file to open. */
  path?: string;
}

export const useReview = create<Review>(() => ({}));

export function review(runId: RunId | undefined, path?: string): void {
  useReview.setState({ runId, path });
  showPanel("changes");
}
