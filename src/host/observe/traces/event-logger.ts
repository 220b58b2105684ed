import type { Event } from "../../../protocol/events.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Span } from "../../../protocol/traces.ts";
import type { Log } from "../../base/log/log.ts";
import type { Fields } from "../../base/redact.ts";
import type { Store } from "../../store/store.ts";
import { nameTool, RUNNING, SpanBuilder } from "./spans.ts";

interface FollowedRun {
  builder: SpanBuilder;
  runId: RunId;
  startedAt: number;
  /** Its process died, so nobody knows how long what it left open took. */
  recovered: boolean;
  /** What every record of the run has. Its route and model are those that were asked last. */
  context: Fields;
}

/** Writes a log record for each event that this process stores. */
export class EventLogger {
  readonly #store: Store;
  readonly #log: Log;
  readonly #runs = new Map<ConversationId, FollowedRun>();

  constructor(store: Store, log: Log) {
    this.#store = store;
    this.#log = log;
  }

  /** For a record that names a run which is going on, or its conversation or one of its operations. */
  contextOf({ event, conversationId, runId, correlationId, operationId }: Fields): Fields | undefined {
    const wanted = runId ?? correlationId;
    for (const [id, run] of this.#runs) {
      if (wanted ? wanted === run.runId : !event && id === conversationId) return run.context;
      if (!wanted && operationId && run.builder.spans.some((span) => span.operationId === operationId))
        return run.context;
    }
    return undefined;
  }

  record(event: Event): void {
    // A run with no runtime is a copy, made by a fork or an import.
    if (event.type === "message.delta" || (event.runId && !event.runtimeId)) return;

    const { type, seq, conversationId, runtimeId, generation, runId, turn } = event;
    const envelope = { seq, runtimeId, generation, conversationId, runId, turn };
    const run = this.#follow(event);
    let own: Span | undefined;

    for (const span of (run?.builder ?? new SpanBuilder()).apply(event)) {
      if (span.kind === "checkpoint") this.#log.info({ event: "checkpoint", ...envelope, ...describeSpan(span) });
      else own = span;
    }
    if (run && own?.kind === "model") run.context = { ...run.context, route: own.route, model: own.model };

    const timed = own && { ...describeSpan(own), ...(run?.recovered && { durationMs: undefined }) };
    for (const facts of describeEvent(event, run)) {
      this.#log.info({ event: type, ...envelope, ...facts, ...timed });
    }
    if (type === "run.ended") this.#runs.delete(conversationId);
  }

  /** A run that another process began, and this one recovers, is first read back from the store. */
  #follow(event: Event): FollowedRun | undefined {
    const { conversationId, runId } = event;
    const known = this.#runs.get(conversationId);
    if (!runId || known?.runId === runId) return runId && known;

    const stored = this.#store.runs.get(runId);
    const events = stored && event.type !== "run.started" ? this.#store.events.ofRun(stored) : [];
    const earlier = events.filter(({ seq }) => seq < event.seq);
    if (!stored || earlier.some(({ type }) => type === "run.ended")) return undefined;

    const builder = new SpanBuilder();
    for (const past of earlier) builder.apply(past);

    const { type: agent, extra } = this.#store.conversation(conversationId);
    const { runtimeId, generation, turn } = earlier[0] ?? event;
    const { id: route, useModel: model } = extra.model;
    const context = { runtimeId, generation, conversationId, runId, turn, agent, route, model };
    const run = { builder, runId, startedAt: stored.startedAt, recovered: earlier.length > 0, context };
    this.#runs.set(conversationId, run);
    return run;
  }
}

function describeSpan(span: Span): Fields {
  const { kind, name, messageId, toolCallId, operationId, decidedBy, waitedMs, extension, result } = span;
  const ending = result === RUNNING ? {} : { durationMs: span.durationMs - (waitedMs ?? 0), waitedMs, result };
  if (kind === "checkpoint") return { phase: name, ...ending };
  if (kind === "dialog") return { extension: name, ...ending };

  if (kind === "model" || kind === "retry") {
    const { route, model, step, purpose, cause, firstTokenMs, tokens, status, requestId } = span;
    return { route, model, step, purpose, attempt: cause, firstTokenMs, ...tokens, status, requestId, ...ending };
  }
  return { tool: name, messageId, toolCallId, operationId, decidedBy, ...describeExtension(extension), ...ending };
}

function describeExtension(stamp: Span["extension"]): Fields | undefined {
  return stamp && { extension: stamp.name, extensionSource: stamp.source, extensionVersion: stamp.version };
}

/** One record each. Fields are picked by name, so what is added to an event later stays out until it is listed here. */
function describeEvent(event: Event, run: FollowedRun | undefined): (Fields | undefined)[] {
  switch (event.type) {
    case "run.started":
      return [{ kind: event.kind, messageId: event.askedIn }];
    case "run.ended": {
      const durationMs = run && (event.abandonedAt ?? event.at) - run.startedAt;
      return [{ durationMs, result: event.outcome, layer: event.failure?.layer, code: event.failure?.code }];
    }
    case "error":
      return [{ layer: event.failure.layer, code: event.failure.code }];
    case "extensions.loaded":
      return event.extensions.map(describeExtension);
    case "message.added": {
      const failure = event.body.type === "notice" ? event.body.content.failure : undefined;
      return [{ messageId: event.messageId, kind: event.body.type, layer: failure?.layer, code: failure?.code }];
    }
    case "message.ended":
      return [{ messageId: event.messageId, result: event.status }];
    case "approval.requested":
      return [{ approvalId: event.approval.id }];
    case "approval.ended":
      return [{ approvalId: event.approvalId }];
    case "effect.resolved":
      return [
        { messageId: event.messageId, tool: nameTool(event.tool), operationId: event.operationId, result: event.state },
      ];
    default:
      return [{}];
  }
}
