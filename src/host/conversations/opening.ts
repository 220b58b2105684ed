import type { Conversation, QueuedMessage, RunKind } from "../../protocol/conversations.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../protocol/ids.ts";
import type { AgentRuntime, AgentTask } from "../agents/driver.ts";
import { promptText } from "../agents/driver.ts";
import { titleFrom, UNTITLED } from "../base/title.ts";
import { RunHandle } from "../run/handle.ts";
import type { Store } from "../store/store.ts";
import type { Runtimes } from "./runtimes.ts";

export type ShellTask = { kind: "shell"; command: string };

/** What a run is started for. */
export type Order =
  { kind: "message"; message: QueuedMessage } | (ShellTask & { id: string }) | Exclude<AgentTask, { kind: "message" }>;

export interface OpenRun {
  scope: RunHandle;
  agent: AgentRuntime;
  task: AgentTask | ShellTask;
}

const RUN_KINDS: Record<Order["kind"], RunKind> = {
  message: "reply",
  continue: "reply",
  shell: "shell",
  compact: "compaction",
  summarise: "summary",
};

/** Records the start of a run. One with a message or a command of the person's begins a turn. Call it in a transaction. */
export function openRun(store: Store, runtimes: Runtimes, id: ConversationId, order: Order): OpenRun {
  const conversation = store.conversation(id);
  const message = messageOf(order);
  const { runtimeId, generation, agent, warned } = runtimes.acquire(conversation);
  const turn = conversation.state.turn + (message ? 1 : 0);
  const origin = { conversationId: id, runtimeId, generation, runId: newId<RunId>(), turn };
  const scope = new RunHandle(store, origin, RUN_KINDS[order.kind], warned);
  const askedIn = (message ? undefined : store.messages.lastFromPerson(id)?.id) ?? newId<MessageId>();

  const { notes, lastRewind } = conversation.state;
  const cutShort = lastRewind?.unfinished ? ["A rewind was cut short. Read files again before you rely on them."] : [];
  for (const note of [...notes, ...cutShort]) runtimes.driver(conversation.type).history.tell(id, note);
  scope.emit({ type: "run.started", kind: scope.kind, askedIn });
  const text = message ? addMessage(scope, conversation, askedIn, message) : "";

  return {
    scope,
    agent,
    task: order.kind === "message" ? { kind: "message", text, files: order.message.files ?? [] } : order,
  };
}

function messageOf(order: Order): QueuedMessage | undefined {
  if (order.kind === "shell") return { id: order.id, text: `!${order.command}` };
  return order.kind === "message" ? order.message : undefined;
}

function addMessage(
  scope: RunHandle,
  { name, state, extra }: Conversation,
  messageId: MessageId,
  { id, text, files, folders }: QueuedMessage,
): string {
  if (state.queue.some((queued) => queued.id === id)) scope.emit({ type: "queue.removed", id });
  if (name === UNTITLED) scope.emit({ type: "conversation.changed", name: titleFrom(text) });
  if (extra.archived) scope.emit({ type: "conversation.changed", extra: { archived: false } });
  if (folders) {
    const attachedDirs = [...new Set([...(extra.attachedDirs ?? []), ...folders])];
    scope.emit({ type: "conversation.changed", extra: { attachedDirs } });
  }

  const content = { content: text, attachedFiles: files, attachedDirs: folders };
  const body = { type: "text", content } as const;
  scope.emit({ type: "message.added", messageId, msgId: id, position: "right", status: "finish", body });
  return promptText(content);
}
