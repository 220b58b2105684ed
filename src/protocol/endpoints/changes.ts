import { z } from "zod";
import { FileDiff, FileResult, PastRewind, RewindGoal, RewindPreview, RewindRequest } from "../changes.ts";
import { RunId } from "../ids.ts";
import { type Endpoint, inConversation } from "./endpoint.ts";

export const changeEndpoints = {
  getFileDiff: {
    method: "GET",
    path: "/api/conversations/:conversationId/runs/:runId/diff",
    summary: "What a run did to one file",
    params: inConversation.extend({ runId: RunId }),
    query: z.object({ path: z.string() }),
    reply: FileDiff,
  },
  listRewinds: {
    method: "GET",
    path: "/api/conversations/:conversationId/rewinds",
    summary: "The rewinds and their undoings, the latest first",
    params: inConversation,
    reply: z.array(PastRewind),
  },
  previewRewind: {
    method: "POST",
    path: "/api/conversations/:conversationId/rewind/preview",
    summary: "What a rewind would do. It changes nothing",
    params: inConversation,
    body: RewindGoal,
    reply: RewindPreview,
  },
  rewind: {
    method: "POST",
    path: "/api/conversations/:conversationId/rewind",
    summary: "Rewind, or undo a rewind, as previewed",
    params: inConversation,
    body: RewindRequest,
    reply: FileResult,
  },
} as const satisfies Record<string, Endpoint>;
