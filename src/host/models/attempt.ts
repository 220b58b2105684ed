import { addAbortListener } from "node:events";
import type {
  Api,
  AssistantMessage,
  Message,
  Model,
  ProviderStreams,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { type Failure, toFailure } from "../../protocol/failure.ts";
import { mapText, say, textIn, worded } from "../../protocol/phrases/say.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { ApiName } from "../../protocol/route-config.ts";
import type { Cause } from "../../protocol/usage.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { isLoopback } from "../sandbox/boundary/hosts.ts";
import type { Account } from "./accounts.ts";
import { type Adjustments, adjustTo, replyLimitOf } from "./adjustments.ts";
import { type Complaint, readComplaint } from "./complaints.ts";
import type { ModelParts } from "./create.ts";
import { type Exchange, recordingFetch, requestIdOf } from "./exchange.ts";
import { findNamedWindow } from "./failure-classes.ts";
import { explainFailure, quoteSafely } from "./failures.ts";
import type { ModelReply, ModelRequest, ReplyListener } from "./models.ts";
import { hasPrice, shareOfPrice } from "./prices.ts";
import { ChunkMender } from "./quirks/chunks.ts";
import { wasCut } from "./quirks/cut-context.ts";
import { isFromOllamaOpenAi, mayCutSilently, throughOllama } from "./quirks/ollama.ts";
import { compatOf, dropThinkingLevel, mendPayload } from "./quirks/payload.ts";
import { withExtras, withoutSignatures } from "./quirks/signatures.ts";
import { ThinkTags } from "./quirks/think-tags.ts";
import type { Dialect } from "./quirks/tool-schemas.ts";
import { offerTools } from "./quirks/tools.ts";
import { alwaysStreaming } from "./quirks/whole-replies.ts";
import {
  abortedReply,
  countTokens,
  failedReply,
  isEmpty,
  withUniqueCallIds,
  withUnusableCallsVoid,
} from "./replies.ts";
import type { Policy } from "./requester.ts";
import { configuredModel, modelForAccount, type Route, type Target } from "./routes.ts";
import { limitsOf, makerOf, queueSecondsOf } from "./vendors.ts";

const DEFAULT_IDLE_SECONDS = 300;
/** Without a graphics card, a server reads a few tokens a second, and a retry would only make it start again. */
const LOCAL_IDLE_SECONDS = 1800;
const UNSEEN_THINKING_SECONDS = 1200;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const LONGEST_REPLY_CHARACTERS = 8_000_000;
const MOST_REPLY_PARTS = 512;
const MOST_ADJUSTMENTS = 10;
const ADJUSTABLE = ["INVALID_REQUEST", "CONTEXT_WINDOW_EXCEEDED", "QUOTA"];
const SMALL_WINDOW = 32_768;
const ESTIMATE_MARGIN = 1.15;
const SHORTEST_REPLY_TOKENS = 256;

type Adapter = Pick<ProviderStreams, "streamSimple">;

const ADAPTERS: Record<ApiName, () => Promise<Adapter>> = {
  "openai-completions": () => import("@earendil-works/pi-ai/api/openai-completions"),
  "openai-responses": () => import("@earendil-works/pi-ai/api/openai-responses"),
  "anthropic-messages": () => import("@earendil-works/pi-ai/api/anthropic-messages"),
  "azure-openai-responses": () => import("@earendil-works/pi-ai/api/azure-openai-responses"),
  "google-generative-ai": () => import("@earendil-works/pi-ai/api/google-generative-ai"),
  "mistral-conversations": () => import("@earendil-works/pi-ai/api/mistral-conversations"),
};

/** One question to one model. */
export interface Step extends Target, ModelParts {
  policy: Policy;
  request: ModelRequest;
  listener: ReplyListener;
}

interface Attempt extends Step {
  account: Account | undefined;
  adjustments: Adjustments;
  cause: Cause;
  waitedMs: number;
  /** Called once, when the first text, thinking or call arrives. */
  onOutput(): void;
}

export interface Outcome {
  reply: ModelReply;
  hadOutput: boolean;
  /** Present when the request failed. */
  complaint?: Complaint;
}

/**
 * Asks with one account, and again at once where a refusal shows how the request must differ. That is remembered only if
 * it has helped. Throws only if it was stopped before a request.
 */
export async function attemptRequest(first: Omit<Attempt, "adjustments">): Promise<Outcome> {
  const { route, model, request, learnt } = first;
  const key = `${route.id}/${model.id} ${route.baseUrl}`;
  let attempt: Attempt = { ...first, adjustments: learnt.get(key) ?? {} };

  for (let count = 0; ; count++) {
    const outcome = await sendOnce(attempt);
    const { reply, complaint, hadOutput } = outcome;
    if (count > 0 && !reply.failure) learnt.set(key, { ...attempt.adjustments, withoutThinking: false });

    const mayHelp =
      complaint && !hadOutput && count < MOST_ADJUSTMENTS && ADJUSTABLE.includes(reply.failure?.code ?? "");
    const adjustments = mayHelp && adjustTo(complaint, request, attempt.adjustments);
    if (!adjustments) return outcome;
    attempt = { ...attempt, adjustments, cause: "adjusted", waitedMs: 0 };
  }
}

/** Exactly one request, which it reports to the listener. */
async function sendOnce(attempt: Attempt): Promise<Outcome> {
  const { route, model, account, request, listener, cause, waitedMs } = attempt;
  await yieldToEventLoop();
  request.signal.throwIfAborted();

  const exchange: Exchange = { headers: {} };
  const estimatedInput = estimateContextTokens(request.messages).tokens;
  const sent = performance.now();
  const elapsedMs = (): number => Math.round(performance.now() - sent);
  let firstTokenMs: number | undefined;
  let unforeseen: Failure | undefined;

  function onOutput(): void {
    if (firstTokenMs !== undefined) return;
    firstTokenMs = elapsedMs();
    attempt.onOutput();
  }

  const message = await streamReply({ ...attempt, model: tailorModel(attempt), onOutput }, exchange).catch((error) => {
    const failure = toFailure(error);
    unforeseen = worded({
      ...failure,
      message: mapText(textIn(failure, "message"), (words) => quoteSafely(words, account)),
    });
    return emptyReply(model, "error");
  });
  const durationMs = elapsedMs();
  const hadOutput = firstTokenMs !== undefined;
  const { cost, ...tokens } = await countTokens(model, message, estimatedInput, hadOutput);
  const billed = message.usage.cost.totalFromProvider ? message.usage.cost.total : undefined;

  exchange.stopReason = message.rawStopReason;
  const isStopped = request.signal.aborted;
  const failure = isStopped ? undefined : (unforeseen ?? findFailure(attempt, exchange, message, estimatedInput));
  if (failure?.code === "CONTEXT_WINDOW_EXCEEDED") {
    attempt.windows.noteRefusal(attempt, findNamedWindow(exchange.body ?? failure.message));
  }

  const requestId = requestIdOf(exchange);
  listener.onAttempt({
    ...tokens,
    route: route.id,
    model: model.id,
    account: account?.label,
    cause,
    cost: billed ?? (hasPrice(attempt) ? cost * shareOfPrice(attempt, Date.now() - durationMs, Date.now()) : null),
    estimatedInput,
    waitedMs,
    firstTokenMs,
    durationMs,
    outcome: isStopped ? "canceled" : (failure?.code ?? "ok"),
    status: failure?.status,
    requestId: failure?.requestId ?? (requestId && quoteSafely(requestId, account)),
  });

  if (!failure) return { reply: isStopped ? abortedReply(message) : { message }, hadOutput };
  const complaint = readComplaint(exchange, message.errorMessage ?? "");
  return { reply: failedReply(message, failure), hadOutput, complaint };
}

function findFailure(
  { route, model, account, request }: Attempt,
  exchange: Exchange,
  message: AssistantMessage,
  inputTokens: number,
): Failure | undefined {
  const peer = { name: route.name, baseUrl: account?.endpoint ?? route.baseUrl, account };
  if (exchange.overrun) return explainFailure(peer, exchange, "", "ENDLESS_REPLY");
  if (message.stopReason === "error" || message.stopReason === "aborted") {
    const failure = explainFailure(peer, exchange, message.errorMessage ?? "");

    // A summary would not help where images make up the bytes. They are left out after a rejection.
    const isForBytes = failure.status === 413 && !findNamedWindow(failure.message);
    if (isForBytes && failure.code === "CONTEXT_WINDOW_EXCEEDED" && request.messages.some(hasImage)) {
      return explainFailure(peer, exchange, "", "INVALID_REQUEST");
    }

    // A request that cannot have fitted was refused for its size, in whatever words.
    const isRejection = failure.code === "INVALID_REQUEST" && [400, 422].includes(failure.status ?? 0);
    const isOverflow = isRejection && inputTokens > model.contextWindow;
    return isOverflow ? explainFailure(peer, exchange, "", "CONTEXT_WINDOW_EXCEEDED") : failure;
  }
  if (message.stopReason !== "length" && isEmpty(message)) return explainFailure(peer, exchange, "", "EMPTY_RESPONSE");
  return undefined;
}

function hasImage({ content }: Message): boolean {
  return Array.isArray(content) && content.some(({ type }) => type === "image");
}

function tailorModel({ route, model, account, adjustments }: Attempt): Model<Api> {
  const { thinkTags: _, ...compat } = route.config.compat ?? {};
  const placed = modelForAccount(route, model, account);
  const maxTokens = Math.min(model.maxTokens, replyLimitOf(adjustments) ?? model.maxTokens);
  return { ...placed, maxTokens, compat: { ...model.compat, ...compatOf(placed, adjustments), ...compat } };
}

function dialectOf({ route, model }: Attempt): Dialect {
  if (model.api.startsWith("google-") || makerOf(model) === "google") return "gemini";
  return route.provider && !route.isServer ? "hosted" : "portable";
}

async function streamReply(attempt: Attempt, exchange: Exchange): Promise<AssistantMessage> {
  const { route, model, policy, request, listener, adjustments } = attempt;
  // Not `AbortSignal.any`, which is slow to ask, and is asked for every line of the stream.
  const ending = new AbortController();
  const { signal } = ending;
  using _onStop = addAbortListener(request.signal, () => ending.abort(request.signal.reason));
  const { adapter, options } = await loadAdapter(attempt, signal);
  const wire = await wireOptions(attempt, exchange, signal);

  function end(why: Partial<Exchange>): void {
    Object.assign(exchange, why);
    ending.abort();
  }

  // Only content counts as life. A server that sends nothing but keep-alives or empty events is silent. But a model that
  // has said that it is thinking may show nothing of it for many minutes.
  let thinkingSince = Number.NEGATIVE_INFINITY;
  const mayThinkUnseen = (): boolean => performance.now() - thinkingSince < UNSEEN_THINKING_SECONDS * 1000;
  const silentSeconds = idleSecondsOf(route);
  const idle = setTimeout(() => (mayThinkUnseen() ? idle.refresh() : end({ silentSeconds })), silentSeconds * 1000);
  const { longestReplySeconds } = policy;
  const overdue = setTimeout(
    () => end({ overrun: say("models.seconds", { seconds: longestReplySeconds }) }),
    longestReplySeconds * 1000,
  );

  const isChat = model.api === "openai-completions";
  const tags = new ThinkTags(route.config.compat?.thinkTags ?? isChat, (...delta) => listener.onDelta(...delta));
  const closedCalls = new Set<number>();
  const mender = new ChunkMender();
  let characters = 0;
  let mayBeCut = false;

  try {
    const transcript = withoutSignatures(adjustments.staleSignatures, request.messages);
    const { messages, notices, restoreNames } = offerTools(
      transcript,
      dialectOf(attempt),
      limitsOf(model).tools,
      adjustments,
    );
    const level = request.reasoning ?? "off";
    const isLevelRefused = adjustments.refusedLevels?.includes(level);
    if (isLevelRefused) notices.push(say("models.thinkingRefused", { level }));

    const limits = fitReply(attempt);
    const stream = adapter.streamSimple({ ...model, ...limits }, { messages } as TranscriptContext, {
      ...options,
      ...wire,
      headers: { ...options.headers, ...attempt.account?.headers },
      signal,
      reasoning: adjustments.withoutThinking ? undefined : request.reasoning,
      maxTokens: limits?.maxTokens ?? (request.maxTokens && Math.min(request.maxTokens, model.maxTokens)),
      cacheRetention: adjustments.unknownFields?.includes("cache_control") ? "none" : undefined,
      sessionId: request.sessionId,
      onPayload(payload) {
        mendPayload(payload, model, messages, adjustments);
        if (isLevelRefused) dropThinkingLevel(payload);
        return leavesLengthToServer(attempt) ? dropLengthLimit(payload) : payload;
      },
      onProviderStreamEvent(chunk) {
        if (isChat) mender.mend(chunk);
        if (isFromOllamaOpenAi(chunk)) mayBeCut = true;
      },
    });

    for await (const event of stream) {
      const opensThinking = event.type === "thinking_start" && !route.config.idleTimeoutSeconds;
      thinkingSince = opensThinking ? performance.now() : Number.NEGATIVE_INFINITY;
      if (event.type === "toolcall_end") closedCalls.add(event.contentIndex);
      if (event.type !== "toolcall_start" && !("delta" in event && event.delta)) continue;

      idle.refresh();
      attempt.onOutput();
      if (event.type === "text_delta") tags.push("text", event.contentIndex, event.delta);
      if (event.type === "thinking_delta") tags.push("thinking", event.contentIndex, event.delta);

      if (event.contentIndex >= MOST_REPLY_PARTS) end({ overrun: say("models.parts", { limit: MOST_REPLY_PARTS }) });
      characters += "delta" in event ? event.delta.length : 0;
      if (characters > LONGEST_REPLY_CHARACTERS)
        end({ overrun: say("models.characters", { characters: LONGEST_REPLY_CHARACTERS }) });
    }

    if (mayBeCut) listener.onNotice(mayCutSilently(route));

    const message = withUnusableCallsVoid(await stream.result(), closedCalls);
    // Ollama's count may leave out what it had cached, and it has a warning of its own.
    const isOwnServer = (route.isServer || !route.provider) && !route.ollamaRoot && !mayBeCut;
    if (isOwnServer && wasCut(request.messages, message.usage))
      notices.push(say("models.contextCut", { name: route.name }));
    if (message.stopReason !== "error") for (const notice of notices) listener.onNotice(notice);
    return withUniqueCallIds(restoreNames(withExtras(tags.finish(message), mender.extras)), request.messages);
  } catch (error) {
    ending.abort();
    throw error;
  } finally {
    clearTimeout(idle);
    clearTimeout(overdue);
  }
}

export function idleSecondsOf(route: Pick<Route, "id" | "config" | "isServer" | "baseUrl">): number {
  const { id, config, isServer, baseUrl } = route;
  const isLocal = isServer && URL.canParse(baseUrl) && isLoopback(new URL(baseUrl));
  const usual = queueSecondsOf({ provider: id, baseUrl }) ?? DEFAULT_IDLE_SECONDS;
  return config.idleTimeoutSeconds ?? (isLocal ? LOCAL_IDLE_SECONDS : usual);
}

/**
 * Pi's adapters keep 4,096 tokens of the window free, which leaves a small one a reply of one token. They leave the
 * limit alone for a window of 0.
 */
function fitReply({ model, request }: Attempt): Pick<Model<Api>, "contextWindow" | "maxTokens"> | undefined {
  if (model.contextWindow >= SMALL_WINDOW) return undefined;

  const room = model.contextWindow - Math.ceil(estimateContextTokens(request.messages).tokens * ESTIMATE_MARGIN);
  const wanted = Math.min(request.maxTokens ?? model.maxTokens, model.maxTokens);
  return { contextWindow: 0, maxTokens: Math.min(wanted, Math.max(room, SHORTEST_REPLY_TOKENS)) };
}

async function wireOptions(attempt: Attempt, exchange: Exchange, signal: AbortSignal): Promise<SimpleStreamOptions> {
  const { route, model, network, account, userAgent, listener } = attempt;
  const common = { maxRetries: 0, timeoutMs: LONGEST_TIMER_MS, identity: { userAgent: { custom: userAgent } } };

  const send = recordingFetch(network, exchange, account !== undefined);
  if (model.api === "bedrock-converse-stream") {
    (await import("./quirks/bedrock.ts")).sendThrough(send, signal);
    // The adapter would set up a proxy of its own, and refuses some kinds.
    return { ...common, env: { no_proxy: "*" } };
  }

  const root = route.ollamaRoot;
  if (!root) return { ...common, fetch: alwaysStreaming(send) };

  if (model.api === "openai-completions" && model.baseUrl === `${root}/v1`) {
    return { ...common, fetch: throughOllama(send, root, configuredModel(route, model.id)?.contextWindow) };
  }
  listener.onNotice(mayCutSilently(route));
  return { ...common, fetch: send };
}

/** A guessed limit on the reply makes some servers refuse every request, where they would have chosen well. */
function leavesLengthToServer({ route, model, request, adjustments }: Attempt): boolean {
  const isTold = configuredModel(route, model.id)?.maxTokens || request.maxTokens || replyLimitOf(adjustments);
  return model.api === "openai-completions" && (route.isServer || !route.provider) && !isTold;
}

function dropLengthLimit(payload: unknown): unknown {
  return { ...(payload as object), max_tokens: undefined, max_completion_tokens: undefined };
}

/** The code that speaks the model's API, and the options that carry the key in the way that its provider wants. */
async function loadAdapter(
  { route: { provider }, model, account, env }: Attempt,
  signal: AbortSignal,
): Promise<{ adapter: Adapter; options: SimpleStreamOptions }> {
  // Always a key, so that no adapter goes looking for ambient credentials.
  const key = account?.key ?? "none";
  if (!provider?.getModels().some(({ api }) => api === model.api)) {
    return { adapter: await ADAPTERS[model.api as ApiName](), options: { apiKey: key } };
  }

  const resolved = await provider.auth.apiKey?.resolve({
    credential: { type: "api_key", key },
    ctx: { env: async (name) => env[name], fileExists: async () => false },
    signal,
  });
  const { apiKey, headers } = resolved?.auth ?? { apiKey: key };
  return { adapter: provider, options: { apiKey, headers, env: resolved?.env } };
}
