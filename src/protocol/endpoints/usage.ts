import { z } from "zod";
import { edited, Spending } from "../config.ts";
import { BudgetState, ConversationUsage, UsageReport } from "../usage.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const usageEndpoints = {
  getUsage: {
    method: "GET",
    path: "/api/usage",
    summary: "Sums of the requests of the last days, deleted conversations included",
    query: z.object({ days: z.coerce.number<number>().int().min(1).max(3660).default(30) }),
    reply: UsageReport,
  },
  getConversationUsage: {
    method: "GET",
    path: "/api/conversations/:conversationId/usage",
    summary: "Every request and compaction of a conversation, oldest first",
    params: inConversation,
    reply: ConversationUsage,
  },
  getSpending: {
    method: "GET",
    path: "/api/spending",
    summary: "The budgets, and the limits on a run",
    reply: Spending,
  },
  saveSpending: {
    method: "PUT",
    path: "/api/spending",
    summary: "Save the budgets and limits in config.json",
    body: edited(Spending),
    reply: Spending,
  },
  getBudget: {
    method: "GET",
    path: "/api/conversations/:conversationId/budget",
    summary: "Whether a budget holds the conversation now",
    params: inConversation,
    reply: BudgetState,
  },
  renewBudget: {
    method: "POST",
    path: "/api/conversations/:conversationId/budget/renew",
    summary: "Let a conversation spend its spent budgets once more. Continue then picks the turn up",
    params: inConversation,
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
