import type { Api, AssistantMessage, Message, Model, ThinkingLevel } from "@earendil-works/pi-ai";
import type { ModelChoice } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ProviderInfo, RouteAddress, RouteInfo, RouteInput } from "../../protocol/models.ts";

/** The only way to a provider. */
export interface Models {
  listRoutes(): Promise<RouteInfo[]>;
  listProviders(): Promise<ProviderInfo[]>;
  discoverModels(address: RouteAddress): Promise<string[]>;
  saveRoute(id: string, input: RouteInput): Promise<RouteInfo>;
  /** Finds `ROUTE/MODEL`, or the default. Throws a `BelayError` that says what is missing: a route, model or key. */
  resolve(ref?: string): Promise<ResolvedModel>;
  /** Never rejects: a failure or an abort is a reply whose `stopReason` says so. Call ids in a reply are unique. */
  request(request: ModelRequest, listener: ReplyListener): Promise<ModelReply>;
  close(): Promise<void>;
}

export interface ResolvedModel {
  choice: ModelChoice;
  /** Pi's description, with no key and no headers, so the worker may have it. Replies carry its provider, API and id. */
  definition: Model<Api>;
}

export interface ModelRequest {
  model: ResolvedModel;
  /** Pi's transcript: the system prompt and the tools are in its system messages. */
  messages: Message[];
  reasoning?: ThinkingLevel;
  maxTokens?: number;
  sessionId?: string;
  signal: AbortSignal;
}

export interface ReplyListener {
  /** `block` is the place of the text or thinking in the reply's content. */
  onDelta(kind: "text" | "thinking", block: number, text: string): void;
}

export interface ModelReply {
  message: AssistantMessage;
  /** Present when `stopReason` is `error`. */
  failure?: Failure;
}
