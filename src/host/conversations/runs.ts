import type { Conversation, QueuedMessage, Rights, Run, RunKind } from "../../protocol/conversations.ts";
import { type Failure, toFailure, usageError } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import { type AgentRuntime, type AgentTask, promptText } from "../agents/driver.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import { titleFrom, UNTITLED } from "../base/title.ts";
import { currentView } from "../base/view.ts";
import type { AnsweredCard } from "../broker/authorizer.ts";
import { Batch } from "../broker/batch.ts";
import { expand, type ResourceSource, type RunBroker } from "../broker/broker.ts";
import { PLANNING } from "../broker/wording.ts";
import { type Ending, RunHandle } from "../run/handle.ts";
import { closeLeftWaits } from "../run/waits.ts";
import { isStillThere } from "../sandbox/boundary/boundary.ts";
import { checkWorkspace, enclosingWorkTree } from "../sandbox/boundary/folders.ts";
import type { Store } from "../store/store.ts";
import { noteOfEnd } from "../tools/bash/jobs.ts";
import { countSteps } from "./resuming.ts";
import { notesOfRewoundFiles } from "./rewound-files.ts";
import type { Runtimes } from "./runtimes.ts";

type ShellTask = { kind: "shell"; command: string; background?: boolean };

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

/** For whatever a person would do to a conversation, beyond reading and stopping it. */
export function refuseIfSubagent({ extra: { parent } }: Conversation): void {
  if (!parent) return;
  const hint = say("conversations.useParent", { id: parent.id });
  throw usageError("NOT_SUPPORTED", say("conversations.isSubagent"), hint);
}

/** Records the start of a run. One with a message or a command of the person's begins a turn. Call it in a transaction. */
export function openRun(
  store: Store,
  runtimes: Runtimes,
  id: ConversationId,
  request: RunRequest,
  rights: Rights,
): OpenRun {
  closeLeftWaits(store, id);
  const conversation = store.conversation(id);
  const message = messageOf(request);
  const { runtimeId, generation, agent, warned } = runtimes.acquire(conversation);
  const turn = conversation.state.turn + (message ? 1 : 0);
  const origin = { conversationId: id, runtimeId, generation, runId: newId<RunId>(), turn };
  const run = new RunHandle(store, origin, RUN_KINDS[request.kind], warned);
  run.rights = rights;
  if (request.kind === "continue") run.earlierSteps = countSteps(store, origin);
  const askedIn = (message ? undefined : store.messages.lastFromPerson(id)?.id) ?? newId<MessageId>();

  const { notes, lastRewind } = conversation.state;
  const cutShort = lastRewind?.unfinished ? ["A rewind was cut short. Read files again before you rely on them."] : [];
  const planning =
    conversation.extra.sessionMode === "plan" && run.kind === "reply" && !conversation.extra.parent ? [PLANNING] : [];
  const rewound = notesOfRewoundFiles(store, id);
  for (const note of [...notes, ...rewound, ...cutShort, ...planning])
    runtimes.driver(conversation.type).history.tell(id, note);
  for (const job of store.jobs.untold(id)) {
    runtimes.driver(conversation.type).history.tell(id, noteOfEnd(job));
    store.jobs.noteTold(job.id);
  }
  run.emit({ type: "run.started", kind: run.kind, askedIn, rights });
  if (request.kind === "continue" && request.woken) run.notice("info", request.woken.forPerson);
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
  run.earlierSteps = countSteps(store, asleep);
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
  // Steering was meant for the turn that was going then. It must not cut short a task that the person begins later.
  const takesOver = state.lastOutcome === "finished" && state.queue.some((queued) => queued.id === id && queued.steer);
  const lapsed = takesOver ? [] : state.queue.filter((queued) => queued.steer && queued.id !== id);
  for (const [index, { steer: _, ...message }] of lapsed.entries()) run.emit({ type: "queue.changed", message, index });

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

/** Does the work of a run that has been opened. Resolves once none of its calls or requests is under way. */
export async function perform(broker: RunBroker, resourceSources: ResourceSource[], opened: OpenRun): Promise<Ending> {
  const { run } = opened;
  try {
    const failure = await doTask(broker, resourceSources, opened);
    run.end({ outcome: failure ? "failed" : "finished", failure });
  } catch (error) {
    const failure = toFailure(error, "agent");
    broker.parts.log.error({ err: error, ...run.origin }, "a run broke");
    run.end({ outcome: ["agent", "bridge", "store"].includes(failure.layer) ? "interrupted" : "failed", failure });
  }

  await run.quiet();
  return run.ending as Ending;
}

/** Resolves with the failure that ended it, if any. */
async function doTask(
  broker: RunBroker,
  resourceSources: ResourceSource[],
  { run, agent, task }: OpenRun,
): Promise<Failure | undefined> {
  const { extra } = run.conversation();
  run.view = currentView();
  run.view?.enter();
  checkWorkspace(extra);

  // Once only, so that the person can take it away again.
  const workTree = enclosingWorkTree(broker.parts.home, extra.workspace);
  if (workTree && workTree !== extra.workTree) {
    const attachedDirs = [...new Set([...(extra.attachedDirs ?? []), workTree])];
    run.emit({ type: "conversation.changed", extra: { workTree, attachedDirs } });
    run.notice("info", say("conversations.wholeRepository", { workTree }));
  }

  if (task.kind === "message" || task.kind === "shell") {
    for (const folder of extra.attachedDirs?.filter((path) => !isStillThere(path)) ?? []) {
      run.notice("warning", say("conversations.attachedFolderGone", { folder }));
    }
  }

  await broker.gather(resourceSources);
  await yieldToEventLoop();
  if (run.ending) return undefined;

  if (task.kind === "message")
    return agent.run(run, { ...task, text: await expand(broker.resources, task.text) }, broker);
  if (task.kind !== "shell") return agent.run(run, task, broker);

  // A command that the person typed goes through the broker, like any call. Having typed it is its approval.
  const { command, background } = task;
  const call = { id: `shell_${run.origin.runId}`, name: "bash", args: { command, ...(background && { background }) } };
  await new Batch(broker, [call], { msgId: crypto.randomUUID(), images: false }).submit(0, call.args);
}
