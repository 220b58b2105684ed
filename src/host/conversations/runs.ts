import type { Changes } from "../../protocol/changes.ts";
import type { Conversation, QueuedMessage, Rights, Run, RunKind, RunOutcome } from "../../protocol/conversations.ts";
import type { EventBody } from "../../protocol/events.ts";
import { describeFailure, type Failure } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../protocol/ids.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import { type AgentDriver, type AgentRuntime, type AgentTask, promptText } from "../agents/driver.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { titleFrom, UNTITLED } from "../base/title.ts";
import type { AnsweredCard } from "../broker/authorizer.ts";
import { Batch } from "../broker/batch.ts";
import { expand, type ResourceSource, type RunBroker } from "../broker/broker.ts";
import { Stopwatch } from "../broker/checkpoint-guard.ts";
import { settleFromEvidence } from "../broker/effects.ts";
import { PLANNING } from "../broker/wording.ts";
import { type Ending, noticeEvent, RunHandle } from "../run/handle.ts";
import { closeAbandonedWaits, lapseOf } from "../run/waits.ts";
import { isStillThere } from "../sandbox/boundary/boundary.ts";
import { checkWorkspace, enclosingWorkTree } from "../sandbox/boundary/folders.ts";
import type { Store } from "../store/store.ts";
import { noteOfEnd } from "../tools/bash/jobs.ts";
import { writeReceipt } from "./receipts/receipt.ts";
import type { Closing } from "./resuming.ts";
import type { Runtimes } from "./runtimes.ts";

type ShellTask = { kind: "shell"; command: string };

/** What a run is started for. */
type Purpose =
  { kind: "message"; message: QueuedMessage } | (ShellTask & { id: string }) | Exclude<AgentTask, { kind: "message" }>;

export type RunRequest = Purpose & {
  /** Of the terminal that asks. */
  window?: string;
  /** In place of the caller's. */
  rights?: Rights;
};

export interface OpenRun {
  run: RunHandle;
  agent: AgentRuntime;
  task: AgentTask | ShellTask;
}

const RUN_KINDS: Record<RunRequest["kind"], RunKind> = {
  message: "reply",
  continue: "reply",
  shell: "shell",
  compact: "compaction",
  summarise: "summary",
};

/** Records the start of a run. One with a message or a command of the person's begins a turn. Call it in a transaction. */
export function openRun(
  store: Store,
  runtimes: Runtimes,
  id: ConversationId,
  request: RunRequest,
  rights: Rights,
): OpenRun {
  const conversation = store.conversation(id);
  const message = messageOf(request);
  const { runtimeId, generation, agent, warned } = runtimes.acquire(conversation);
  const turn = conversation.state.turn + (message ? 1 : 0);
  const origin = { conversationId: id, runtimeId, generation, runId: newId<RunId>(), turn };
  const run = new RunHandle(store, origin, RUN_KINDS[request.kind], warned);
  run.rights = rights;
  const askedIn = (message ? undefined : store.messages.lastFromPerson(id)?.id) ?? newId<MessageId>();

  const { notes, lastRewind } = conversation.state;
  const cutShort = lastRewind?.unfinished ? ["A rewind was cut short. Read files again before you rely on them."] : [];
  const planning = conversation.extra.sessionMode === "plan" && run.kind === "reply" ? [PLANNING] : [];
  for (const note of [...notes, ...cutShort, ...planning]) runtimes.driver(conversation.type).history.tell(id, note);
  for (const job of store.jobs.untold(id)) {
    runtimes.driver(conversation.type).history.tell(id, noteOfEnd(job));
    store.jobs.noteTold(job.id);
  }
  run.emit({ type: "run.started", kind: run.kind, askedIn, rights });
  if (request.kind === "continue" && request.woken) run.notice("info", request.woken);
  const text = message ? addMessage(run, conversation, askedIn, message) : "";
  if (request.kind !== "message") return { run, agent, task: request };
  return { run, agent, task: { kind: "message", text, files: request.message.files ?? [] } };
}

/** Takes up a run that slept at a card, which has now been answered. Call it in a transaction. */
export function reopenRun(
  store: Store,
  runtimes: Runtimes,
  asleep: Run,
  answered: AnsweredCard,
  rights: Rights,
): OpenRun {
  const { conversationId, id: runId, turn, kind } = asleep;
  const { runtimeId, generation, agent, warned } = runtimes.acquire(store.conversation(conversationId));
  const run = new RunHandle(store, { conversationId, runtimeId, generation, runId, turn }, kind, warned);
  run.rights = rights;
  return { run, agent, task: { kind: "continue", answered } };
}

function messageOf(request: RunRequest): QueuedMessage | undefined {
  if (request.kind === "shell") return { id: request.id, text: `!${request.command}` };
  return request.kind === "message" ? request.message : undefined;
}

