import type { conversationEndpoints } from "../../../protocol/endpoints/conversations.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function conversationHandlers(host: Host): HandlersOf<typeof conversationEndpoints> {
  const { conversations } = host;

  return {
    listConversations: ({ query: { before, limit } }) =>
      conversations.page({ before, limit: limit ?? Number.MAX_SAFE_INTEGER }),
    createConversation: ({ body }) => conversations.create(body),
    getConversation: ({ params, query }) => conversations.snapshot(params.conversationId, query),
    changeConversation: ({ params, body }) => conversations.change(params.conversationId, body),
    deleteConversation: ({ params }) => done(conversations.remove(params.conversationId)),
    sendMessage: ({ params, body }) => done(conversations.send(params.conversationId, body)),
    unqueueMessage: ({ params }) => done(conversations.unqueue(params.conversationId, params.queuedId)),
    changeQueued: ({ params, body }) => done(conversations.changeQueued(params.conversationId, params.queuedId, body)),
    runShell: ({ params, body }) => done(conversations.runShell(params.conversationId, body)),
    compact: ({ params, body }) => done(conversations.compact(params.conversationId, body.instructions)),
    listJunctions: ({ params }) => conversations.junctions(params.conversationId),
    switchBranch: ({ params, body }) => done(conversations.switchBranch(params.conversationId, body)),
    stopRun: ({ params }) => done(conversations.stop(params.conversationId)),
    continueRun: ({ params }) => done(conversations.resume(params.conversationId)),
  };
}
