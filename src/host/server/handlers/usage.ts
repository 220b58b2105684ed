import type { usageEndpoints } from "../../../protocol/endpoints/usage.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function usageHandlers({ usage, spending }: Host): HandlersOf<typeof usageEndpoints> {
  return {
    getUsage: ({ query }) => usage.report(query.days),
    getConversationUsage: ({ params }) => usage.ofConversation(params.conversationId),
    getSpending: () => spending.read(),
    saveSpending: ({ body }) => spending.save(body),
    renewBudget: ({ params }) => done(usage.renew(params.conversationId)),
  };
}
