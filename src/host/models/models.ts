import type { Api, AssistantMessage, Message, Model, ThinkingLevel } from "@earendil-works/pi-ai";
import type { ModelChoice } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import type { Retry } from "../../protocol/retries.ts";
import type { Cost } from "../../protocol/route-config.ts";
import type { Attempt } from "../../protocol/usage.ts";
import type { RouteSetup } from "./setup.ts";

/** The only way to a provider. */
export interface Models {
  setup: RouteSetup;
  /**
   * Finds `ROUTE/MODEL`, or the default. Throws a `BelayError` that says what is missing: a route, model or key. Its
   * context window is the one that the server tells or a refusal named. Learning it can mean loading the model, which
   * `checkOnly` leaves out and `signal` stops waiting for.
   */
  resolve(ref?: string, options?: { checkOnly?: boolean; signal?: AbortSignal }): Promise<ResolvedModel>;
  /**
   * Gets one reply, with the retries, accounts and fallback models that it takes. Never rejects: a failure or an abort
   * is a reply whose `stopReason` says so. Call ids in a reply are unique.
   */
  request(request: ModelRequest, listener: ReplyListener): Promise<ModelReply>;
  /** The price that the person gave a model, whether or not the model can be used now. */
  typedPrice(routeId: string, modelId: string): Promise<Required<Cost> | undefined>;
  close(): Promise<void>;
}

export interface ResolvedModel {
  choice: ModelChoice;
  /** Pi's description, with no key and no headers, so extensions may have it. Replies carry its provider, API and id. */
  definition: Model<Api>;
  /** Whether the cost of its requests will be known, from its price or from the provider. */
  priced: boolean;
}

export interface ModelRequest {
  model: ResolvedModel;
  /** Pi's transcript: the system prompt and the tools are in its system messages. */
  messages: Message[];
  reasoning?: ThinkingLevel;
  maxTokens?: number;
  sessionId?: string;
  signal: AbortSignal;
  /** One request and no more, for what is not worth waiting for. Its failure starts no cooldown. */
  once?: boolean;
}

/** Its methods never throw. */
export interface ReplyListener {
  /** `block` is the place of the text or thinking in the reply's content. */
  onDelta(kind: "text" | "thinking", block: number, text: string): void;
  /** A request has ended, in whatever way. */
  onAttempt(attempt: Attempt): void;
  /** Comes before each wait. After one of the step layer, what was streamed so far is void. */
  onRetry(retry: Retry): void;
  /** From here on, this fallback model answers. What was streamed so far is void. */
  onFallback(model: ResolvedModel): void;
  /** Something that the person should know, such as a move to another account. A run shows the same text once. */
  onNotice(text: Text): void;
}

export const UNHEARD: ReplyListener = { onDelta() {}, onAttempt() {}, onRetry() {}, onFallback() {}, onNotice() {} };

export interface ModelReply {
  message: AssistantMessage;
  /** Present when `stopReason` is `error`. */
  failure?: Failure;
}
