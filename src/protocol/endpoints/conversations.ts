import { z } from "zod";
import { Caller } from "../caller.ts";
import {
  Conversation,
  ConversationChange,
  Junction,
  NewConversation,
  OutgoingMessage,
  PlanApproval,
  QueueChange,
  ShellCommand,
  Snapshot,
} from "../conversations.ts";
import { MessageId } from "../ids.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const conversationEndpoints = {
  listConversations: {
    method: "GET",
    path: "/api/conversations",
    summary: "Conversations, the latest first: all of them, or a page",
    query: z.object({
      before: z.coerce.number<number>().optional().describe("The updatedAt of the last one of the page before"),
      limit: z.coerce
        .number<number>()
        .int()
        .min(1)
        .max(1000)
        .optional()
        .describe("A page goes on past it until updatedAt changes"),
      workspace: z.string().optional().describe("Only those of this folder, by its real path. It takes no `before`"),
    }),
    reply: z.array(Conversation),
  },
  createConversation: {
    method: "POST",
    path: "/api/conversations",
    summary: "Start a conversation",
    body: NewConversation,
    reply: Conversation,
  },
  getConversation: {
    method: "GET",
    path: "/api/conversations/:conversationId",
    summary: "The newest page of a conversation, or the page before a message's seq",
    params: inConversation,
    query: z.object({
      before: z.coerce.number<number>().int().optional(),
      limit: z.coerce.number<number>().int().min(1).max(1000).optional(),
    }),
    reply: Snapshot,
  },
  changeConversation: {
    method: "PATCH",
    path: "/api/conversations/:conversationId",
    summary: "Change the name, the model (from the next message), or the mode or network switch (from the next call)",
    params: inConversation,
    body: ConversationChange,
    reply: Conversation,
  },
  deleteConversation: {
    method: "DELETE",
    path: "/api/conversations/:conversationId",
    summary: "Stop a conversation and delete all that Belay keeps for it",
    params: inConversation,
    reply: Done,
  },
  setCaller: {
    method: "PUT",
    path: "/api/conversations/:conversationId/caller",
    summary: "Give a turn your own variables, flags and allow rules, in place of the server's",
    description:
      "Open a socket with a window id of your own, and send that id as `window`. The conversation need not exist yet. " +
      "Then begin the turn with the header `Belay-Window: WINDOW`. It is refused with `BUSY`, and never queued, if " +
      "somebody else has begun a run meanwhile. With `attended` false, a call that would ask is denied. `attended` " +
      "and `allowed` are stored as the run's `rights`. The server forgets the variables when the socket has closed " +
      "and the turn is over, or when a request without that header begins another turn.",
    params: inConversation,
    body: Caller.extend({
      window: z
        .string()
        .describe("Of an open socket. The caller is forgotten once that has closed and the turn is over"),
    }),
    reply: Done,
  },
  sendMessage: {
    method: "POST",
    path: "/api/conversations/:conversationId/messages",
    summary: "Send a message. During a run it is queued",
    params: inConversation,
    body: OutgoingMessage,
    reply: Done,
  },
  unqueueMessage: {
    method: "DELETE",
    path: "/api/conversations/:conversationId/queue/:queuedId",
    summary: "Take back a queued message",
    params: inConversation.extend({ queuedId: z.string() }),
    reply: Done,
  },
  changeQueued: {
    method: "PATCH",
    path: "/api/conversations/:conversationId/queue/:queuedId",
    summary: "Edit or move a queued message",
    params: inConversation.extend({ queuedId: z.string() }),
    body: QueueChange,
    reply: Done,
  },
  sendQueued: {
    method: "POST",
    path: "/api/conversations/:conversationId/queue/:queuedId/send",
    summary: "Start a turn with a queued message, while none runs. If that fails, it stays queued",
    params: inConversation.extend({ queuedId: z.string() }),
    reply: Done,
  },
  runShell: {
    method: "POST",
    path: "/api/conversations/:conversationId/shell",
    summary: "Run the person's own command as a turn, in the sandbox. The agent learns of it with the next message",
    params: inConversation,
    body: ShellCommand,
    reply: Done,
  },
  compact: {
    method: "POST",
    path: "/api/conversations/:conversationId/compact",
    summary: "Start a run that summarises the earlier part, to free the model's context",
    params: inConversation,
    body: z.strictObject({ instructions: z.string().max(10_000).optional() }),
    reply: Done,
  },
  listJunctions: {
    method: "GET",
    path: "/api/conversations/:conversationId/junctions",
    summary: "Where the current branch has others beside it",
    params: inConversation,
    reply: z.array(Junction),
  },
  switchBranch: {
    method: "POST",
    path: "/api/conversations/:conversationId/branch",
    summary: "Go to the newest branch through a message. Files stay as they are",
    params: inConversation,
    body: z.strictObject({
      messageId: MessageId,
      summarise: z.boolean().optional().describe("Start a run that tells the model what happened on the branch left"),
    }),
    reply: Done,
  },
  stopRun: {
    method: "POST",
    path: "/api/conversations/:conversationId/stop",
    summary: "Stop the run, and wait until it has ended",
    params: inConversation,
    reply: Done,
  },
  approvePlan: {
    method: "POST",
    path: "/api/conversations/:conversationId/approve-plan",
    summary: "Leave plan mode, and have the agent carry out its plan",
    params: inConversation,
    body: PlanApproval,
    reply: Done,
  },
  rejectAnswer: {
    method: "POST",
    path: "/api/conversations/:conversationId/reject-answer",
    summary: "Have the agent answer again, in the turn that has just finished",
    params: inConversation,
    body: z.strictObject({ problem: z.string().min(1).max(4000).describe("What is wrong with the answer's form") }),
    reply: Done,
  },
  continueRun: {
    method: "POST",
    path: "/api/conversations/:conversationId/continue",
    summary: "Pick up a turn that did not finish. No call that ran is repeated",
    params: inConversation,
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
