import { BelayError, notFound } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { LogRecord, RunSummary, Trace, TraceTarget } from "../../../protocol/traces.ts";
import type { Home } from "../../base/home.ts";
import { idsIn, readLog } from "../../base/log/files.ts";
import type { Store } from "../../store/store.ts";
import { RUNNING } from "./spans.ts";
import { deriveTrace } from "./trace.ts";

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
  if (!run) throw notFound(`There is no run ${id}.`);
  return deriveTrace(store.events.ofRun(run), store.conversation(run.conversationId).type, Date.now());
}

export function readProblems(home: Home, id: RunId): LogRecord[] {
  return readLog(home, { id, problems: true, limit: 100 });
}

/** With no store, as when it cannot be opened, only the log is searched. */
export function findTarget(home: Home, store: Store | undefined, typed: string): TraceTarget {
  const start = typed.trim().toLowerCase();
  const hint = '"belay trace" shows the latest run, and "belay conversations list" the ids of conversations.';
  const refuse = (code: string, message: string, hint: string): BelayError =>
    new BelayError({ layer: "usage", code, message, hint });
  if (!/^[\da-f-]{1,36}$/.test(start)) throw refuse("NOT_FOUND", `"${typed}" is not an id or the start of one.`, hint);

  const targets = new Map<string, TraceTarget>();
  for (const { id, conversationId } of store?.runs.startingWith(start, 2) ?? []) {
    targets.set(id, { kind: "run", conversationId, runId: id });
  }
  for (const { id } of store?.conversations.names() ?? []) {
    if (id.startsWith(start)) targets.set(id, { kind: "conversation", conversationId: id });
  }

  const isSettled = targets.size > 1 || targets.has(start);
  const records = isSettled ? [] : readLog(home, { id: start });
  for (const id of records.flatMap((record) => idsIn(record, start))) {
    if (!targets.has(id)) targets.set(id, { kind: "log", id, records });
  }

  const [target, other] = targets.values();
  if (!target) throw refuse("NOT_FOUND", `No conversation, run or log record has the id "${typed}".`, hint);
  if (other) throw refuse("INVALID_INPUT", `More than one id begins with "${typed}".`, "Give more of it.");
  return target;
}
