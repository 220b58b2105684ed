import type { Event } from "../../../protocol/events.ts";
import { toFailure } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { LogRecord, RunSummary, Trace, TraceTarget } from "../../../protocol/traces.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { CaptureFolder } from "../../base/log/capture.ts";
import type { OpenLog } from "../../base/log/log.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { ExchangeListener } from "../../run/meter.ts";
import type { Store } from "../../store/store.ts";
import { EventLogger } from "./event-logger.ts";
import { findCollector } from "./otlp/collector.ts";
import type { Exporter } from "./otlp/exporter.ts";
import { findTarget, listRuns, readProblems, readTrace } from "./reader.ts";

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

export interface Traces {
  list(id: ConversationId): RunSummary[];
  get(id: RunId): Trace;
  problems(id: RunId): LogRecord[];
  find(typed: string): TraceTarget;
  capture: Pick<CaptureFolder, "state" | "set">;
  onExchange: ExchangeListener;
  /** Gives exports a moment to finish. Call it after the last run has ended, and before the store closes. */
  close(): Promise<void>;
}

interface TraceParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  settings: Settings;
  store: Store;
  log: OpenLog;
  version: string;
}

/** Logs, captures and exports what this process stores, and reads the traces of all. */
export function openTraces({ home, env, settings, store, log, version }: TraceParts): Traces {
  const { capture } = log;
  const eventLogger = new EventLogger(store, log);
  let exporter: Promise<Exporter> | undefined;

  function expireCapture(): void {
    try {
      capture.state();
    } catch (error) {
      log.error({ err: error }, "could not delete expired content");
    }
  }

  function exportRun(conversationId: ConversationId, runId: RunId): void {
    const warn = (error: unknown): void => {
      const { code, status } = toFailure(error);
      // A config.json that cannot be read is reported elsewhere, and may ask for no export at all.
      if (code !== "BAD_CONFIG") log.warn({ event: "export.failed", conversationId, runId, code, status, err: error });
    };

    try {
      const collector = findCollector(() => settings.current().traces, env);
      if (!collector) return;

      exporter ??= import("./otlp/exporter.ts").then(({ Exporter }) => new Exporter(env, version));
      exporter.then((loaded) => loaded.send(collector, () => readTrace(store, runId))).catch(warn);
    } catch (error) {
      warn(error);
    }
  }

  log.setContext((fields) => eventLogger.contextOf(fields));
  store.feed.onOwnEvent((event) => {
    eventLogger.record(event);
    captureEvent(capture, event);
    if (event.type === "run.ended" && event.runId && event.runtimeId) exportRun(event.conversationId, event.runId);
  });

  expireCapture();
  const expiry = setInterval(expireCapture, EXPIRY_INTERVAL_MS).unref();

  return {
    list: (id) => listRuns(store, id),
    get: (id) => readTrace(store, id),
    problems: (id) => readProblems(home, id),
    find(typed) {
      log.flush();
      return findTarget(home, store, typed);
    },
    capture,
    onExchange: captureExchanges(capture),
    async close() {
      clearInterval(expiry);
      await exporter?.then((loaded) => loaded.close()).catch(() => {});
      log.flush();
    },
  };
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
