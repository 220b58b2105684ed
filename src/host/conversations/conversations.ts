import { existsSync } from "node:fs";
import { mkdir, stat } from "node:fs/promises";
import { isAbsolute, relative } from "node:path";
import { offeredAssistants } from "../../protocol/assistants.ts";
import type { Assistant } from "../../protocol/config.ts";
import {
  type Conversation,
  type ConversationChange,
  type Extra,
  type Junction,
  MAX_ATTACHED_FOLDERS,
  type NewConversation,
  type OutgoingMessage,
  type PlanApproval,
  type QueueChange,
  type QueuedMessage,
  type ShellCommand,
  type Snapshot,
} from "../../protocol/conversations.ts";
import { BelayError, conflict, notFound, usageError } from "../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId } from "../../protocol/ids.ts";
import type * as Library from "../../protocol/library.ts";
import { goAhead, modeAfterPlan } from "../../protocol/plan-mode.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import { type AgentDriver, requireAbility } from "../agents/driver.ts";
import type { Settings } from "../base/config/settings.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import { isWithin, movePaths, realPath } from "../base/paths.ts";
import { UNTITLED } from "../base/title.ts";
import { checkRules } from "../broker/policy/rules.ts";
import { IN_A_DRAFT } from "../broker/wording.ts";
import { enclosingWorkTree, resolveFolder } from "../sandbox/boundary/folders.ts";
import type { Jobs } from "../sandbox/jobs.ts";
import { removeOwnFolders } from "../sandbox/sandbox.ts";
import type { ListFilter } from "../store/conversations.ts";
import { followMovedFolder } from "../store/relocation.ts";
import { keepReserve, releaseReserveIfFull } from "../store/space.ts";
import { carryMemory } from "../tools/memory/files.ts";
import { toolNames } from "../tools/registry.ts";
import { findMessage, listJunctions, moveTo, noteOfLaterChanges, pointBefore, pointBelow } from "./branches.ts";
import { checkRoom } from "./queue.ts";
import { readReceipt } from "./receipts/receipt.ts";
import type { Runner, RunnerParts } from "./runner.ts";
import { refuseIfSubagent } from "./runs.ts";
import { TOUR_MODEL } from "./tour/tour.ts";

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
  export(id: ConversationId, format: Library.ExportFormat): Promise<Library.ExportedFile>;
  import(request: Library.ImportRequest): Promise<Library.Imported>;
  fork(id: ConversationId, request: Library.ForkRequest): Promise<Library.Forked>;
}

