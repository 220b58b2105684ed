import type { Event } from "../../../protocol/events.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { LogRecord, RunSummary, Span, Trace, TraceTarget } from "../../../protocol/traces.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { CaptureFolder } from "../../base/log/capture.ts";
import type { OpenLog } from "../../base/log/log.ts";
import type { Fields } from "../../base/redact.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { ExchangeListener } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import { findCollector } from "./collector.ts";
import type { Exporter } from "./exporter.ts";
import { findTarget, listRuns, readProblems, readTrace } from "./reader.ts";
import { nameTool, RUNNING, SpanBuilder } from "./spans.ts";

const EXPIRY_INTERVAL_MS = 60_000;

/** With the exchanges, these give all that went in and out of a run, also for an agent that asks its own model. */
const CAPTURED_EVENTS = new Set<Event["type"]>([
  "message.added",
  "message.delta",
  "approval.requested",
  "approval.ended",
  "call.started",
  "call.settled",
  "llm/retry",
  "error",
]);

interface TraceParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  store: Store;
  log: OpenLog;
  version: string;
}

/** Logs, captures and exports what this process stores, and reads the traces of all. */
export class Traces {
  readonly onExchange: ExchangeListener;
  readonly #parts: TraceParts;
  readonly #expiry = setInterval(() => this.#expireCapture(), EXPIRY_INTERVAL_MS).unref();
  #exporter: Promise<Exporter> | undefined;

  constructor(parts: TraceParts) {
    const { store, log } = parts;
    this.#parts = parts;
    this.onExchange = captureExchanges(log.capture);

    const logEvent = createEventLogger(store, log);
    store.feed.onOwnEvent((event) => {
      const { type, conversationId, runId, runtimeId } = event;
      if (event.subagent) return;
      if (type !== "message.delta") log.later(() => logEvent(event));
      captureEvent(log.capture, event);
      if (type === "run.ended" && runId && runtimeId) void this.#export(conversationId, runId);
    });
    this.#expireCapture();
  }

  get capture(): CaptureFolder {
    return this.#parts.log.capture;
  }

