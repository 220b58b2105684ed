import { create } from "zustand";
import type { FileResult, RewindGoal } from "../../protocol/changes.ts";
import { useFollowed } from "./followed.ts";
import { useOnline } from "./host.ts";
import { useIsSubagent } from "./team.ts";

interface Rewinding {
  /** Given while the dialog is open. */
  goal?: RewindGoal;
  /** Of the latest rewind, or undoing, that this window made in the conversation. */
  result?: FileResult;
}

/** Kept outside the transcript, whose rows a rewind removes. */
export const useRewinding = create<Rewinding>(() => ({}));

export function aimRewind(goal: RewindGoal | undefined): void {
  useRewinding.setState({ goal });
}

export function useCanRewind(): boolean {
  const running = useFollowed(({ snapshot }) => snapshot?.conversation.status === "running");
  const isSubagent = useIsSubagent();
  return useOnline() && !running && !isSubagent;
}

/** Ask before the rewind, which takes the turn's message off the page. */
export function filesSentIn(turn: number): string[] | undefined {
  const { runs = [], messages = [] } = useFollowed.getState().snapshot ?? {};
  const askedIn = runs.find((run) => run.turn === turn)?.askedIn;
  const message = messages.find(({ id }) => id === askedIn);
  return message?.type === "text" ? message.content.attachedFiles : undefined;
}
