import { mkdir } from "node:fs/promises";
import type {
  Conversation,
  ConversationChange,
  Extra,
  Junction,
  NewConversation,
  OutgoingMessage,
  PlanApproval,
  QueueChange,
  ShellCommand,
  Snapshot,
} from "../../protocol/conversations.ts";
import { conflict, usageError } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId } from "../../protocol/ids.ts";
import type * as Library from "../../protocol/library.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Language } from "../../protocol/phrases/schema.ts";
import { goAhead, modeAfterPlan } from "../../protocol/plan-mode.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import { removeHomes } from "../addons/extensions/homes.ts";
import { type AgentDriver, requireAbility } from "../agents/driver.ts";
import { conversationFolders } from "../base/home.ts";
import { UNTITLED } from "../base/title.ts";
import { IN_A_DRAFT } from "../broker/wording.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import type { Jobs } from "../sandbox/jobs.ts";
import { removeOwnFolders } from "../sandbox/sandbox.ts";
import type { ListFilter } from "../store/conversations.ts";
import { keepReserve, releaseReserveIfFull } from "../store/space.ts";
import { listJunctions, replaceMessage, switchBranch } from "./branches.ts";
import { acceptMessage, readChange, readNew } from "./choices.ts";
import { followFolder } from "./moved-folder.ts";
import { changeQueued, sendQueued, unqueue } from "./queue.ts";
import { readReceipt } from "./receipts/receipt.ts";
import type { Runner, RunnerParts } from "./runner.ts";
import { refuseIfSubagent } from "./runs.ts";

export interface ConversationParts extends RunnerParts {
  runner: Runner;
  jobs: Jobs;
}

/** Where a run may begin, `window` is that of the terminal which asks for it. */
export interface Conversations {
  /** The latest first. */
  list(filter?: ListFilter): Conversation[];
  /** The latest first, from before a time. It goes on past `limit` until the time changes. */
  page(page: { before?: number; limit: number }): Conversation[];
  get(id: ConversationId): Conversation;
  snapshot(id: ConversationId, page?: { before?: number; limit?: number }): Snapshot;
  create(input: NewConversation & Pick<Extra, "comparison">, window?: string): Promise<Conversation>;
  /** What `create` would start with, or why it would refuse. Nothing is stored. */
  foresee(input: NewConversation): Promise<Extra>;
  change(id: ConversationId, change: ConversationChange): Promise<Conversation>;
  remove(id: ConversationId): Promise<void>;
  /** Resolves once the message is stored. Refused with `BUSY` while another process runs the conversation. */
  send(id: ConversationId, message: OutgoingMessage, window?: string): Promise<void>;
  unqueue(id: ConversationId, queuedId: string): Promise<void>;
  changeQueued(id: ConversationId, queuedId: string, change: QueueChange): Promise<void>;
  /** It leaves the queue in the commit that starts its turn. */
  sendQueued(id: ConversationId, queuedId: string): Promise<void>;
  runShell(id: ConversationId, command: ShellCommand, window?: string): Promise<void>;
  compact(id: ConversationId, instructions?: string, window?: string): Promise<void>;
  junctions(id: ConversationId): Junction[];
  switchBranch(id: ConversationId, to: { messageId: MessageId; summarise?: boolean }, window?: string): Promise<void>;
  /** Leaves plan mode and starts the turn that carries the plan out, both or neither. */
  approvePlan(id: ConversationId, approval?: PlanApproval, window?: string): Promise<void>;
  /** Picks up a turn that did not finish. Resolves once the run has started. */
  resume(id: ConversationId, window?: string): Promise<void>;
  /** Has the agent answer again in the turn that has just finished, so that one receipt and one rewind cover both. */
  rejectAnswer(id: ConversationId, problem: string, window?: string): Promise<void>;
  stop(id: ConversationId): Promise<void>;
  /** Throws `BUSY` if another living process works in the conversation. */
  refuseIfElsewhere(id: ConversationId): void;
  /** Whether any living process works in it. */
  hasOwner(id: ConversationId): boolean;
  /** Resolves when this process has nothing more to run in the conversation. Rejects if the end could not be stored. */
  idle(id: ConversationId): Promise<void>;
  /** Of the last turn, unless one is named. */
  receipt(id: ConversationId, turn?: number): Promise<Receipt>;
  search(query: Library.SearchQuery): Promise<Library.SearchResult>;
  export(id: ConversationId, format: Library.ExportFormat, language?: Language): Promise<Library.ExportedFile>;
  import(request: Library.ImportRequest): Promise<Library.Imported>;
  fork(id: ConversationId, request: Library.ForkRequest): Promise<Library.Forked>;
}

