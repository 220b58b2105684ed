import { z } from "zod";
import { Conversation, ConversationChange, NewConversation, OutgoingMessage, Snapshot } from "../conversations.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const conversationEndpoints = {
  listConversations: {
    method: "GET",
    path: "/api/conversations",
    summary: "Conversations, the latest first",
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
  stopRun: {
    method: "POST",
    path: "/api/conversations/:conversationId/stop",
    summary: "Stop the run, and wait until it has ended",
    params: inConversation,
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
