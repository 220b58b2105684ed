import { useEffect } from "react";
import { holdsWork } from "../../protocol/draft-work.ts";
import { call } from "../state/connection/api.ts";
import { useFollowed } from "../state/followed.ts";

/** A turn that finished leaves the inbox once the person has had it in front of them. One that failed stays, as does a draft. */
export function useMarkRead(): void {
  const runId = useFollowed(({ snapshot }) => {
    const { unread, lastOutcome, draft } = snapshot?.conversation.state ?? {};
    if (snapshot?.conversation.extra.parent || holdsWork(draft)) return undefined;
    return unread && lastOutcome === "finished" ? snapshot?.runs.at(-1)?.id : undefined;
  });

  useEffect(() => {
    if (!runId) return;

    // If this fails, the item merely stays.
    const mark = (): unknown => document.hasFocus() && call("dismissInbox", { body: { ids: [runId] } }).catch(() => {});
    mark();
    window.addEventListener("focus", mark);
    return () => window.removeEventListener("focus", mark);
  }, [runId]);
}
