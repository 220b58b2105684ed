import { z } from "zod";
import { AuditEntry } from "../audit.ts";
import { edited, Permissions } from "../config.ts";
import { Effect, EffectState, Finding } from "../effects.ts";
import { Contact } from "../hosts.ts";
import { ApprovalId, ConversationId, OperationId } from "../ids.ts";
import { Job } from "../jobs.ts";
import { Answer, NewGrant, StoredGrant } from "../permission.ts";
import { Done, type Endpoint, inConversation } from "./endpoint.ts";

export const safetyEndpoints = {
  answerApproval: {
    method: "POST",
    path: "/api/conversations/:conversationId/approvals/:approvalId",
    summary: "Answer an approval",
    params: inConversation.extend({ approvalId: ApprovalId }),
    body: Answer,
    reply: Done,
  },
  getPermissions: {
    method: "GET",
    path: "/api/permissions",
    summary: "The rules and the limits on approvals",
    reply: Permissions,
  },
  savePermissions: {
    method: "PUT",
    path: "/api/permissions",
    summary: "Save the rules and the limits on approvals in config.json",
    body: edited(Permissions),
    reply: Permissions,
  },
  listGrants: {
    method: "GET",
    path: "/api/grants",
    summary: "What is always allowed in a folder or a conversation, oldest first",
    reply: z.array(StoredGrant),
  },
  addGrant: {
    method: "POST",
    path: "/api/grants",
    summary: "Lend a path, a host or a variable",
    body: NewGrant,
    reply: StoredGrant,
  },
  revokeGrant: {
    method: "DELETE",
    path: "/api/grants/:grantId",
    summary: "Take a grant back, from the next call",
    params: z.object({ grantId: z.coerce.number().int() }),
    reply: Done,
  },
  listEffects: {
    method: "GET",
    path: "/api/effects",
    summary: "The ledger, oldest first",
    query: z.object({ conversationId: ConversationId.optional(), state: EffectState.optional() }),
    reply: z.array(Effect),
  },
  resolveEffect: {
    method: "POST",
    path: "/api/effects/:operationId/resolve",
    summary: "Say whether an indeterminate effect happened",
    params: z.object({ operationId: OperationId }),
    body: Finding,
    reply: Done,
  },
  restoreAlert: {
    method: "POST",
    path: "/api/effects/:operationId/restore",
    summary: "Put back the protected files that a command changed",
    params: z.object({ operationId: OperationId }),
    reply: Done,
  },
  getAudit: {
    method: "GET",
    path: "/api/conversations/:conversationId/audit",
    summary: "Every call, rewind, failed model request, ended job and unfinished run, oldest first",
    params: inConversation,
    reply: z.array(AuditEntry),
  },
  listHosts: {
    method: "GET",
    path: "/api/conversations/:conversationId/hosts",
    summary: "The hosts that it has reached or was refused, with the bytes that passed",
    params: inConversation,
    reply: z.array(Contact),
  },
  listJobs: {
    method: "GET",
    path: "/api/conversations/:conversationId/jobs",
    summary: "Background jobs",
    params: inConversation,
    reply: z.array(Job),
  },
  readJob: {
    method: "GET",
    path: "/api/conversations/:conversationId/jobs/:jobId/output",
    summary: "The start and the end of a job's output",
    params: inConversation.extend({ jobId: z.string() }),
    reply: z.object({ output: z.string() }),
  },
  stopJob: {
    method: "POST",
    path: "/api/conversations/:conversationId/jobs/:jobId/stop",
    summary: "Stop a job, and wait until it is gone",
    params: inConversation.extend({ jobId: z.string() }),
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