  list(id: ConversationId): RunSummary[] {
    return listRuns(this.#parts.store, id);
  }

  get(id: RunId): Trace {
    return readTrace(this.#parts.store, id);
  }

  problems(id: RunId): LogRecord[] {
    return readProblems(this.#parts.home, id);
  }

  find(typed: string): TraceTarget {
    this.#parts.log.flush();
    return findTarget(this.#parts.home, this.#parts.store, typed);
  }

  /** Gives exports a moment to finish. Call it after the last run has ended, and before the store closes. */
  async close(): Promise<void> {
    clearInterval(this.#expiry);
    await this.#exporter?.then((exporter) => exporter.close()).catch(() => {});
    this.#parts.log.flush();
  }

  #expireCapture(): void {
    try {
      this.capture.state();
    } catch (error) {
      this.#parts.log.error({ err: error }, "could not delete expired content");
    }
  }

  async #export(conversationId: ConversationId, runId: RunId): Promise<void> {
    const { settings, env, version, log } = this.#parts;
    try {
      const collector = findCollector(() => settings.current().traces, env);
      if (!collector) return;

      this.#exporter ??= import("./exporter.ts").then(({ Exporter }) => new Exporter(env, version));
      await (await this.#exporter).send(collector, () => this.get(runId));
    } catch (error) {
      const { code, status } = toFailure(error);
      // A config.json that cannot be read is reported elsewhere, and may ask for no export at all.
      if (code !== "BAD_CONFIG") log.warn({ event: "export.failed", conversationId, runId, code, status, err: error });
    }
  }
}

function captureEvent(capture: CaptureFolder, event: Event): void {
  if (event.type === "conversation.deleted") capture.forget(event.conversationId);
  if (!CAPTURED_EVENTS.has(event.type) || !event.runtimeId) return;

  capture.write(() => {
    const { at, type, conversationId, runId, turn, ...content } = event;
    return { time: new Date(at).toISOString(), event: type, conversationId, runId, turn, content };
  });
}

/** Each request of a run repeats the one before, so only the messages from the first that differs are written. */
function captureExchanges(capture: CaptureFolder): ExchangeListener {
  const lastAsked = new WeakMap<RunHandle, string[]>();

  return (run, messages, { message: reply, failure }) =>
    capture.write(() => {
      const before = lastAsked.get(run) ?? [];
      const asked = messages.map((message) => JSON.stringify(message));
      lastAsked.set(run, asked);

      const firstNew = asked.findIndex((message, index) => message !== before[index]);
      const repeated = firstNew === -1 ? asked.length : firstNew;
      const content = { repeated, messages: messages.slice(repeated), reply, failure };
      const { conversationId, runId, turn } = run.origin;
      return { time: new Date().toISOString(), event: "llm/exchange", conversationId, runId, turn, content };
    });
}

interface FollowedRun {
  builder: SpanBuilder;
  runId: RunId;
  startedAt: number;
  /** Its process died, so nobody knows how long what it left open took. */
  recovered: boolean;
  /** What every record of the run has. Its route and model are those that were asked last. */
  context: Fields;
}

/** Returns what writes a log record for each event that this process stores. Other records of a run get its context. */
function createEventLogger(store: Store, log: OpenLog): (event: Event) => void {
  const runs = new Map<ConversationId, FollowedRun>();

  // For a record that names a run which is going on, or its conversation or one of its operations.
  log.setContext(({ event, conversationId, runId, correlationId, operationId }) => {
    const wanted = runId ?? correlationId;
    for (const [id, run] of runs) {
      if (wanted ? wanted === run.runId : !event && id === conversationId) return run.context;
      if (!wanted && operationId && run.builder.spans.some((span) => span.operationId === operationId))
        return run.context;
    }
    return undefined;
  });

  function record(event: Event): void {
    // A run with no runtime is a copy, made by a fork or an import.
    if (event.runId && !event.runtimeId) return;

    const { type, seq, conversationId, runtimeId, generation, runId, turn } = event;
    const envelope = { seq, runtimeId, generation, conversationId, runId, turn };
    const run = follow(event);
    let own: Span | undefined;

    for (const span of (run?.builder ?? new SpanBuilder()).apply(event)) {
      if (span.kind === "checkpoint") log.info({ event: "checkpoint", ...envelope, ...describeSpan(span) });
      else own = span;
    }
    if (run && own?.kind === "model") run.context = { ...run.context, route: own.route, model: own.model };

    const timed = own && { ...describeSpan(own), ...(run?.recovered && { durationMs: undefined }) };
    for (const facts of describeEvent(event, run)) {
      log.info({ event: type, ...envelope, ...facts, ...timed });
    }
    if (type === "run.ended") runs.delete(conversationId);
  }

  /** A run that another process began, and this one recovers, is first read back from the store. */
  function follow(event: Event): FollowedRun | undefined {
    const { conversationId, runId } = event;
    const known = runs.get(conversationId);
    if (!runId || known?.runId === runId) return runId && known;

    const stored = store.runs.get(runId);
    const events = stored && event.type !== "run.started" ? store.events.ofRun(stored) : [];
    const earlier = events.filter(({ seq }) => seq < event.seq);
    if (!stored || earlier.some(({ type }) => type === "run.ended")) return undefined;

    const builder = new SpanBuilder();
    for (const past of earlier) builder.apply(past);

    const { type: agent, extra } = store.conversation(conversationId);
    const { runtimeId, generation, turn } = earlier[0] ?? event;
    const { id: route, useModel: model } = extra.model;
    const context = { runtimeId, generation, conversationId, runId, turn, agent, route, model };
    const run = { builder, runId, startedAt: stored.startedAt, recovered: earlier.length > 0, context };
    runs.set(conversationId, run);
    return run;
  }

  return record;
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
