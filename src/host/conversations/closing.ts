import type { Changes } from "../../protocol/changes.ts";
import type { Run, RunOutcome } from "../../protocol/conversations.ts";
import type { EventBody } from "../../protocol/events.ts";
import { describeFailure } from "../../protocol/failure.ts";
import type { Message } from "../../protocol/messages.ts";
import type { AgentDriver } from "../agents/driver.ts";
import { settleFromEvidence } from "../broker/evidence.ts";
import { Stopwatch } from "../broker/stopwatch.ts";
import { type Ending, noticeEvent } from "../run/handle.ts";
import { closeAbandonedWaits } from "../run/waits.ts";
import type { Store } from "../store/store.ts";
import { shellReport } from "./shell.ts";

/**
 * Ends a run, however it came to its end, from what the store and the disk show. The process that ran it and one that
 * finds it abandoned both come through here. It is one transaction, so a crash in it only means doing it again. Only
 * the former has a stopwatch of its own.
 */
export async function closeRun(
  store: Store,
  driver: AgentDriver,
  run: Run,
  { outcome, failure }: Ending,
  takeCheckpoint: () => Promise<Changes | undefined>,
  ownStopwatch?: Stopwatch,
): Promise<void> {
  const { conversationId, id: runId, turn } = run;
  const events: EventBody[] = [];
  const stopwatch = ownStopwatch ?? new Stopwatch();
  const abandonedAt = ownStopwatch ? undefined : store.events.ofRun(run).at(-1)?.at;

  events.push(...closeAbandonedWaits(store, conversationId));
  for (const message of store.messages.unfinished(conversationId)) {
    events.push(...(await finishMessage(store, message, outcome)));
  }
  if (failure) {
    const level = outcome === "paused" ? "warning" : "error";
    if (level === "error") events.push({ type: "error", failure });
    events.push(noticeEvent({ level, content: describeFailure(failure), failure }));
  }

  // After the evidence, which clears away the temporary file of a write that was cut short.
  const changes = await stopwatch.time("closing", takeCheckpoint);
  const checkpoints = changes && stopwatch.take();

  store.transaction(() => {
    const origin = { conversationId, runId, turn };
    for (const event of events) store.append(origin, event);
    driver.history.mend(conversationId);
    if (run.kind === "shell") driver.history.tell(conversationId, shellReport(store, run));

    const end = {
      lastOutcome: turnOutcome(store, run, outcome),
      agentPosition: driver.history.position(conversationId),
    };
    store.append(origin, { type: "run.ended", outcome, end, failure, changes, checkpoints, abandonedAt });
  });
}

/** Only a reply can be continued, and a summary made after one leaves that as it was. */
function turnOutcome(store: Store, run: Run, outcome: RunOutcome): RunOutcome {
  if (run.kind === "reply") return outcome;
  return (
    store.runs.ofTurn(run.conversationId, run.turn).findLast(({ kind }) => kind === "reply")?.outcome ?? "finished"
  );
}

async function finishMessage(store: Store, message: Message, outcome: Ending["outcome"]): Promise<EventBody[]> {
  if (message.type !== "tool_group") {
    return [{ type: "message.ended", messageId: message.id, status: outcome === "stopped" ? "canceled" : "error" }];
  }

  const events: EventBody[] = [];
  for (const [index, call] of message.content.entries()) {
    if (call.state) continue;
    const settlement = await settleFromEvidence(store, call);
    events.push({
      type: "call.settled",
      messageId: message.id,
      index,
      toolCallId: call.callId,
      tool: call.name,
      operationId: call.operationId,
      target: call.target ?? call.description,
      ...settlement,
    });
  }
  return events;
}
