import type { ConversationId, MessageId } from "../../../protocol/ids.ts";
import { INDETERMINATE } from "../../broker/wording.ts";
import type { Store } from "../../store/store.ts";
import { type AgentHistory, type AgentTask, promptText } from "../driver.ts";

const GO_ON = "Your last turn was cut short. Go on from where it stopped, and do not repeat what has been done.";

/**
 * For an agent that keeps its history itself, where Belay can neither move nor mend it. The stored entries are an
 * outbox: those from the leaf upwards have not reached the agent yet, and go along with its next message.
 */
export function ownHistory(store: Store): AgentHistory {
  return {
    mend(id) {
      const asked = store.messages.lastFromPerson(id);
      if (asked?.type === "text" && !store.entries.ofMessage(asked.id)) {
        post(store, id, promptText(asked.content), asked.id);
      }
      for (const call of unknownCalls(store, id)) tell(store, id, `${call}: ${INDETERMINATE}`);
    },
    tell: (id, text) => tell(store, id, text),
    position: () => null,
    positionBefore: () => null,
    moveTo() {},
  };
}

/** Call `delivered` once the text has been sent. */
type NextPrompt = { text: string; delivered(): void };

/**
 * What to send for a task, with all that the agent has not heard yet.
 * An agent knows its `commands` only at the very start of a message, so with one of those the rest goes on waiting.
 */
export function nextPrompt(store: Store, id: ConversationId, task: AgentTask, commands: string[]): NextPrompt {
  const isCommand = task.kind === "message" && commands.some((name) => task.text.split(/\s/, 1)[0] === `/${name}`);
  const unheard = isCommand ? [] : [...store.entries.upFromLeaf(id)].reverse();
  const repeatsMessage = unheard.some(({ messageId }) => messageId !== null);
  const own = task.kind === "message" ? [task.text] : repeatsMessage ? [] : [GO_ON];

  function delivered(): void {
    const waiting = isCommand ? store.entries.leaf(id) : null;
    const asked = store.messages.lastFromPerson(id);
    if (asked && !store.entries.ofMessage(asked.id)) post(store, id, own.join(""), asked.id);
    store.entries.setLeaf(id, waiting);
  }

  const text = [...unheard.map(({ entry }) => String(entry.content)), ...own].join("\n\n");
  return { text, delivered: () => store.transaction(delivered) };
}

/** Goes along with the agent's next message. */
export function tell(store: Store, id: ConversationId, text: string): void {
  post(store, id, `[Note from Belay]\n${text}`);
}

function post(store: Store, id: ConversationId, content: string, messageId?: MessageId): void {
  const place = { id: crypto.randomUUID(), parentId: store.entries.leaf(id), timestamp: new Date().toISOString() };
  const entry = { type: "custom_message", customType: "belay.note", content, display: false, ...place };
  store.entries.append(id, entry, messageId);
  store.entries.setLeaf(id, entry.id);
}

/** The calls of the last run that a crash cut off. */
function unknownCalls(store: Store, id: ConversationId): string[] {
  const { lastMessageId, unresolved } = store.conversation(id).state;
  if (unresolved === 0) return [];

  const runId = store.runs.last(id)?.id;
  return store.messages
    .pathTo(lastMessageId)
    .flatMap((message) => (message.type === "tool_group" && message.runId === runId ? message.content : []))
    .filter(({ state }) => state === "indeterminate")
    .map(({ name, description }) => `${name} ${description}`);
}
