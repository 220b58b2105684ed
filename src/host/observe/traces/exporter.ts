import { hash } from "node:crypto";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { type Attributes, type SpanContext, SpanKind, SpanStatusCode, TraceFlags } from "@opentelemetry/api";
import { millisToHrTime } from "@opentelemetry/core";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Span, Trace } from "../../../protocol/traces.ts";
import type { Tokens } from "../../../protocol/usage.ts";
import { type Network, openNetwork } from "../../models/network.ts";
import type { Collector } from "./collector.ts";

const MAX_PENDING = 64;
const SPANS_PER_REQUEST = 512;
const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [1000, 5000];
const LONGEST_RETRY_AFTER_MS = 60_000;
const CLOSING_GRACE_MS = 1500;
/** As OTLP/HTTP lists them. */
const RETRIABLE = [429, 502, 503, 504];

/** Where the conventions' name for a provider is not its route's. */
const PROVIDERS = new Map([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["google", "gcp.gemini"],
  ["google-vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["moonshotai", "moonshot_ai"],
  ["moonshotai-cn", "moonshot_ai"],
  ["xai", "x_ai"],
]);

interface Refusal {
  error: BelayError;
  /** The least wait before another try. Absent: there is no point in one. */
  waitMs?: number;
}

/**
 * Sends finished runs to a collector. Nothing waits for it but `close`, and that not for long. OpenTelemetry's own
 * exporter would send the headers in this process's variables to any collector, also to the one in config.json.
 */
export class Exporter {
  readonly #network: Network;
  readonly #version: string;
  readonly #pending = new Set<Promise<void>>();
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();

  constructor(env: NodeJS.ProcessEnv, version: string) {
    this.#network = openNetwork(env, `Belay/${version}`);
    this.#version = version;
  }

  async send(collector: Collector, readTrace: () => Trace): Promise<void> {
    if (this.#pending.size >= MAX_PENDING) throw failure("OTLP_BACKLOG", say("diagnostics.collectorBacklog"));

    const sending = this.#send(collector, readTrace);
    this.#pending.add(sending);
    await sending.finally(() => this.#pending.delete(sending));
  }

  /** A pause before a retry ends at once, for one last try. */
  async close(): Promise<void> {
    this.#closing.abort();
    const limit = setTimeout(() => this.#closed.abort(), CLOSING_GRACE_MS);
    await Promise.allSettled(this.#pending);
    clearTimeout(limit);
    await this.#network.close();
  }

  async #send(collector: Collector, readTrace: () => Trace): Promise<void> {
    // Whoever waits for the run hears of its end first.
    await setImmediate();
    const spans = toGenAiSpans(readTrace(), this.#version, collector);

    for (let start = 0; start < spans.length; start += SPANS_PER_REQUEST) {
      const body = JsonTraceSerializer.serializeRequest(spans.slice(start, start + SPANS_PER_REQUEST));
      await this.#deliver(collector, body as RequestInit["body"]);
    }
  }

  async #deliver(collector: Collector, body: RequestInit["body"]): Promise<void> {
    const { signal } = this.#closing;
    for (let retry = 0; ; retry++) {
      const refusal = await this.#post(collector, body);
      if (!refusal) return;

      const { error, waitMs = Number.POSITIVE_INFINITY } = refusal;
      const delayMs = Math.max(RETRY_DELAYS_MS[retry] ?? Number.POSITIVE_INFINITY, waitMs);
      if (delayMs > LONGEST_RETRY_AFTER_MS || (signal.aborted && (retry > 0 || waitMs > 0))) throw error;
      await sleep(delayMs, undefined, { signal }).catch(() => {});
    }
  }

  async #post({ url, headers }: Collector, body: RequestInit["body"]): Promise<Refusal | undefined> {
    const signal = AbortSignal.any([this.#closed.signal, AbortSignal.timeout(TIMEOUT_MS)]);
    try {
      const init = { method: "POST", headers: { ...headers, "content-type": "application/json" }, body, signal };
      const response = await this.#network.fetch(url, init);
      await response.body?.cancel();
      if (response.ok) return undefined;

      const { status } = response;
      const waitMs = RETRIABLE.includes(status) ? Number(response.headers.get("retry-after")) * 1000 || 0 : undefined;
      return { error: failure("OTLP_REFUSED", say("diagnostics.collectorRefused", { status }), status), waitMs };
    } catch (cause) {
      if (cause instanceof BelayError) throw cause;
      const code = signal.aborted ? "OTLP_TIMEOUT" : "OTLP_UNREACHABLE";
      return { error: failure(code, say("diagnostics.collectorSilent"), undefined, cause), waitMs: 0 };
    }
  }
}

function failure(code: string, message: Text, status?: number, cause?: unknown): BelayError {
  return new BelayError({ layer: "host", code, message, status }, { cause });
}

interface SpanTree {
  name: string;
  kind?: SpanKind;
  startedAt: number;
  durationMs: number;
  attributes: Attributes;
  /** The class of its failure. */
  error?: string;
  children?: SpanTree[];
}

/** A run under OpenTelemetry's GenAI names. The trace id is the run's id, so each leads to the other. */
function toGenAiSpans(trace: Trace, version: string, collector: Collector): ReadableSpan[] {
  const resource = resourceFromAttributes({
    "service.name": "belay",
    "service.version": version,
    ...collector.resource,
  });
  const source = { resource, instrumentationScope: { name: "belay", version } };
  const traceId = trace.runId.replaceAll("-", "");
  const spans: ReadableSpan[] = [];

  function add(tree: SpanTree, parentSpanContext?: SpanContext): void {
    const { name, kind = SpanKind.INTERNAL, startedAt, durationMs, error, children = [] } = tree;
    const spanId = hash("sha256", `${traceId}/${spans.length}`).slice(0, 16);
    const context = { traceId, spanId, traceFlags: TraceFlags.SAMPLED };
    const attributes = { ...tree.attributes, "gen_ai.conversation.id": trace.conversationId, "error.type": error };

    spans.push({
      ...source,
      ...{ name, kind, parentSpanContext, ended: true },
      spanContext: () => context,
      startTime: millisToHrTime(startedAt),
      endTime: millisToHrTime(startedAt + durationMs),
      duration: millisToHrTime(durationMs),
      status: { code: error ? SpanStatusCode.ERROR : SpanStatusCode.UNSET },
      attributes: Object.fromEntries(Object.entries(attributes).filter(([, value]) => value !== undefined)),
      ...{ links: [], events: [], droppedAttributesCount: 0, droppedEventsCount: 0, droppedLinksCount: 0 },
    });
    for (const child of children) add(child, context);
  }

  add(describeRun(trace));
  return spans;
}

function describeRun(trace: Trace): SpanTree {
  const { agent, startedAt, durationMs, result, failure, spans } = trace;
  const steps = Map.groupBy(spans, ({ step }) => step);
  const alone = steps.get(undefined) ?? [];
  steps.delete(undefined);

  return {
    name: `invoke_agent ${agent}`,
    ...{ startedAt, durationMs },
    error: result === "failed" || result === "interrupted" ? (failure?.code ?? result) : undefined,
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      "belay.run.id": trace.runId,
      "belay.run.kind": trace.kind,
      "belay.turn": trace.turn,
      "belay.runtime.id": trace.runtimeId ?? undefined,
      "belay.runtime.generation": trace.generation,
      "belay.result": result,
    },
    children: [
      ...Array.from(steps.values(), describeStep),
      ...alone.map((span) => (span.kind === "tool" ? describeCall(span) : describeOwn(span))),
    ],
  };
}

/** The conventions want one span for a request with all its retries. Those are its children. */
function describeStep(spans: Span[]): SpanTree {
  const attempts = spans.filter(({ kind }) => kind === "model");
  const [first, last] = [spans[0], spans.at(-1)] as [Span, Span];
  const { route = "", model, result, purpose, firstTokenMs, ...final } = attempts.at(-1) ?? last;
  const sum = (kind: keyof Tokens): number => attempts.reduce((total, { tokens }) => total + (tokens?.[kind] ?? 0), 0);

  return {
    name: `chat ${model}`,
    kind: SpanKind.CLIENT,
    startedAt: first.startedAt,
    durationMs: last.startedAt + last.durationMs - first.startedAt,
    error: errorOf(result),
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": PROVIDERS.get(route) ?? route,
      "gen_ai.request.model": model,
      "gen_ai.request.stream": true,
      "gen_ai.response.time_to_first_chunk":
        firstTokenMs === undefined ? undefined : (final.startedAt - first.startedAt + firstTokenMs) / 1000,
      "gen_ai.usage.input_tokens": sum("input") + sum("cacheRead") + sum("cacheWrite"),
      "gen_ai.usage.output_tokens": sum("output"),
      "gen_ai.usage.cache_read.input_tokens": sum("cacheRead"),
      "gen_ai.usage.cache_write.input_tokens": sum("cacheWrite"),
      "belay.usage.estimated": attempts.some(({ estimated }) => estimated),
      "belay.route": route,
      "belay.purpose": purpose,
      "belay.request.id": final.requestId,
      "belay.result": result,
    },
    children: spans.length > 1 ? spans.map(describeOwn) : [],
  };
}

function describeCall({ name, startedAt, durationMs, result, extension, ...call }: Span): SpanTree {
  return {
    name: `execute_tool ${name}`,
    ...{ startedAt, durationMs },
    error: result === "failed" || result === "indeterminate" ? result : undefined,
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.id": call.toolCallId,
      "gen_ai.tool.type": "function",
      "belay.message.id": call.messageId,
      "belay.operation.id": call.operationId,
      "belay.decided_by": call.decidedBy,
      "belay.extension.name": extension?.name,
      "belay.extension.source": extension?.source,
      "belay.extension.version": extension?.version,
      "belay.result": result,
    },
  };
}

/** What the conventions have no name for. */
function describeOwn({ kind, name, startedAt, durationMs, result, route, status, requestId }: Span): SpanTree {
  const attributes: Attributes = {
    "belay.subject": name,
    "belay.route": route,
    "belay.request.id": requestId,
    "belay.result": result,
    "http.response.status_code": status,
  };
  const error = kind === "model" || kind === "checkpoint" ? errorOf(result) : undefined;
  return { name: `belay.${kind === "model" ? "attempt" : kind}`, startedAt, durationMs, error, attributes };
}

function errorOf(result: string): string | undefined {
  return result === "ok" || result === "canceled" ? undefined : result;
}