export function createConversations(parts: ConversationParts): Conversations {
  const { home, store, settings, runtimes, runner, jobs, checkpoints, callers, places } = parts;
  const driverOf = (id: ConversationId): AgentDriver => runtimes.driver(store.conversation(id).type, id);

  async function resolve(input: NewConversation, id: ConversationId): Promise<{ driver: AgentDriver; extra: Extra }> {
    checkRules(input.allow ?? [], toolNames());
    const preset = input.assistant === undefined ? {} : findAssistant(settings, input.assistant);
    const driver = runtimes.usableDriver(input.agent ?? preset.agent ?? "builtin", id);
    const picked = input.workspace === undefined ? undefined : await resolveFolder(home, input.workspace);

    const extra: Extra = {
      workspace: picked ?? conversationFolders(home, id).workspace,
      ownWorkspace: picked === undefined,
      sessionMode: preset.mode ?? (input.interactive ? callers.of(id).defaultMode() : "default"),
      network: false,
      allow: input.allow,
      budget: input.budget,
      ...(await readChange(home, driver, { ...input, model: undefined })),
      ...(await chooseModel(driver, input.model ?? preset.model)),
    };
    if (input.draft && !picked) throw usageError("INVALID_INPUT", "A draft is a copy of a folder.", "Pick one.");
    if (input.assistant !== undefined) {
      const { name = input.assistant, instructions = "", skills } = preset;
      extra.assistant = { id: input.assistant, name, instructions, skills };
    }
    return { driver, extra };
  }

  async function create(input: NewConversation & Pick<Extra, "comparison">, window?: string): Promise<Conversation> {
    const id = input.id ?? newId<ConversationId>();
    const { driver, extra } = await resolve(input, id);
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
    if (!replaces) return runner.send(id, message, window);

    const driver = driverOf(id);
    return runner.begin(id, message.id, () => {
      const point = pointBefore(store, driver, findMessage(store, id, replaces));
      moveTo(store, driver, id, point);
      const text = noteOfLaterChanges(store, id, point.lastMessageId);
      if (text) store.append({ conversationId: id }, { type: "note.added", text });
      return { kind: "message", message, window };
    });
  }

  function pointAt(id: ConversationId, workspace: string): Promise<void> {
    return runner.exclusively(id, () => {
      const conversation = store.conversation(id);
      const { workspace: old, ownWorkspace, attachedDirs, workTree } = conversation.extra;
      if (workspace === old) return;
      if (ownWorkspace)
        throw conflict("This conversation works in a folder of its own, which moves with Belay's home.");

      // The repository round it has come along if the old one is gone, or the folder has the same place in the new one.
      const top = workTree && enclosingWorkTree(home, workspace);
      const cameAlong =
        top && top !== workTree && (!existsSync(workTree) || relative(workTree, old) === relative(top, workspace));
      const moves = [{ from: [old], to: workspace }, ...(cameAlong ? [{ from: [workTree], to: top }] : [])];

      for (const move of moves) followMovedFolder(home, id, move);
      carryMemory(home, old, workspace);
      store.transaction(() => {
        const attached = attachedDirs && moves.reduce((folders, move) => movePaths(folders, move), attachedDirs);
        const { draft } = conversation.extra;
        const extra = {
          workspace,
          ...(draft && { draft: moves.reduce((moved, move) => movePaths(moved, move), draft) }),
          ...(attached && { attachedDirs: attached }),
          ...(cameAlong && { workTree: top }),
        };
        store.append({ conversationId: id }, { type: "conversation.changed", extra });
        const text = `The working folder has moved from ${old} to ${workspace}. Use the new paths.`;
        store.append({ conversationId: id }, { type: "note.added", text });
        runtimes.retire(conversation);
      });
    });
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
      store.append({ conversationId: id }, { type: "conversation.deleted" });
    });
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
    foresee: async (input) => (await resolve(input, newId<ConversationId>())).extra,
    send,
    resume: (id, window) => runner.resume(id, window),
    stop: async (id) => runner.stop(store.conversation(id).id),
    refuseIfElsewhere: (id) => parts.ownership.refuseIfElsewhere(id),
    hasOwner: (id) => parts.ownership.hasOwner(id),
    receipt: (id, turn) => readReceipt(store, id, turn, (runIds) => checkpoints.changedDuringJobs(id, runIds)),
    idle: (id) => runner.idle(id),

    // Each of these is loaded when it is first used.
    search: async (query) => (await import("./library/search.ts")).search(store, query),
    export: async (id, format) => (await import("./library/export.ts")).exportConversation(store, id, format),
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
      if (becomesDraft && before.ownWorkspace)
        throw usageError("INVALID_INPUT", "A draft is a copy of a folder, and this conversation has none.");
      const asDraft = becomesDraft ? await (await places.drafts()).begin(id, before) : undefined;

      return runner.begin(id, undefined, () => {
        const conversation = store.conversation(id);
        const { extra, state } = conversation;
        if (extra.sessionMode !== "plan" || state.turn === 0) throw conflict("There is no plan to approve.");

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
        if (store.conversation(id).state.lastOutcome !== "finished") throw conflict("There is no answer to reject.");
        const forPerson = `The answer cannot be used, so the agent is asked again: ${problem}`;
        const forModel = `A program could not use your answer: ${problem}. Repeat no work. Reply again, in the form that was asked for.`;
        return { kind: "continue", woken: { forPerson, forModel }, window };
      });
    },

    compact(id, instructions, window) {
      return runner.begin(id, undefined, () => {
        requireAbility(driverOf(id), "compact");
        if (store.conversation(id).state.turn === 0) throw conflict("There is nothing to compact yet.");
        return { kind: "compact", instructions, window };
      });
    },

    switchBranch(id, { messageId, summarise }, window) {
      refuseIfSubagent(store.conversation(id));
      const driver = driverOf(id);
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
        if (!from || from === driver.history.position(id))
          throw conflict("No branch was left, so there is none to summarise.");
        return { kind: "summarise", from, window };
      });
    },

    async change(id, change) {
      refuseIfSubagent(store.conversation(id));
      const extra = await readChange(home, driverOf(id), change);
      if (change.workspace !== undefined) await pointAt(id, await resolveFolder(home, change.workspace));
      store.append({ conversationId: id }, { type: "conversation.changed", name: change.name, extra });
      return store.conversation(id);
    },

    async unqueue(id, queuedId) {
      const { editingSince } = store.transaction(() => {
        const { message } = findQueued(id, queuedId);
        store.append({ conversationId: id }, { type: "queue.removed", id: message.id });
        return message;
      });
      if (editingSince !== undefined) await runner.releaseQueue(id, editingSince);
    },

    async changeQueued(id, queuedId, { index, editing, ...edits }) {
      if (edits.steer) requireAbility(driverOf(id), "steer");
      const { editingSince } = store.transaction(() => {
        const found = findQueued(id, queuedId);
        const message = { ...found.message, ...edits };
        if (editing !== undefined) message.editingSince = editing ? (message.editingSince ?? Date.now()) : undefined;
        checkRoom(store.conversation(id).state.queue.toSpliced(found.index, 1), message);
        store.append({ conversationId: id }, { type: "queue.changed", message, index: index ?? found.index });
        return found.message;
      });
      if (editingSince !== undefined) await runner.releaseQueue(id, editingSince);
    },

    sendQueued(id, queuedId) {
      return runner.begin(id, undefined, () => ({ kind: "message", message: findQueued(id, queuedId).message }));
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

async function readChange(home: Home, driver: AgentDriver, change: ConversationChange): Promise<Partial<Extra>> {
  const { model, thinking, mode, agentMode, network, env, folders, pinned, archived } = change;
  const attachedDirs = folders && (await resolveAttachedFolders(home, folders));
  const wanted: Partial<Extra> = {
    thinking,
    sessionMode: mode,
    agentMode,
    network,
    env,
    attachedDirs,
    pinned,
    archived,
  };

  return {
    ...Object.fromEntries(Object.entries(wanted).filter(([, value]) => value !== undefined)),
    ...(model !== undefined && (await chooseModel(driver, model))),
  };
}

async function chooseModel(driver: AgentDriver, ref: string | undefined): Promise<Pick<Extra, "model" | "tour">> {
  return { model: await driver.chooseModel(ref), tour: ref === TOUR_MODEL };
}

function findAssistant(settings: Settings, id: string): Assistant {
  const assistants = offeredAssistants(settings.current().assistants);
  const found = assistants.get(id);
  if (found) return found;

  const hint = assistants.size > 0 ? `Use one of: ${[...assistants.keys()].join(", ")}.` : "Add one in the settings.";
  throw new BelayError({ layer: "usage", code: "NO_SUCH_ASSISTANT", message: `There is no assistant "${id}".`, hint });
}

/** Real paths, each once. One that is gone is kept as it was named, and is reported when the turn starts. */
async function resolveAttachedFolders(home: Home, paths: string[]): Promise<string[]> {
  const resolve = async (path: string): Promise<string> =>
    isAbsolute(path) && !(await stat(path).catch(() => undefined)) ? realPath(path) : resolveFolder(home, path);
  return [...new Set(await Promise.all(paths.map(resolve)))];
}

async function acceptMessage(
  home: Home,
  conversationId: ConversationId,
  attached: string[],
  { id = crypto.randomUUID(), text, steer, ...wanted }: OutgoingMessage,
): Promise<QueuedMessage> {
  const { uploads } = conversationFolders(home, conversationId);
  for (const file of wanted.files ?? []) {
    const isUpload = isWithin(uploads, realPath(file)) && (await stat(file).catch(() => undefined))?.isFile();
    const message = `${file} is not an upload of this conversation.`;
    if (!isUpload) throw usageError("INVALID_INPUT", message, "Attach the file again.");
  }

  const folders = await resolveAttachedFolders(home, wanted.folders ?? []);
  if (new Set([...attached, ...folders]).size > MAX_ATTACHED_FOLDERS) {
    const message = `A conversation can have ${MAX_ATTACHED_FOLDERS} attached folders.`;
    throw usageError("INVALID_INPUT", message, "Remove one first.");
  }

  const files = wanted.files?.length ? [...new Set(wanted.files)] : undefined;
  return { id, text, steer, files, folders: folders.length > 0 ? folders : undefined };
}
