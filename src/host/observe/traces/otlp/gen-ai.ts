import { hash } from "node:crypto";
import { type Attributes, type SpanContext, SpanKind, SpanStatusCode, TraceFlags } from "@opentelemetry/api";
import { millisToHrTime } from "@opentelemetry/core";
import type { ReadableSpan } from "@opentelemetry/sdk-trace";
import type { Span, Trace } from "../../../../protocol/traces.ts";
import type { Tokens } from "../../../../protocol/usage.ts";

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
export function toGenAiSpans(
  trace: Trace,
  source: Pick<ReadableSpan, "resource" | "instrumentationScope">,
): ReadableSpan[] {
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
  return {
    name: `belay.${kind === "model" ? "attempt" : kind}`,
    startedAt,
    durationMs,
    error,
    attributes,
  };
}

function errorOf(result: string): string | undefined {
  return result === "ok" || result === "canceled" ? undefined : result;
}
