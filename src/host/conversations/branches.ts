import type { Branch, Junction, QueuedMessage } from "../../protocol/conversations.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import { statusOf } from "../../protocol/jobs.ts";
import type { Message } from "../../protocol/messages.ts";
import { say } from "../../protocol/phrases/say.ts";
import { type AgentDriver, requireAbility } from "../agents/driver.ts";
import { titleFrom } from "../base/title.ts";
import { closeLeftWaits } from "../run/waits.ts";
import type { Store } from "../store/store.ts";
import { noteOfEnd } from "../tools/bash/jobs.ts";
import { firstLine } from "../tools/bash/notes.ts";
import type { ConversationParts } from "./conversations.ts";
import { refuseIfSubagent } from "./runs.ts";

/** The end of a branch, in the conversation and in the agent's history. */
export type BranchPoint = Branch & { agentPosition: string | null };

export function listJunctions(store: Store, id: ConversationId): Junction[] {
  return [...Map.groupBy(store.messages.atJunctions(id), ({ parentId }) => parentId).values()]
    .filter((siblings) => siblings.some(({ active }) => active))
    .map((siblings) => ({
      ways: siblings.map((message) => ({ messageId: message.id, active: message.active, text: headingOf(message) })),
    }));
}

/** Sends an edited message, which starts a branch beside the one that it replaces. */
export function replaceMessage(
  { store, runner, runtimes }: ConversationParts,
  id: ConversationId,
  replaces: MessageId,
  message: QueuedMessage,
  window?: string,
): Promise<void> {
  const driver = runtimes.driver(store.conversation(id).type, id);
  return runner.begin(id, message.id, () => {
    const point = pointBefore(store, driver, findMessage(store, id, replaces));
    moveTo(store, driver, id, point);
    const text = noteOfLaterChanges(store, id, point.lastMessageId);
    if (text) store.append({ conversationId: id }, { type: "note.added", text });
    return { kind: "message", message, window };
  });
}

export function switchBranch(
  { store, runner, runtimes }: ConversationParts,
  id: ConversationId,
  { messageId, summarise }: { messageId: MessageId; summarise?: boolean },
  window?: string,
): Promise<void> {
  refuseIfSubagent(store.conversation(id));
  const driver = runtimes.driver(store.conversation(id).type, id);
  function move(): void {
    const point = pointBelow(store, findMessage(store, id, messageId));
    moveTo(store, driver, id, point);
    const text = noteOfLaterChanges(store, id, point.lastMessageId);
    const isTold = store.conversation(id).state.notes.some((note) => note === text);
    if (text && !isTold) store.append({ conversationId: id }, { type: "note.added", text });
  }
  if (!summarise) return runner.exclusively(id, () => store.transaction(move));

  return runner.begin(id, undefined, () => {
    const from = driver.history.position(id);
    move();
    if (!from || from === driver.history.position(id)) throw conflict(say("conversations.noBranchLeft"));
    return { kind: "summarise", from, window };
  });
}

/** As things stood when the person was about to send this message. */
export function pointBefore(store: Store, { history }: AgentDriver, asked: Message): BranchPoint {
  if (asked.position !== "right") throw notFound(say("conversations.onlyYoursReplaced"));

  const parent = asked.parentId && store.messages.get(asked.parentId);
  const point = parent ? pointAfter(store, parent) : { lastMessageId: null, turn: 0, lastOutcome: null };
  return { ...point, agentPosition: history.positionBefore(asked.id) };
}

/** The end of the newest branch that runs through this message. */
function pointBelow(store: Store, message: Message): BranchPoint {
  return pointAfter(store, store.messages.newestUnder(message) ?? message);
}

/** Call it in a transaction, with no run going. */
export function moveTo(store: Store, driver: AgentDriver, id: ConversationId, point: BranchPoint): void {
  const { agentPosition, ...branch } = point;
  requireAbility(driver, "branch");
  closeLeftWaits(store, id);
  store.append({ conversationId: id }, { type: "branch.changed", branch });
  driver.history.moveTo(id, agentPosition);

  const { notes } = store.conversation(id).state;
  for (const text of notesOfJobs(store, id, point)) {
    if (!notes.includes(text)) store.append({ conversationId: id }, { type: "note.added", text });
  }
}

/**
 * What an agent that goes on from this point may not know of jobs: the end of one that it remembers starting, and that
 * one runs which it does not remember. A fork has none of them.
 */
export function notesOfJobs(store: Store, id: ConversationId, point: BranchPoint, isFork = false): string[] {
  const rows = store.jobs.ofConversation(id);
  if (rows.length === 0) return [];

  const remembered = new Set(store.messages.pathTo(point.lastMessageId).map((message) => message.id));
  const history = [...store.entries.upFrom(id, point.agentPosition)].map(({ entry }) => JSON.stringify(entry));
  // The next run tells of these by itself.
  const untold = isFork ? [] : store.jobs.untold(id).map((job) => job.id);

  return rows.flatMap(({ job, messageId }) => {
    const isRemembered = remembered.has(messageId);
    if (job.status !== "running") {
      const end = `${job.id} ${statusOf(job)}`;
      const isNews = isRemembered && !untold.includes(job.id) && !history.some((entry) => entry.includes(end));
      return isNews ? noteOfEnd(job) : [];
    }
    if (!isFork) return isRemembered ? [] : `Background ${job.id} is still running: ${firstLine(job.command)}`;
    return isRemembered
      ? `Background ${job.id} stayed with the conversation that this one was forked from. Start it again if you need it.`
      : [];
  });
}

function pointAfter(store: Store, { id, runId }: Message): BranchPoint {
  const run = runId && store.runs.get(runId);
  if (!run?.end) throw notFound(say("conversations.noEndedRun"));
  return { lastMessageId: id, turn: run.turn, ...run.end };
}

export function findMessage(store: Store, id: ConversationId, messageId: MessageId): Message {
  const message = store.messages.get(messageId);
  if (message?.conversationId !== id) throw notFound(say("conversations.noMessage"));
  return message;
}

function headingOf(message: Message): string {
  return titleFrom(message.type === "tool_group" ? (message.content[0]?.description ?? "") : message.content.content);
}

/** For an agent that goes on from an earlier message while the files stay, if a later run changed any. */
export function noteOfLaterChanges(store: Store, id: ConversationId, from: MessageId | null): string | undefined {
  const since = (from && store.messages.get(from)?.seq) || 0;
  const ended = store.events.ofTypes(id, ["run.ended"]);
  const changed = ended.some(
    ({ runId, changes }) => changes?.total && runId && (store.runs.get(runId)?.seq ?? 0) > since,
  );
  return changed
    ? "The conversation goes on from an earlier point. The files may hold changes that you do not remember."
    : undefined;
}
