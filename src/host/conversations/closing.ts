import type { Changes } from "../../protocol/changes.ts";
import type { Run, RunOutcome } from "../../protocol/conversations.ts";
import type { EventBody } from "../../protocol/events.ts";
import { describeFailure, toFailure } from "../../protocol/failure.ts";
import type { ConversationId, OperationId, RunId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { AgentDriver } from "../agents/driver.ts";
import type { Home } from "../base/home.ts";
import { isWithin } from "../base/paths.ts";
import { type LeftTrail, readTrail, removeTrail } from "../broker/call-trail.ts";
import { Stopwatch } from "../broker/checkpoint-guard.ts";
import type { Checkpoints } from "../broker/checkpoints/checkpoints.ts";
import { settleFromEvidence } from "../broker/effects.ts";
import { type Ending, noticeEvent } from "../run/handle.ts";
import { closeAbandonedWaits, lapseOf } from "../run/waits.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { inspect } from "../sandbox/inspect.ts";
import type { Store } from "../store/store.ts";
import type { Places } from "./places.ts";
import { type JobChanges, writeReceipt } from "./receipts/receipt.ts";
import { type Closing, keepingWaits } from "./resuming.ts";
import type { Runtimes } from "./runtimes.ts";
import { reportUnchecked } from "./unchecked.ts";

interface CloserParts {
  home: Home;
  store: Store;
  runtimes: Runtimes;
  checkpoints: Checkpoints;
  places: Places;
}

interface CloseOptions {
  takeCheckpoint(isOfCall: (path: string) => boolean): Promise<Changes | undefined>;
  trailOf?(id: OperationId): LeftTrail | undefined;
  jobChanges?: JobChanges;
  /** Only the process that ran it has one. */
  stopwatch?: Stopwatch;
  /** Commits together with the end. */
  onEnd?(): void;
}

interface OpenCall {
  call: ToolCall;
  /** It lacks only how the call ended. */
  event: Omit<Extract<EventBody, { type: "call.settled" }>, "state" | "output">;
}

/** Stores the ends of runs. One that could not be stored keeps its ending for the next try. */
export class RunCloser {
  readonly #parts: CloserParts;
  /** How runs ended whose end could not be stored, as on a full disk. */
  readonly #unstored = new Map<RunId, Closing>();

  constructor(parts: CloserParts) {
    this.#parts = parts;
  }

  /** Does nothing unless the conversation has an open run. */
  async close(
    id: ConversationId,
    closing: (run: Run) => Closing,
    options?: Omit<CloseOptions, "takeCheckpoint" | "trailOf" | "jobChanges">,
  ): Promise<void> {
    const { home, store, runtimes, checkpoints, places } = this.#parts;
    const run = store.runs.last(id);
    if (run?.outcome !== null) return;

    const conversation = store.conversation(id);
    const changeSet = { conversationId: id, id: run.id, seq: run.seq, boundary: drawBoundary(home, conversation) };
    async function takeCheckpoint(isOfCall: (path: string) => boolean): Promise<Changes | undefined> {
      const changes = await checkpoints.endRun(changeSet, isOfCall);
      await places.noteChange(id);
      return changes;
    }

    const cutOff: OperationId[] = [];
    function trailOf(operationId: OperationId): LeftTrail | undefined {
      cutOff.push(operationId);
      return readTrail(home, id, operationId);
    }

    const known = this.#unstored.get(run.id) ?? keepingWaits(store, run, closing(run));
    try {
      const driver = runtimes.driver(conversation.type);
      await places.inside(id, () =>
        closeRun(store, driver, run, known, {
          ...options,
          takeCheckpoint,
          trailOf,
          jobChanges: (runIds) => checkpoints.changedDuringJobs(id, runIds, changeSet.boundary),
        }),
      );
      this.#unstored.delete(run.id);
      for (const operationId of cutOff) removeTrail(home, id, operationId);
    } catch (error) {
      // Clients would otherwise see a run that goes on for ever. The next recovery tries again.
      const failure = toFailure(error, "store");
      this.#unstored.set(run.id, known.outcome === "finished" ? { outcome: "interrupted", failure } : known);
      store.feed.publish({ kind: "fault", conversationId: id, failure });
      throw error;
    }
    // If this fails, the conversation's next command looks again, and does not run unless it can.
    if (!options && known.outcome === "interrupted") await reportUnchecked(home, store, places, id).catch(() => {});
  }
}

/**
 * Ends a run, however it came to its end, from what the store and the disk show. The process that ran it and one that
 * finds it abandoned both come through here. It is one transaction, so a crash in it only means doing it again.
 */
export async function closeRun(
  store: Store,
  driver: AgentDriver,
  run: Run,
  ending: Closing,
  { takeCheckpoint, trailOf, jobChanges, stopwatch: ownStopwatch, onEnd }: CloseOptions,
): Promise<void> {
  const { conversationId, id: runId, turn } = run;
  const { outcome, failure, steered } = ending;
  // A subagent goes on when its parent does, and never by itself.
  const resumesAt = store.conversation(conversationId).extra.parent ? undefined : ending.resumesAt;
  const stopwatch = ownStopwatch ?? new Stopwatch();
  const isAbandoned = !ownStopwatch && outcome === "interrupted";
  let aliveAt = (isAbandoned && store.events.ofRun(run).at(-1)?.at) || run.startedAt;

  const { events, calls } = findUnfinished(store, conversationId, ending);
  const written: string[] = [];
  for (const { call, event } of calls) {
    const lapse = ending.leavesWait ? undefined : lapseOf(ending);
    const trail = call.operationId && trailOf?.(call.operationId);
    const settlement = await settleFromEvidence(store, call, lapse, trail?.output);
    events.push({ ...event, ...settlement });

    aliveAt = Math.max(aliveAt, trail?.aliveAt ?? 0);
    const evidence = call.operationId && store.ledger.get(call.operationId)?.evidence;
    if (evidence && settlement.state === "completed") written.push(evidence.path);
  }
  const abandonedAt = isAbandoned ? aliveAt : undefined;

  if (failure) {
    const level = outcome === "paused" || ending.leavesWait ? "warning" : "error";
    if (level === "error") events.push({ type: "error", failure });
    events.push(noticeEvent({ level, content: describeFailure(failure), failure }));
  }

  // What the evidence proves, or what changed while the process lived, is no more in doubt than any call's change.
  function isOfCall(path: string): boolean {
    const changedAt = inspect(path)?.ctimeMs ?? 0;
    return (
      written.some((file) => isWithin(path, file)) || (changedAt > run.startedAt && changedAt < (abandonedAt ?? 0))
    );
  }

  // After the evidence, which clears away the temporary file of a write that was cut short.
  const changes = await stopwatch.time("closing", () => takeCheckpoint(isOfCall));
  const checkpoints = changes && stopwatch.take();

  const isTurn = run.kind === "reply" || run.kind === "shell";
  const receipt = isTurn
    ? await writeReceipt(store, { ...run, changes, endedAt: abandonedAt ?? Date.now() }, events, jobChanges)
    : undefined;

  store.transaction(() => {
    const origin = { conversationId, runId, turn };
    for (const event of events) {
      // The time for which no process was there is no part of a call or a thought.
      const endedEarlier =
        abandonedAt !== undefined && (event.type === "call.settled" || event.type === "message.ended");
      store.append(endedEarlier ? { ...origin, at: abandonedAt } : origin, event);
    }
    driver.history.mend(conversationId);
    if (run.kind === "shell") driver.history.tell(conversationId, shellReport(store, run));

    const lastOutcome = run.kind === "reply" ? outcome : lastReplyOutcome(store, run);
    const end = { lastOutcome, agentPosition: driver.history.position(conversationId) };
    const facts = { steered, failure, changes, checkpoints, abandonedAt, resumesAt, receipt };
    store.append(origin, { type: "run.ended", outcome, end, ...facts });
    onEnd?.();
  });
}

/** Only a reply can be continued, and a summary made after one leaves that as it was. */
function lastReplyOutcome(store: Store, { conversationId, turn }: Run): RunOutcome {
  return store.runs.ofTurn(conversationId, turn).findLast(({ kind }) => kind === "reply")?.outcome ?? "finished";
}

/** The events that end what a run has left open, and the calls that are still to be settled. */
export function findUnfinished(
  store: Store,
  id: ConversationId,
  ending: Ending,
): { events: EventBody[]; calls: OpenCall[] } {
  const events = ending.leavesWait ? [] : closeAbandonedWaits(store, id, lapseOf(ending));
  const calls: OpenCall[] = [];

  for (const { id: messageId, type, content } of store.messages.unfinished(id)) {
    if (type !== "tool_group") {
      events.push({ type: "message.ended", messageId, status: ending.outcome === "stopped" ? "canceled" : "error" });
      continue;
    }
    for (const [index, call] of content.entries()) {
      const { callId: toolCallId, name: tool, operationId, description, target = description, state } = call;
      const event = { type: "call.settled", messageId, index, toolCallId, tool, operationId, target } as const;
      if (!state) calls.push({ call, event });
    }
  }
  return { events, calls };
}

/** What the agent is told of such a command, however it ended. */
function shellReport(store: Store, { conversationId, id }: Run): string {
  const group = store.messages
    .page(conversationId, Number.MAX_SAFE_INTEGER, 10)
    .find((message) => message.runId === id && message.type === "tool_group");
  const [call] = group?.type === "tool_group" ? group.content : [];
  if (!call) return "The person typed a shell command, which did not run.";
  return `The person ran this shell command themselves: ${call.description}\nIts result:\n${call.resultDisplay}`;
}
