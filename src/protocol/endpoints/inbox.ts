import { z } from "zod";
import { MAX_MESSAGE_CHARS } from "../conversations.ts";
import { InboxItem } from "../inbox.ts";
import { Receipt } from "../receipt.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const inboxEndpoints = {
  listInbox: {
    method: "GET",
    path: "/api/inbox",
    summary: "What needs the person, then what failed, then what finished",
    reply: z.array(InboxItem),
  },
  answerInbox: {
    method: "POST",
    path: "/api/inbox/:itemId/answer",
    summary: "Answer an item in words, as belay inbox answer does",
    params: z.object({ itemId: z.string() }),
    body: z.strictObject({ text: z.string().max(MAX_MESSAGE_CHARS) }),
    reply: z.object({ taken: z.string().describe("How the answer was understood") }),
  },
  dismissInbox: {
    method: "POST",
    path: "/api/inbox/dismiss",
    summary: "Take ended turns and problems out of the inbox. An id that is no longer there is passed over",
    body: z.strictObject({ ids: z.array(z.string()).max(10_000) }),
    reply: Done,
  },
  getReceipt: {
    method: "GET",
    path: "/api/conversations/:conversationId/receipt",
    summary: "What a turn did, by the host's own record",
    params: inConversation,
    query: z.object({ turn: z.coerce.number<number>().int().min(1).optional().describe("By default the last") }),
    reply: Receipt,
  },
} as const satisfies Record<string, Endpoint>;