function addMessage(
  run: RunHandle,
  { name, state, extra }: Conversation,
  messageId: MessageId,
  { id, text, files, folders }: QueuedMessage,
): string {
  if (state.queue.some((queued) => queued.id === id)) run.emit({ type: "queue.removed", id });
  if (name === UNTITLED) run.emit({ type: "conversation.changed", name: titleFrom(text) });
  if (extra.archived) run.emit({ type: "conversation.changed", extra: { archived: false } });
  if (folders) {
    const attachedDirs = [...new Set([...(extra.attachedDirs ?? []), ...folders])];
    run.emit({ type: "conversation.changed", extra: { attachedDirs } });
  }

  const content = { content: text, attachedFiles: files, attachedDirs: folders };
  const body = { type: "text", content } as const;
  run.emit({ type: "message.added", messageId, msgId: id, position: "right", status: "finish", body });
  return promptText(content);
}

/** Does the work of a run that has been opened. Resolves with the failure that ended it, if any. */
export async function perform(
  broker: RunBroker,
  resourceSources: ResourceSource[],
  { run, agent, task }: OpenRun,
): Promise<Failure | undefined> {
  const { extra } = run.conversation();
  checkWorkspace(extra);

  // Once only, so that the person can take it away again.
  const workTree = enclosingWorkTree(broker.parts.home, extra.workspace);
  if (workTree && workTree !== extra.workTree) {
    const attachedDirs = [...new Set([...(extra.attachedDirs ?? []), workTree])];
    run.emit({ type: "conversation.changed", extra: { workTree, attachedDirs } });
    run.notice("info", `The agent can work in the whole repository ${workTree}, since git changes all of it at once.`);
  }

  if (task.kind === "message" || task.kind === "shell") {
    for (const folder of extra.attachedDirs?.filter((path) => !isStillThere(path)) ?? []) {
      run.notice("warning", `The attached folder ${folder} is no longer there, so the agent goes on without it.`);
    }
  }

  await broker.gather(resourceSources);
  await yieldToEventLoop();
  if (run.ending) return undefined;

  if (task.kind === "message")
    return agent.run(run, { ...task, text: await expand(broker.resources, task.text) }, broker);
  if (task.kind !== "shell") return agent.run(run, task, broker);

  // A command that the person typed goes through the broker, like any call. Having typed it is its approval.
  const call = { id: `shell_${run.origin.runId}`, name: "bash", args: { command: task.command } };
  await new Batch(broker, [call], { msgId: crypto.randomUUID(), images: false }).submit(0, call.args);
}

interface CloseOptions {
  takeCheckpoint(): Promise<Changes | undefined>;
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

/**
 * Ends a run, however it came to its end, from what the store and the disk show. The process that ran it and one that
 * finds it abandoned both come through here. It is one transaction, so a crash in it only means doing it again.
 */
export async function closeRun(
  store: Store,
  driver: AgentDriver,
  run: Run,
  ending: Closing,
  { takeCheckpoint, stopwatch: ownStopwatch, onEnd }: CloseOptions,
): Promise<void> {
  const { conversationId, id: runId, turn } = run;
  const { outcome, failure, resumesAt } = ending;
  const stopwatch = ownStopwatch ?? new Stopwatch();
  const isAbandoned = !ownStopwatch && outcome === "interrupted";
  const abandonedAt = isAbandoned ? store.events.ofRun(run).at(-1)?.at : undefined;

  const { events, calls } = findUnfinished(store, conversationId, ending);
  for (const { call, event } of calls) {
    events.push({ ...event, ...(await settleFromEvidence(store, call, lapseOf(ending))) });
  }
  if (failure) {
    const level = outcome === "paused" ? "warning" : "error";
    if (level === "error") events.push({ type: "error", failure });
    events.push(noticeEvent({ level, content: describeFailure(failure), failure }));
  }

  // After the evidence, which clears away the temporary file of a write that was cut short.
  const changes = await stopwatch.time("closing", takeCheckpoint);
  const checkpoints = changes && stopwatch.take();

  const isTurn = run.kind === "reply" || run.kind === "shell";
  const receipt = isTurn
    ? await writeReceipt(store, { ...run, changes, endedAt: abandonedAt ?? Date.now() }, events)
    : undefined;

  store.transaction(() => {
    const origin = { conversationId, runId, turn };
    for (const event of events) store.append(origin, event);
    driver.history.mend(conversationId);
    if (run.kind === "shell") driver.history.tell(conversationId, shellReport(store, run));

    const lastOutcome = run.kind === "reply" ? outcome : lastReplyOutcome(store, run);
    const end = { lastOutcome, agentPosition: driver.history.position(conversationId) };
    const facts = { failure, changes, checkpoints, abandonedAt, resumesAt, receipt };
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
  const events = closeAbandonedWaits(store, id, lapseOf(ending));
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