export function createConversations(parts: ConversationParts): Conversations {
  const { home, store, runtimes, runner, jobs, checkpoints, callers, places } = parts;
  const driverOf = (id: ConversationId): AgentDriver => runtimes.driver(store.conversation(id).type, id);

  async function create(input: NewConversation & Pick<Extra, "comparison">, window?: string): Promise<Conversation> {
    const id = input.id ?? newId<ConversationId>();
    const { driver, extra } = await readNew(parts, input, id);
    if (input.comparison) extra.comparison = input.comparison;
    if (input.draft) Object.assign(extra, await (await places.drafts()).begin(id, extra));
    if (extra.ownWorkspace) await mkdir(extra.workspace, { recursive: true });

    // Checked first, so that a message that is refused leaves no empty conversation.
    const message =
      input.message && (await acceptMessage(home, id, extra.attachedDirs ?? [], { id, ...input.message }));

    store.transaction(() => {
      const created = { type: "conversation.created", name: input.name ?? UNTITLED, agent: driver.info.id } as const;
      if (store.conversations.get(id)) return;
      store.append({ conversationId: id }, { ...created, extra });
      if (extra.draft) store.append({ conversationId: id }, { type: "note.added", text: IN_A_DRAFT });
    });
    if (message) await runner.send(id, message, window);
    return store.conversation(id);
  }

  async function send(id: ConversationId, outgoing: OutgoingMessage, window?: string): Promise<void> {
    const message = await acceptMessage(home, id, store.conversation(id).extra.attachedDirs ?? [], outgoing);
    const { replaces, steer } = outgoing;
    if (steer) requireAbility(driverOf(id), "steer");
    return replaces ? replaceMessage(parts, id, replaces, message, window) : runner.send(id, message, window);
  }

  async function erase(id: ConversationId): Promise<void> {
    await runner.stop(id);
    await runner.exclusively(id, async () => {
      for (const subagent of store.conversations.subagentsOf(store.conversation(id))) await erase(subagent.id);
      runtimes.close(id);
      await jobs.forget(id);
      if (store.conversation(id).extra.draft) await (await places.drafts()).forget(id);
      else await checkpoints.forget(id);
      // The files go first: if that fails, the conversation is still there to be deleted again.
      await removeOwnFolders(conversationFolders(home, id));
      const { ownWorkspace, workspace } = store.conversation(id).extra;
      if (ownWorkspace) await removeHomes(home, workspace);
      store.append({ conversationId: id }, { type: "conversation.deleted" });
    });
  }

  return {
    list: (filter) => store.conversations.list(filter),
    page: (page) => store.conversations.page(page),
    get: (id) => store.conversation(id),
    snapshot: (id, page) => store.snapshot(id, page),
    junctions: (id) => listJunctions(store, store.conversation(id).id),
    create,
    foresee: async (input) => (await readNew(parts, input, newId<ConversationId>())).extra,
    send,
    unqueue: (id, queuedId) => unqueue(parts, id, queuedId),
    changeQueued: (id, queuedId, change) => changeQueued(parts, id, queuedId, change),
    sendQueued: (id, queuedId) => sendQueued(parts, id, queuedId),
    switchBranch: (id, to, window) => switchBranch(parts, id, to, window),
    resume: (id, window) => runner.resume(id, window),
    stop: async (id) => runner.stop(store.conversation(id).id),
    refuseIfElsewhere: (id) => parts.ownership.refuseIfElsewhere(id),
    hasOwner: (id) => parts.ownership.hasOwner(id),
    receipt: (id, turn) => readReceipt(store, id, turn, (runIds) => checkpoints.changedDuringJobs(id, runIds)),
    idle: (id) => runner.idle(id),

    // Each of these is loaded when it is first used.
    search: async (query) => (await import("./library/search.ts")).search(store, query),
    export: async (id, format, language) =>
      (await import("./library/export.ts")).exportConversation(store, id, format, language),
    import: async (request) => (await import("./library/import.ts")).importSession(parts, request),
    fork: async (id, request) => (await import("./library/fork.ts")).fork(parts, id, request),

    runShell(id, { command, background, id: msgId = crypto.randomUUID() }, window) {
      return runner.begin(id, msgId, () => ({ kind: "shell", command, background, id: msgId, window }));
    },

    async approvePlan(
      id,
      { mode = modeAfterPlan(callers.of(id).defaultMode()), ...approval } = {},
      window = undefined,
    ) {
      const before = store.conversation(id).extra;
      const becomesDraft = approval.draft && !before.draft;
      if (becomesDraft && before.ownWorkspace) throw usageError("INVALID_INPUT", say("conversations.noFolderForDraft"));
      const asDraft = becomesDraft ? await (await places.drafts()).begin(id, before) : undefined;

      return runner.begin(id, undefined, () => {
        const conversation = store.conversation(id);
        const { extra, state } = conversation;
        if (extra.sessionMode !== "plan" || state.turn === 0) throw conflict(say("conversations.noPlan"));

        store.append(
          { conversationId: id },
          { type: "conversation.changed", extra: { ...asDraft, sessionMode: mode } },
        );
        if (asDraft) runtimes.retire(conversation);
        return { kind: "message", message: { id: crypto.randomUUID(), text: goAhead(approval) }, window };
      });
    },

    rejectAnswer(id, problem, window) {
      return runner.begin(id, undefined, () => {
        if (store.conversation(id).state.lastOutcome !== "finished") throw conflict(say("conversations.noAnswer"));
        const forPerson = say("conversations.askedAgain", { problem });
        const forModel = `A program could not use your answer: ${problem}. Repeat no work. Reply again, in the form that was asked for.`;
        return { kind: "continue", woken: { forPerson, forModel }, window };
      });
    },

    compact(id, instructions, window) {
      return runner.begin(id, undefined, () => {
        requireAbility(driverOf(id), "compact");
        if (store.conversation(id).state.turn === 0) throw conflict(say("conversations.nothingToCompact"));
        return { kind: "compact", instructions, window };
      });
    },

    async change(id, change) {
      refuseIfSubagent(store.conversation(id));
      const extra = await readChange(home, driverOf(id), change);
      if (change.workspace !== undefined) await followFolder(parts, id, await resolveFolder(home, change.workspace));
      store.append({ conversationId: id }, { type: "conversation.changed", name: change.name, extra });
      return store.conversation(id);
    },

    async remove(id) {
      refuseIfSubagent(store.conversation(id));
      releaseReserveIfFull(home);
      if (store.conversation(id).extra.draft) await (await places.drafts()).refuseIfHolding(id);
      await erase(id);
      await store.shrink().catch((error) => parts.log.warn({ err: error }, "could not shrink the database"));
      keepReserve(home);
    },
  };
}
