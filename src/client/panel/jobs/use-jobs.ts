import { useCallback } from "react";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Job } from "../../../protocol/jobs.ts";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { type Loaded, useLoaded } from "../../state/requests.ts";

export function useJobs(conversationId: ConversationId): Loaded<Job[]> {
  return useLoaded(
    useCallback(() => call("listJobs", { params: { conversationId } }), [conversationId]),
    useFollowed(({ jobsRevision }) => jobsRevision),
  );
}
