import type { Event } from "../../../protocol/events.ts";
import { BelayError, notFound } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { LogRecord, RunSummary, Span, SpanKind, Totals, Trace, TraceTarget } from "../../../protocol/traces.ts";
import type { Home } from "../../base/home.ts";
import { idsIn, readLog } from "../../base/log/files.ts";
import type { Store } from "../../store/store.ts";
import { RUNNING, SpanBuilder } from "./spans.ts";

/** Where spans overlap, the time goes to the first of these. */
const SHARES: [keyof Totals, SpanKind[]][] = [
  ["waiting", ["approval", "dialog"]],
  ["checkpoint", ["checkpoint"]],
  ["retry", ["retry"]],
  ["model", ["model"]],
  ["tool", ["tool"]],
];

export function listRuns(store: Store, id: ConversationId): RunSummary[] {
  store.conversation(id);
  return store.runs.ofConversation(id).map(({ id: runId, turn, kind, startedAt, outcome }) => ({
    runId,
    turn,
    kind,
    startedAt,
    result: outcome ?? RUNNING,
  }));
}

export function readTrace(store: Store, id: RunId): Trace {
  const run = store.runs.get(id);
  if (!run) throw notFound(say("diagnostics.noRun", { id }));
  return deriveTrace(store.events.ofRun(run), store.conversation(run.conversationId).type, Date.now());
}

export function readProblems(home: Home, id: RunId): LogRecord[] {
  return readLog(home, { id, problems: true, limit: 100 });
}

/** With no store, as when it cannot be opened, only the log is searched. */
export function findTarget(home: Home, store: Store | undefined, typed: string): TraceTarget {
  const start = typed.trim().toLowerCase();
  const hint = say("diagnostics.findIds");
  const refuse = (code: string, message: Text, hint: Text): BelayError =>
    new BelayError({ layer: "usage", code, message, hint });
  if (!/^[\da-f-]{1,36}$/.test(start)) throw refuse("NOT_FOUND", say("diagnostics.notAnId", { typed }), hint);

  const targets = new Map<string, TraceTarget>();
  for (const { id, conversationId } of store?.runs.startingWith(start, 2) ?? []) {
    targets.set(id, { kind: "run", conversationId, runId: id });
  }
  for (const { id } of store?.conversations.list({ withSubagents: true }) ?? []) {
    if (id.startsWith(start)) targets.set(id, { kind: "conversation", conversationId: id });
  }

  const isSettled = targets.size > 1 || targets.has(start);
  const records = isSettled ? [] : readLog(home, { id: start });
  for (const id of records.flatMap((record) => idsIn(record, start))) {
    if (!targets.has(id)) targets.set(id, { kind: "log", id, records });
  }

  const [target, other] = targets.values();
  if (!target) throw refuse("NOT_FOUND", say("diagnostics.unknownId", { typed }), hint);
  if (other) throw refuse("INVALID_INPUT", say("diagnostics.ambiguousId", { typed }), say("diagnostics.giveMore"));
  return target;
}

/** A run's trace from its stored events. `now` is where whatever still runs has got to. */
export function deriveTrace(events: Event[], agent: string, now: number): Trace {
  const [started] = events;
  if (started?.type !== "run.started" || !started.runId) throw new Error("A run's events begin with its start.");

  const builder = new SpanBuilder();
  for (const event of events) builder.apply(event);

  const ended = events.find((event) => event.type === "run.ended");
  const isBusy = builder.spans.some(({ result }) => result === RUNNING) || events.at(-1)?.type === "llm/retry";
  // A request is stored only once it has ended, so the time since the last event cannot be told to be anything yet.
  const reached = isBusy ? now : (events.at(-1)?.at ?? now);
  const endedAt = Math.max(started.at, ended ? (ended.abandonedAt ?? ended.at) : reached);
  const spans = builder.spans
    .map((span) => confine(span, started.at, endedAt, ended?.outcome))
    .sort((one, other) => one.startedAt - other.startedAt);

  const { runId, conversationId, runtimeId, generation, turn = 0, kind } = started;
  const durationMs = endedAt - started.at;
  return {
    ...{ runId, conversationId, runtimeId, generation, turn, kind, agent },
    startedAt: started.at,
    durationMs,
    result: ended?.outcome ?? RUNNING,
    failure: ended?.failure && { layer: ended.failure.layer, code: ended.failure.code, status: ended.failure.status },
    extensions: builder.extensions.map(({ name, source, version }) => ({ name, source, version })),
    totals: addUp(spans, durationMs),
    spans,
  };
}

/** Keeps a span inside its run: Stop cuts a retry's pause short, and recovery may close a call days after a crash. */
function confine(span: Span, from: number, to: number, outcome: string | undefined): Span {
  const clamp = (at: number): number => Math.min(Math.max(at, from), to);
  const isOpen = span.result === RUNNING;
  const startedAt = clamp(span.startedAt);
  const durationMs = (isOpen ? to : clamp(span.startedAt + span.durationMs)) - startedAt;
  return { ...span, startedAt, durationMs, result: (isOpen && outcome) || span.result };
}

function addUp(spans: Span[], durationMs: number): Totals {
  const totals = { model: 0, retry: 0, waiting: 0, tool: 0, checkpoint: 0, other: 0 };
  const counted: SpanKind[] = [];
  let countedMs = 0;

  for (const [share, kinds] of SHARES) {
    counted.push(...kinds);
    totals[share] = coveredMs(spans.filter(({ kind }) => counted.includes(kind))) - countedMs;
    countedMs += totals[share];
  }
  return { ...totals, other: durationMs - countedMs };
}

/** The spans must be in the order of their starts. */
function coveredMs(spans: Span[]): number {
  let total = 0;
  let reached = 0;
  for (const { startedAt, durationMs } of spans) {
    total += Math.max(0, startedAt + durationMs - Math.max(startedAt, reached));
    reached = Math.max(reached, startedAt + durationMs);
  }
  return total;
}
