import { z } from "zod";
import { AuditEntry } from "./audit.ts";
import { FileDiff, FileResult, RewindGoal, RewindOrder, RewindPreview } from "./changes.ts";
import { Permissions } from "./config.ts";
import { Conversation, ConversationChange, NewConversation, OutgoingMessage, Snapshot } from "./conversations.ts";
import { Effect, EffectState } from "./effects.ts";
import { Failure } from "./failure.ts";
import { ApprovalId, ConversationId, OperationId, RunId } from "./ids.ts";
import { Job } from "./jobs.ts";
import { ProviderInfo, RouteAddress, RouteInfo, RouteInput } from "./models.ts";
import { Answer, Mode } from "./permission.ts";

export const AgentInfo = z.object({ id: z.string(), name: z.string(), modes: z.array(Mode) });
export type AgentInfo = z.infer<typeof AgentInfo>;

export const SandboxStatus = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["bubblewrap", "seatbelt"]) }),
  z.object({ kind: z.literal("none"), reason: z.string() }),
]);
export type SandboxStatus = z.infer<typeof SandboxStatus>;

export const Status = z.object({
  version: z.string(),
  userHome: z.string(),
  sandbox: SandboxStatus,
  agents: z.array(AgentInfo),
  routes: z.array(RouteInfo),
  defaultModel: z.string().nullable().describe("ROUTE/MODEL. Null when no route is usable"),
  recentFolders: z.array(z.string()).describe("The folder that the server was started in, then those used lately"),
  configFailure: Failure.optional().describe("A mistake in config.json. Nothing runs until it is mended"),
});
export type Status = z.infer<typeof Status>;

export const FolderListing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  folders: z.array(z.object({ name: z.string(), path: z.string() })),
});
export type FolderListing = z.infer<typeof FolderListing>;

/** Room for the longest message, even with every character escaped. */
export const MAX_BODY_BYTES = 8 * 2 ** 20;

/** The body of every reply that is not a success. */
export const ErrorReply = z.object({ error: Failure });
export type ErrorReply = z.infer<typeof ErrorReply>;

export interface Endpoint {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  params?: z.ZodObject;
  query?: z.ZodObject;
  body?: z.ZodType;
  reply: z.ZodType;
}

const Done = z.object({});
const params = z.object({ conversationId: ConversationId });

/** The HTTP API. The server's handlers, the client's calls and the OpenAPI document all derive from this table. */
export const endpoints = {
  getStatus: { method: "GET", path: "/api/status", summary: "What this host can offer", reply: Status },
  listFolders: {
    method: "GET",
    path: "/api/folders",
    summary: "The folders in a folder, for picking a workspace",
    query: z.object({ path: z.string().optional() }),
    reply: FolderListing,
  },
  listProviders: {
    method: "GET",
    path: "/api/providers",
    summary: "What a route can be made from",
    reply: z.array(ProviderInfo),
  },
  discoverModels: {
    method: "POST",
    path: "/api/providers/models",
    summary: "Ask a server which models it has",
    body: RouteAddress,
    reply: z.array(z.string()),
  },
  saveRoute: {
    method: "PUT",
    path: "/api/routes/:routeId",
    summary: "Add or change a route, and store its key",
    params: z.object({ routeId: z.string() }),
    body: RouteInput,
    reply: RouteInfo,
  },
  startTour: { method: "POST", path: "/api/tour", summary: "Start the scripted tour", reply: Conversation },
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
    params,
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
    params,
    body: ConversationChange,
    reply: Conversation,
  },
  deleteConversation: {
    method: "DELETE",
    path: "/api/conversations/:conversationId",
    summary: "Stop a conversation and delete all that Belay keeps for it",
    params,
    reply: Done,
  },
  sendMessage: {
    method: "POST",
    path: "/api/conversations/:conversationId/messages",
    summary: "Send a message. During a run it is queued",
    params,
    body: OutgoingMessage,
    reply: Done,
  },
  unqueueMessage: {
    method: "DELETE",
    path: "/api/conversations/:conversationId/queue/:queuedId",
    summary: "Take back a queued message",
    params: params.extend({ queuedId: z.string() }),
    reply: Done,
  },
  stopRun: {
    method: "POST",
    path: "/api/conversations/:conversationId/stop",
    summary: "Stop the run, and wait until it has ended",
    params,
    reply: Done,
  },
  continueRun: {
    method: "POST",
    path: "/api/conversations/:conversationId/continue",
    summary: "Pick up a turn that did not finish. No call that ran is repeated",
    params,
    reply: Done,
  },
  answerApproval: {
    method: "POST",
    path: "/api/conversations/:conversationId/approvals/:approvalId",
    summary: "Answer an approval",
    params: params.extend({ approvalId: ApprovalId }),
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
    summary: "Write them to config.json",
    body: Permissions,
    reply: Permissions,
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
    body: z.strictObject({ done: z.boolean() }),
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
    summary: "Every call and rewind, with who decided and how it ended, oldest first",
    params,
    reply: z.array(AuditEntry),
  },
  getFileDiff: {
    method: "GET",
    path: "/api/conversations/:conversationId/runs/:runId/diff",
    summary: "What a run did to one file",
    params: params.extend({ runId: RunId }),
    query: z.object({ path: z.string() }),
    reply: FileDiff,
  },
  previewRewind: {
    method: "POST",
    path: "/api/conversations/:conversationId/rewind/preview",
    summary: "What a rewind would do. It changes nothing",
    params,
    body: RewindGoal,
    reply: RewindPreview,
  },
  rewind: {
    method: "POST",
    path: "/api/conversations/:conversationId/rewind",
    summary: "Rewind, or undo the latest rewind, as previewed",
    params,
    body: RewindOrder,
    reply: FileResult,
  },
  listJobs: {
    method: "GET",
    path: "/api/conversations/:conversationId/jobs",
    summary: "Background jobs",
    params,
    reply: z.array(Job),
  },
  readJob: {
    method: "GET",
    path: "/api/conversations/:conversationId/jobs/:jobId/output",
    summary: "The end of a job's output",
    params: params.extend({ jobId: z.string() }),
    reply: z.object({ output: z.string() }),
  },
  stopJob: {
    method: "POST",
    path: "/api/conversations/:conversationId/jobs/:jobId/stop",
    summary: "Stop a job, and wait until it is gone",
    params: params.extend({ jobId: z.string() }),
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;

export type Endpoints = typeof endpoints;
export type EndpointName = keyof Endpoints;

type Part<Name extends EndpointName, Key extends string> =
  Endpoints[Name] extends Record<Key, infer Schema> ? Record<Key, z.output<Schema>> : unknown;

export type RequestOf<Name extends EndpointName> = Part<Name, "params"> & Part<Name, "query"> & Part<Name, "body">;
export type ReplyOf<Name extends EndpointName> = z.output<Endpoints[Name]["reply"]>;
