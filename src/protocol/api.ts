import { z } from "zod";
import { changeEndpoints } from "./endpoints/changes.ts";
import { channelEndpoints } from "./endpoints/channels.ts";
import { conversationEndpoints } from "./endpoints/conversations.ts";
import { diagnosticEndpoints } from "./endpoints/diagnostics.ts";
import { draftEndpoints } from "./endpoints/drafts.ts";
import { extensionEndpoints } from "./endpoints/extensions.ts";
import { fileEndpoints } from "./endpoints/files.ts";
import { hostEndpoints } from "./endpoints/host.ts";
import { inboxEndpoints } from "./endpoints/inbox.ts";
import { libraryEndpoints } from "./endpoints/library.ts";
import { mcpEndpoints } from "./endpoints/mcp.ts";
import { memoryEndpoints } from "./endpoints/memory.ts";
import { routeEndpoints } from "./endpoints/routes.ts";
import { safetyEndpoints } from "./endpoints/safety.ts";
import { scheduleEndpoints } from "./endpoints/schedules.ts";
import { skillEndpoints } from "./endpoints/skills.ts";
import { subagentEndpoints } from "./endpoints/subagents.ts";
import { traceEndpoints } from "./endpoints/traces.ts";
import { usageEndpoints } from "./endpoints/usage.ts";
import { webSearchEndpoints } from "./endpoints/web-search.ts";
import { Failure } from "./failure.ts";

export type { Endpoint } from "./endpoints/endpoint.ts";
export type { AgentInfo, FolderListing, SandboxStatus, Status } from "./status.ts";

/** Room for the longest message, even with every character escaped. */
export const MAX_BODY_BYTES = 8 * 2 ** 20;

/** The body of every reply that is not a success. */
export const ErrorReply = z.object({ error: Failure });
export type ErrorReply = z.infer<typeof ErrorReply>;

/** What the status of such a reply means. */
export const FAILURE_STATUSES = {
  400: "Bad input or configuration",
  401: "The token is missing or wrong",
  403: "A foreign `Host` or `Origin`, or a file outside the conversation's folders",
  404: "`NOT_FOUND`",
  409: "`BUSY` or `CONFLICT`",
  413: `The body is larger than ${MAX_BODY_BYTES / 2 ** 20} MiB, or than the limit of an upload or an import`,
  429: "Too many sockets are open, or too many of a webhook's requests wait",
  500: "Belay failed",
  502: "A provider failed",
};

/** The HTTP API. The server's handlers, the client's calls and the OpenAPI document all derive from this table. */
export const endpoints = {
  ...hostEndpoints,
  ...routeEndpoints,
  ...conversationEndpoints,
  ...inboxEndpoints,
  ...channelEndpoints,
  ...scheduleEndpoints,
  ...safetyEndpoints,
  ...changeEndpoints,
  ...draftEndpoints,
  ...fileEndpoints,
  ...diagnosticEndpoints,
  ...usageEndpoints,
  ...traceEndpoints,
  ...skillEndpoints,
  ...subagentEndpoints,
  ...mcpEndpoints,
  ...memoryEndpoints,
  ...webSearchEndpoints,
  ...libraryEndpoints,
  ...extensionEndpoints,
};

type Endpoints = typeof endpoints;
export type EndpointName = keyof Endpoints;

type Part<Name extends EndpointName, Key extends string> =
  Endpoints[Name] extends Record<Key, infer Schema> ? Record<Key, z.output<Schema>> : unknown;

export type RequestOf<Name extends EndpointName> = Part<Name, "params"> & Part<Name, "query"> & Part<Name, "body">;
export type ReplyOf<Name extends EndpointName> = z.output<Endpoints[Name]["reply"]>;

/** One function for each endpoint: `api.sendMessage({ params: { conversationId }, body: { text } })`. */
export type Api = { [Name in EndpointName]: (request: RequestOf<Name>) => ReplyOf<Name> | Promise<ReplyOf<Name>> };
