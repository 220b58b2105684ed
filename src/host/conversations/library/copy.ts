import { rm } from "node:fs/promises";
import type { Conversation, Extra, Run, RunEnd, RunOutcome } from "../../../protocol/conversations.ts";
import type { EventBody, EventOf } from "../../../protocol/events.ts";
import { type ConversationId, type MessageId, newId, type RunId } from "../../../protocol/ids.ts";
import { conversationFolders, type Home } from "../../base/home.ts";
import type { StoredEntry } from "../../store/entries.ts";
import type { Origin, Store } from "../../store/store.ts";
import type { BranchPoint } from "../branches.ts";

export type CopiedMessage = Pick<
  EventOf<"message.added">,
  "at" | "messageId" | "msgId" | "position" | "status" | "body" | "route" | "model"
>;

export interface CopiedRun extends Pick<Run, "turn" | "kind" | "askedIn" | "failure"> {
  /** The message that its first one follows. */
  after: MessageId | null;
  messages: CopiedMessage[];
  outcome: RunOutcome;
  end: RunEnd;
}

/** A conversation whose past happened elsewhere: in a file, or in the one that it is forked from. */
export interface Copy {
  name: string;
  agent: string;
  extra: Extra;
  runs: CopiedRun[];
  entries: StoredEntry[];
  /** Where it goes on. */
  point: BranchPoint;
  notes?: string[];
}

/** `prepare` may put files in the new conversation's folders. If anything fails, nothing is left of it. */
export async function createCopy(
  { home, store }: { home: Home; store: Store },
  prepare: (id: ConversationId) => Promise<Copy>,
): Promise<Conversation> {
  const id = newId<ConversationId>();
  try {
    const copy = await prepare(id);
    store.transaction(() => storeCopy(store, id, copy));
  } catch (error) {
    await rm(conversationFolders(home, id).root, { recursive: true, force: true });
    throw error;
  }
  return store.conversation(id);
}

/** Messages are added as they ended. No call starts or settles, so the ledger gets no row. */
function storeCopy(store: Store, conversationId: ConversationId, copy: Copy): void {
  const { name, agent, extra, runs, entries, notes = [] } = copy;
  const { agentPosition, ...branch } = copy.point;
  const emit = (body: EventBody): unknown => store.append({ conversationId }, body);

  store.inBulk(() => {
    emit({ type: "conversation.created", name, agent, extra });
    for (const run of runs) storeRun(store, conversationId, run);
    for (const { entry, messageId } of entries) store.entries.append(conversationId, entry, messageId ?? undefined);
    for (const text of notes) emit({ type: "note.added", text });
  });

  store.entries.setLeaf(conversationId, agentPosition);
  emit({ type: "branch.changed", branch });
}

function storeRun(store: Store, conversationId: ConversationId, run: CopiedRun): void {
  const { turn, kind, askedIn, after, messages, outcome, end, failure } = run;
  if (store.conversation(conversationId).state.lastMessageId !== after) {
    const branch = { lastMessageId: after, turn, lastOutcome: null };
    store.append({ conversationId }, { type: "branch.changed", branch });
  }

  const runId = newId<RunId>();
  const origin = (at = Date.now()): Origin => ({ conversationId, runId, turn, at });
  store.append(origin(messages[0]?.at), { type: "run.started", kind, askedIn });
  for (const { at, ...message } of messages) store.append(origin(at), { type: "message.added", ...message });
  store.append(origin(messages.at(-1)?.at), { type: "run.ended", outcome, end, failure });
}
