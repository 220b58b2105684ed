import type { safetyEndpoints } from "../../../protocol/endpoints/safety.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function safetyHandlers(host: Host): HandlersOf<typeof safetyEndpoints> {
  const { effects, jobs } = host;

  return {
    answerApproval: ({ params, body }) => done(host.answer(params.conversationId, params.approvalId, body)),
    getPermissions: () => host.permissions.read(),
    savePermissions: ({ body }) => host.permissions.save(body),
    listEffects: ({ query }) => effects.list(query),
    resolveEffect: ({ params, body }) => done(effects.resolve(params.operationId, body.done)),
    restoreAlert: ({ params }) => done(effects.restoreAlert(params.operationId)),
    getAudit: ({ params }) => effects.audit(params.conversationId),
    listJobs: ({ params }) => jobs.list(params.conversationId),
    readJob: async ({ params }) => ({ output: await jobs.read(params.conversationId, params.jobId) }),
    stopJob: ({ params }) => done(jobs.stop(params.conversationId, params.jobId)),
  };
}
