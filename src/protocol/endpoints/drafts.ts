import { z } from "zod";
import { FileResult } from "../changes.ts";
import { NewComparison } from "../comparisons.ts";
import { Conversation } from "../conversations.ts";
import { ApplyRequest, ApplyResult, Draft, DraftComments, DraftDiff, DraftPatch, DraftReview } from "../drafts.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const draftEndpoints = {
  listDrafts: {
    method: "GET",
    path: "/api/drafts",
    summary: "The drafts that are running or hold work that is not applied, the newest first",
    query: z.object({ folder: z.string().optional().describe("Only those of this folder, by its real path") }),
    reply: z.array(Draft),
  },
  startComparison: {
    method: "POST",
    path: "/api/comparisons",
    summary: "Run one task as several drafts, each with its own agent and model",
    body: NewComparison,
    reply: z.array(Conversation),
  },
  getDraft: {
    method: "GET",
    path: "/api/conversations/:conversationId/draft",
    summary: "What a draft has changed, and how each file would merge. It changes nothing",
    params: inConversation,
    reply: DraftReview,
  },
  getDraftDiff: {
    method: "GET",
    path: "/api/conversations/:conversationId/draft/diff",
    summary: "What a draft did to one file",
    params: inConversation,
    query: z.object({
      path: z.string(),
      fingerprint: z
        .string()
        .optional()
        .describe("Of the latest review. It may then answer from that, which is quicker"),
    }),
    reply: DraftDiff,
  },
  getDraftDiffs: {
    method: "GET",
    path: "/api/conversations/:conversationId/draft/diffs",
    summary: "What a draft did to each file",
    params: inConversation,
    reply: z.array(DraftDiff),
  },
  getDraftPatch: {
    method: "GET",
    path: "/api/conversations/:conversationId/draft/patch",
    summary: "A draft's changes as the parts of one patch, with nothing cut, for `git apply`",
    params: inConversation,
    query: z.object({ binary: z.enum(["whole", "named"]).optional().describe("whole if absent") }),
    reply: DraftPatch,
  },
  applyDraft: {
    method: "POST",
    path: "/api/conversations/:conversationId/draft/apply",
    summary: "Merge a draft, or a part of it, into its folder",
    params: inConversation,
    body: ApplyRequest,
    reply: ApplyResult,
  },
  undoApply: {
    method: "POST",
    path: "/api/conversations/:conversationId/draft/undo",
    summary: "Take the latest apply out of the folder again, and keep what was done there since",
    params: inConversation,
    reply: FileResult,
  },
  branchDraft: {
    method: "POST",
    path: "/api/conversations/:conversationId/draft/branch",
    summary: "Keep a draft as a new git branch. The work tree, the index and the draft stay as they are",
    params: inConversation,
    body: z.strictObject({ name: z.string().min(1).max(200).optional().describe("By default made from its name") }),
    reply: z.object({ branch: z.string(), commit: z.string() }),
  },
  commentOnDraft: {
    method: "POST",
    path: "/api/conversations/:conversationId/draft/comments",
    summary: "Send comments on lines of the diff to the agent, as one message",
    params: inConversation,
    body: DraftComments,
    reply: Done,
  },
  resolveDraft: {
    method: "POST",
    path: "/api/conversations/:conversationId/draft/resolve",
    summary: "Put both sides of each conflict into the draft, and start a turn that settles them",
    params: inConversation,
    reply: Done,
  },
  discardDraft: {
    method: "DELETE",
    path: "/api/conversations/:conversationId/draft",
    summary: "Stop the conversation and drop its draft's work. A later message starts from the folder as it is then",
    params: inConversation,
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
