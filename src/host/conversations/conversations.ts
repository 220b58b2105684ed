import { rm } from "node:fs/promises";
import type {
  Conversation,
  ConversationChange,
  Junction,
  NewConversation,
  OutgoingMessage,
  QueueChange,
  QueuedMessage,
  ShellCommand,
  Snapshot,
} from "../../protocol/conversations.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import { newId } from "../../protocol/ids.ts";
import type { AgentDriver } from "../agents/driver.ts";
import { requireAbility } from "../agents/driver.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import { conversationFolders } from "../base/home.ts";
import { UNTITLED } from "../base/title.ts";
import type { Broker } from "../broker/broker.ts";
import type { Checkpoints } from "../broker/checkpoints/checkpoints.ts";
import type { Jobs } from "../sandbox/jobs.ts";
import type { Store } from "../store/store.ts";
import { listJunctions, moveTo, noteOfLaterChanges, pointBefore, pointBelow } from "./branches.ts";
import { acceptMessage, checkRoom } from "./messages.ts";
import type { Runner } from "./runner.ts";
import type { Runtimes } from "./runtimes.ts";
import { readChange, setUp } from "./setup.ts";

export interface ConversationParts {
  home: Home;
  store: Store;
  settings: Settings;
  broker: Broker;
  runtimes: Runtimes;
  runner: Runner;
  jobs: Jobs;
  checkpoints: Checkpoints;
}

export interface Conversations {
  /** The latest first. */
  list(filter?: { workspace?: string; limit?: number }): Conversation[];
  /** The latest first, from before a time. It goes on past `limit` until the time changes. */
  page(page: { before?: number; limit: number }): Conversation[];
  get(id: ConversationId): Conversation;
  snapshot(id: ConversationId, page?: { before?: number; limit?: number }): Snapshot;
  create(input: NewConversation): Promise<Conversation>;
  change(id: ConversationId, change: ConversationChange): Promise<Conversation>;
  remove(id: ConversationId): Promise<void>;
  /** Resolves once the message is stored. Refused with `BUSY` while another process runs the conversation. */
  send(id: ConversationId, message: OutgoingMessage): Promise<void>;
  unqueue(id: ConversationId, queuedId: string): void;
  changeQueued(id: ConversationId, queuedId: string, change: QueueChange): void;
  runShell(id: ConversationId, command: ShellCommand): Promise<void>;
  compact(id: ConversationId, instructions?: string): Promise<void>;
  junctions(id: ConversationId): Junction[];
  switchBranch(id: ConversationId, to: { messageId: MessageId; summarise?: boolean }): Promise<void>;
  /** Picks up a turn that did not finish. Resolves once the run has started. */
  resume(id: ConversationId): Promise<void>;
  stop(id: ConversationId): Promise<void>;
  /** Resolves when this process has nothing more to run in the conversation. Rejects if the end could not be stored. */
  idle(id: ConversationId): Promise<void>;
}

export function createConversations(parts: ConversationParts): Conversations {
  const { home, store, broker, runtimes, runner, jobs, checkpoints } = parts;
  const driverOf = (id: ConversationId): AgentDriver => runtimes.driver(store.conversation(id).type);

  async function create(input: NewConversation): Promise<Conversation> {
    const id = input.id ?? newId<ConversationId>();
    const { agent, extra } = await setUp(parts, id, input);
    // Checked first, so that a message that is refused leaves no empty conversation.
    const message =
      input.message && (await acceptMessage(home, id, extra.attachedDirs ?? [], { id, ...input.message }));

    store.transaction(() => {
      if (store.conversations.get(id)) return;
      store.append(
        { conversationId: id },
        { type: "conversation.created", name: input.name ?? UNTITLED, agent, extra },
      );
    });
    if (message) await runner.send(id, message);
    return store.conversation(id);
  }

  async function send(id: ConversationId, outgoing: OutgoingMessage): Promise<void> {
    const message = await acceptMessage(home, id, store.conversation(id).extra.attachedDirs ?? [], outgoing);
    const { replaces, steer } = outgoing;
    if (steer) requireAbility(driverOf(id), "steer");
    if (!replaces) return runner.send(id, message);

    const driver = driverOf(id);
    return runner.begin(
      id,
      () => {
        const point = pointBefore(store, driver, id, replaces);
        moveTo(store, driver, id, point);
        const text = noteOfLaterChanges(store, id, point.lastMessageId);
        if (text) store.append({ conversationId: id }, { type: "note.added", text });
        return { kind: "message", message };
      },
      message.id,
    );
  }

  function findQueued(id: ConversationId, queuedId: string): { message: QueuedMessage; index: number } {
    const { queue } = store.conversation(id).state;
    const message = queue.find((queued) => queued.id === queuedId);
    if (!message) throw notFound("That message is no longer queued.");
    return { message, index: queue.indexOf(message) };
  }

  return {
    list: (filter) => store.conversations.list(filter),
    page: (page) => store.conversations.page(page),
    get: (id) => store.conversation(id),
    snapshot: (id, page) => store.snapshot(id, page),
    junctions: (id) => listJunctions(store, store.conversation(id).id),
    create,
    send,
    resume: (id) => runner.resume(id),
    idle: (id) => runner.idle(id),

    runShell(id, { command, id: msgId = crypto.randomUUID() }) {
      return runner.begin(id, () => ({ kind: "shell", command, id: msgId }), msgId);
    },

    compact(id, instructions) {
      return runner.begin(id, () => {
        requireAbility(driverOf(id), "compact");
        if (store.conversation(id).state.turn === 0) throw conflict("There is nothing to compact yet.");
        return { kind: "compact", instructions };
      });
    },

    switchBranch(id, { messageId, summarise }) {
      const driver = driverOf(id);
      const move = (): void => moveTo(store, driver, id, pointBelow(store, id, messageId));
      if (!summarise) return runner.exclusively(id, () => store.transaction(move));

      return runner.begin(id, () => {
        const from = driver.history.position(id);
        move();
        if (!from || from === driver.history.position(id))
          throw conflict("No branch was left, so there is none to summarise.");
        return { kind: "summarise", from };
      });
    },

    async stop(id) {
      store.conversation(id);
      await runner.stop(id);
    },

    async change(id, change) {
      const extra = await readChange(home, driverOf(id), change);
      store.append({ conversationId: id }, { type: "conversation.changed", name: change.name, extra });
      return store.conversation(id);
    },

    unqueue(id, queuedId) {
      store.transaction(() => {
        store.append({ conversationId: id }, { type: "queue.removed", id: findQueued(id, queuedId).message.id });
      });
    },

    changeQueued(id, queuedId, { index, ...edits }) {
      if (edits.steer) requireAbility(driverOf(id), "steer");
      store.transaction(() => {
        const found = findQueued(id, queuedId);
        const message = { ...found.message, ...edits };
        checkRoom(store.conversation(id).state.queue.toSpliced(found.index, 1), message);
        store.append({ conversationId: id }, { type: "queue.changed", message, index: index ?? found.index });
      });
    },

    async remove(id) {
      await runner.stop(id);
      await runner.exclusively(id, async () => {
        runtimes.close(id);
        broker.forget(id);
        await jobs.forget(id);
        await checkpoints.forget(id);
        // The files go first: if that fails, the conversation is still there to be deleted again.
        await rm(conversationFolders(home, id).root, { recursive: true, force: true });
        store.append({ conversationId: id }, { type: "conversation.deleted" });
      });
    },
  };
}
