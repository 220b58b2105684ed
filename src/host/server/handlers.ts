import type { EndpointName, ReplyOf, RequestOf } from "../../protocol/api.ts";
import type { Host } from "../host.ts";

export type Handlers = {
  [Name in EndpointName]: (request: RequestOf<Name>) => ReplyOf<Name> | Promise<ReplyOf<Name>>;
};

export function createHandlers(host: Host): Handlers {
  const { conversations, models, effects, rewinds, jobs } = host;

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
    getPermissions: () => host.permissions.read(),
    savePermissions: ({ body }) => host.permissions.save(body),
    listEffects: ({ query }) => effects.list(query),
    resolveEffect: ({ params, body }) => done(effects.resolve(params.operationId, body.done)),
    restoreAlert: ({ params }) => done(effects.restoreAlert(params.operationId)),
    getAudit: ({ params }) => effects.audit(params.conversationId),
    getFileDiff: ({ params, query }) => rewinds.diff(params.conversationId, params.runId, query.path),
    previewRewind: ({ params, body }) => rewinds.preview(params.conversationId, body),
    rewind: ({ params, body }) => rewinds.rewind(params.conversationId, body),
    listJobs: ({ params }) => jobs.list(params.conversationId),
    readJob: async ({ params }) => ({ output: await jobs.read(params.conversationId, params.jobId) }),
    stopJob: ({ params }) => done(jobs.stop(params.conversationId, params.jobId)),
  };
}

async function done(work: unknown): Promise<Record<string, never>> {
  await work;
  return {};
}
