import type { AssistantMessage, SimpleStreamOptions, TranscriptContext } from "@earendil-works/pi-ai";
import type { Account } from "./accounts.ts";
import { loadAdapter } from "./adapters.ts";
import { type Exchange, recordingFetch } from "./exchange.ts";
import { explainFailure } from "./failures.ts";
import type { ModelReply, ModelRequest, ReplyListener } from "./models.ts";
import { isLoopback, type Network } from "./network.ts";
import { abortedReply, failedReply, isEmpty, withUniqueCallIds } from "./replies.ts";
import type { Target } from "./routes.ts";

const DEFAULT_IDLE_SECONDS = 300;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Attempt extends Target {
  account: Account | undefined;
  network: Network;
  env: NodeJS.ProcessEnv;
  userAgent: string;
}

/** Exactly one request, with one account. Whoever wants another, or another account, calls again. */
export async function attemptRequest(
  attempt: Attempt,
  request: ModelRequest,
  listener: ReplyListener,
): Promise<ModelReply> {
  const { route, account } = attempt;
  const exchange: Exchange = { headers: {} };
  const message = withUniqueCallIds(await streamReply(attempt, request, listener, exchange));
  if (request.signal.aborted) return abortedReply(message);

  const peer = { name: route.name, baseUrl: route.baseUrl, account };
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    return failedReply(message, explainFailure(peer, exchange, message.errorMessage ?? ""));
  }
  if (message.stopReason !== "length" && isEmpty(message)) {
    return failedReply(message, explainFailure(peer, exchange, "", "EMPTY_RESPONSE"));
  }
  return { message };
}

async function streamReply(
  attempt: Attempt,
  request: ModelRequest,
  listener: ReplyListener,
  exchange: Exchange,
): Promise<AssistantMessage> {
  const ending = new AbortController();
  const signal = AbortSignal.any([request.signal, ending.signal]);
  const { adapter, options } = await loadAdapter(attempt, attempt.account, attempt.env, signal);

  // Only events count as life. A server that sends nothing but keep-alive comments is silent.
  const idleSeconds = attempt.route.config.idleTimeoutSeconds ?? DEFAULT_IDLE_SECONDS;
  const idle = setTimeout(() => {
    exchange.silentSeconds = idleSeconds;
    ending.abort();
  }, idleSeconds * 1000);

  try {
    const stream = adapter.streamSimple(attempt.model, { messages: request.messages } as TranscriptContext, {
      ...options,
      ...wireOptions(attempt, exchange),
      signal,
      reasoning: request.reasoning,
      maxTokens: request.maxTokens,
      sessionId: request.sessionId,
      onPayload: leavesLengthToServer(attempt, request) ? dropLengthLimit : undefined,
      onProviderStreamEvent: () => void idle.refresh(),
    });

    for await (const event of stream) {
      if (event.type === "text_delta") listener.onDelta("text", event.contentIndex, event.delta);
      if (event.type === "thinking_delta") listener.onDelta("thinking", event.contentIndex, event.delta);
    }
    return await stream.result();
  } catch (error) {
    ending.abort();
    throw error;
  } finally {
    clearTimeout(idle);
  }
}

function wireOptions({ model, network, account, userAgent }: Attempt, exchange: Exchange): SimpleStreamOptions {
  const common = { maxRetries: 0, timeoutMs: LONGEST_TIMER_MS, identity: { userAgent: { custom: userAgent } } };

  // Bedrock's client makes its own connections, and reads the proxy variables itself.
  if (model.api === "bedrock-converse-stream") {
    const env = isLoopback(new URL(model.baseUrl)) ? { no_proxy: "*" } : undefined;
    return { ...common, env, onResponse: (response) => void Object.assign(exchange, response) };
  }
  return { ...common, fetch: recordingFetch(network, exchange, account !== undefined) };
}

/** A guessed limit on the reply makes some servers refuse every request, where they would have chosen well. */
function leavesLengthToServer({ route, model }: Attempt, request: ModelRequest): boolean {
  const configured = route.config.models?.find(({ id }) => id === model.id)?.maxTokens;
  return model.api === "openai-completions" && !route.provider && !configured && !request.maxTokens;
}

function dropLengthLimit(payload: unknown): unknown {
  return { ...(payload as object), max_tokens: undefined };
}
