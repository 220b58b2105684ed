import type { EndpointName, ReplyOf, RequestOf } from "../../protocol/api.ts";
import type { Host } from "../host.ts";

export type Handlers = {
  [Name in EndpointName]: (request: RequestOf<Name>) => ReplyOf<Name> | Promise<ReplyOf<Name>>;
};

export function createHandlers(host: Host): Handlers {
  const { conversations, models } = host;

  return {
    getStatus: () => host.status(),
    listFolders: ({ query }) => host.listFolders(query.path),
    listProviders: () => models.listProviders(),
    discoverModels: ({ body }) => models.discoverModels(body),
    saveRoute: ({ params, body }) => models.saveRoute(params.routeId, body),
    startTour: () => host.startTour(),
    listConversations: () => conversations.list(),
    createConversation: ({ body }) => conversations.create(body),
    getConversation: ({ params, query }) => conversations.snapshot(params.conversationId, query),
    changeConversation: ({ params, body }) => conversations.change(params.conversationId, body),
    deleteConversation: ({ params }) => done(conversations.remove(params.conversationId)),
    sendMessage: ({ params, body }) => done(conversations.send(params.conversationId, body)),
    unqueueMessage: ({ params }) => done(conversations.unqueue(params.conversationId, params.queuedId)),
    stopRun: ({ params }) => done(conversations.stop(params.conversationId)),
    continueRun: ({ params }) => done(conversations.resume(params.conversationId)),
    answerApproval: ({ params, body }) => done(host.answer(params.conversationId, params.approvalId, body)),
  };
}

async function done(work: unknown): Promise<Record<string, never>> {
  await work;
  return {};
}
