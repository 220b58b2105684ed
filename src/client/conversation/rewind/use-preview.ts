import { useCallback, useEffect, useState } from "react";
import type { RewindGoal, RewindPreview } from "../../../protocol/changes.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useLoaded } from "../../state/requests.ts";
import { AS_PREVIEWED, type FileChoice } from "./rewind-plan.tsx";

interface Previewed {
  /** Absent while it is not known to hold. */
  preview?: RewindPreview;
  failure?: Failure;
  choice: FileChoice;
  setChoice(choice: FileChoice): void;
}

/**
 * What a rewind would do now. It is made again when the conversation changes, when the person comes back from another
 * program, and after a refusal, but not while `isPaused`. Leave to overwrite holds only for the files as they were shown.
 */
export function usePreview(
  conversationId: ConversationId,
  goal: RewindGoal,
  refusals: number,
  isPaused: boolean,
): Previewed {
  const [returns, setReturns] = useState(0);
  const news = useFollowed(({ snapshot, rewindRevision, branchRevision }) =>
    [snapshot?.conversation.status, rewindRevision, branchRevision, returns, refusals].join(),
  );
  const [revision, setRevision] = useState(news);
  if (!isPaused && revision !== news) setRevision(news);

  useEffect(() => {
    const count = (): void => setReturns((before) => before + 1);
    window.addEventListener("focus", count);
    return () => window.removeEventListener("focus", count);
  }, []);

  const { value, failure } = useLoaded(
    useCallback(() => call("previewRewind", { params: { conversationId }, body: goal }), [conversationId, goal]),
    revision,
  );
  const [{ choice, shown }, setMade] = useState<{ choice: FileChoice; shown?: string }>({ choice: AS_PREVIEWED });

  return {
    preview: failure ? undefined : value,
    failure,
    choice: shown === value?.fingerprint ? choice : { ...choice, overwrite: [] },
    setChoice: (made) => setMade({ choice: made, shown: value?.fingerprint }),
  };
}
