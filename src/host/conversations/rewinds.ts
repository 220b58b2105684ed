import type {
  FileDiff,
  FileResult,
  PastRewind,
  RewindGoal,
  RewindPreview,
  RewindRequest,
} from "../../protocol/changes.ts";
import type { Conversation, Rewind } from "../../protocol/conversations.ts";
import type { EventBody } from "../../protocol/events.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { requireAbility } from "../agents/driver.ts";
import { currentView } from "../base/view.ts";
import type { Reversal } from "../broker/checkpoints/checkpoints.ts";
import { describeGaps } from "../broker/checkpoints/summary.ts";
import { closeLeftWaits } from "../run/waits.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import type { Store } from "../store/store.ts";
import { type BranchPoint, moveTo, noteOfLaterChanges, pointBefore } from "./branches.ts";
import type { ConversationParts } from "./conversations.ts";
import { markRewound, nameFiles } from "./rewound-files.ts";
import { refuseIfSubagent } from "./runs.ts";

const QUOTED_CHARS = 200;
const NO_FILES = { files: [], uncovered: [], fingerprint: "" };

/** What a goal comes to. */
interface RewindTarget {
  rewind: Rewind;
  reversal: Reversal;
  destination: BranchPoint;
  /** The person's message that began the turn. */
  text: string;
  /** Whether the turn ran elsewhere, and came with a fork or an import. */
  isCopied?: boolean;
  kind: PastRewind["kind"];
}

interface Recorded extends PastRewind {
  rewind: Rewind;
}

type RewindEnd = Extract<EventBody, { restored: number }>;
type UndoGoal = Extract<RewindGoal, { undo: true }>;

/** Shows what turns changed, and takes files, the conversation or both back to before one. */
export class Rewinds {
  readonly #parts: ConversationParts;

  constructor(parts: ConversationParts) {
    this.#parts = parts;
  }

  diff(id: ConversationId, runId: RunId, path: string): Promise<FileDiff> {
    const { places, checkpoints } = this.#parts;
    return places.look(id, () => checkpoints.diff(id, runId, path));
  }

  list(id: ConversationId): PastRewind[] {
    const { store } = this.#parts;
    return readRewinds(store, store.conversation(id).id).map(({ rewind: _, ...past }) => past);
  }

  preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview> {
    const { home, store, checkpoints, jobs } = this.#parts;
    return this.#amongFiles(id, async () => {
      const conversation = store.conversation(id);
      const { rewind, reversal, destination, text, isCopied } = this.#findTarget(conversation, goal);
      const turns = rewind.what === "files" ? { turns: 0 } : countTurns(store, conversation, rewind, destination);
      const asOf = conversation.state.lastMessageId;
      if (rewind.what === "conversation") return { ...NO_FILES, ...turns, text, asOf };

      const plan = await checkpoints.plan(id, drawBoundary(home, conversation), reversal);
      const { workspace } = conversation.extra;
      const copied = describeGaps(isCopied ? [{ path: workspace, cause: "copied" }] : [], workspace);
      const why = say("changes.jobRunning");
      const running = jobs
        .list(id)
        .flatMap((job) => (job.status === "running" ? [worded({ subject: job.command, why })] : []));
      return { ...plan, uncovered: [...running, ...copied, ...plan.uncovered], ...turns, text, asOf };
    });
  }

  /** Files go first, and the conversation follows only once all of them are in place. */
  rewind(id: ConversationId, { goal, fingerprint, asOf, overwrite = [], keep }: RewindRequest): Promise<FileResult> {
    const { home, store, runtimes, checkpoints } = this.#parts;
    const origin = { conversationId: id };

    return this.#amongFiles(id, async () => {
      const conversation = store.conversation(id);
      if (asOf !== undefined && asOf !== conversation.state.lastMessageId) {
        throw conflict(say("changes.conversationChanged"), say("changes.previewAgain"));
      }

      const { rewind, reversal, destination, kind, text: asked } = this.#findTarget(conversation, goal);
      const set = { ...origin, id: rewind.id, seq: store.events.lastSeq(), boundary: drawBoundary(home, conversation) };
      const unfinished: Rewind = { ...rewind, unfinished: rewind.undoes ? "undo" : "rewind" };

      // Committed before any file changes, so that a rewind that is cut short can be finished or undone.
      const onStart = (): void =>
        store.transaction(() => {
          closeLeftWaits(store, id);
          store.append(origin, { type: "rewind.started", rewind: unfinished });
        });
      const result =
        rewind.what === "conversation"
          ? { restored: [], left: [], failed: [] }
          : await checkpoints.rewind(set, reversal, { fingerprint, overwrite, keep, onStart });

      store.transaction(() => {
        const hasFailed = result.failed.length > 0;
        const hasBegun = result.restored.length > 0 || conversation.state.lastRewind?.id === rewind.id;
        const moves = rewind.what !== "files" && !hasFailed;
        markRewound(store, id, reversal, result.restored);
        if (moves) moveTo(store, runtimes.driver(conversation.type), id, destination);

        const end: RewindEnd = {
          type: hasFailed ? "rewind.failed" : kind === "undo" ? "rewind.undone" : "rewind.done",
          rewind: hasFailed && hasBegun ? unfinished : rewind,
          restored: result.restored.length,
          left: result.left.length,
        };
        store.append(origin, { ...end, undoable: latestUndoable(readRewinds(store, id, end))?.rewind ?? null });

        const notes = [
          rewind.only && asked && result.restored.length > 0 && noteOfOneTurn(asked),
          noteForAgent(moves ? rewind.what : "files", kind === "undo", result),
          moves && rewind.undoes && noteOfLaterChanges(store, id, destination.lastMessageId),
        ];
        for (const text of notes) if (text) store.append(origin, { type: "note.added", text });
      });
      return result;
    });
  }

  #amongFiles<Result>(id: ConversationId, work: () => Promise<Result>): Promise<Result> {
    const { runner, places } = this.#parts;
    return runner.exclusively(id, () =>
      places.inside(id, async () => {
        currentView()?.enter();
        const result = await work();
        await places.noteChange(id);
        return result;
      }),
    );
  }

  #findUndoing({ id, type, state }: Conversation, goal: UndoGoal): RewindTarget {
    const { store, runtimes } = this.#parts;
    const { lastRewind, lastMessageId, lastOutcome, turn } = state;
    const rewinds = readRewinds(store, id);
    const past = goal.id === undefined ? latestUndoable(rewinds) : rewinds.find((one) => one.id === goal.id);
    if (!past)
      throw goal.id ? notFound(say("changes.noRewind", { id: goal.id })) : conflict(say("changes.nothingToUndo"));

    const moved = past.unfinished ? "files" : past.what;
    const wanted = goal.what ?? (past.undone ? "files" : "both");
    const what = wanted === "both" ? moved : wanted;
    if (moved !== "both" && moved !== what)
      throw conflict(say(moved === "files" ? "changes.onlyFiles" : "changes.onlyConversation"));

    const from = { lastMessageId, lastOutcome, turn, agentPosition: runtimes.driver(type).history.position(id) };
    const goesOn = lastRewind?.unfinished && lastRewind.undoes === past.id && what !== "conversation";
    return {
      rewind: {
        id: goesOn ? lastRewind.id : crypto.randomUUID(),
        turn: past.turn,
        what,
        only: past.only,
        from,
        undoes: past.id,
      },
      reversal: { rewindId: past.id },
      destination: past.rewind.from,
      text: "",
      kind: past.kind === "rewind" ? "undo" : "rewind",
    };
  }

  #findTarget(conversation: Conversation, goal: RewindGoal): RewindTarget {
    refuseIfSubagent(conversation);
    if ("undo" in goal) return this.#findUndoing(conversation, goal);

    const { store, runtimes } = this.#parts;
    const { id, type, state } = conversation;
    const { lastRewind, lastMessageId, lastOutcome } = state;
    const { turn } = goal;
    const only = goal.only || undefined;
    if (only && goal.what !== "files") throw conflict(say("changes.oneTurnOnlyFiles"));
    const driver = runtimes.driver(type);
    // An agent that keeps its own history cannot go back in it, so its files are all that there is to rewind.
    const what = goal.what === "both" && !driver.info.abilities.includes("branch") ? "files" : goal.what;
    if (what !== "files") requireAbility(driver, "branch");

    const runs = store.runs.ofTurn(id, turn);
    const [first] = runs;
    const asked = first && store.messages.get(first.askedIn);
    if (!first || asked?.type !== "text") throw notFound(say("changes.noTurn", { turn, count: state.turn }));

    const from = { lastMessageId, lastOutcome, turn: state.turn, agentPosition: driver.history.position(id) };
    const ended = store.events
      .ofTypes(id, ["run.ended"], first.seq)
      .filter(({ runId }) => !only || runs.some((run) => run.id === runId));
    const expected = ended.flatMap(({ runId, changes }) => (runId && changes ? [runId] : []));
    // One that was cut short goes on under its id, so that an undo takes back both parts.
    const goesOn = lastRewind?.unfinished === "rewind" && what !== "conversation";
    return {
      rewind: { id: goesOn ? lastRewind.id : crypto.randomUUID(), turn, what, only, from },
      reversal: { fromSeq: first.seq, expected, onlyThose: only },
      destination: pointBefore(store, driver, asked),
      text: asked.content.content,
      isCopied: ended.some(({ runtimeId }) => runtimeId === null),
      kind: "rewind",
    };
  }
}

/** The latest first, as they stand once `next` is stored. */
function readRewinds(store: Store, id: ConversationId, next?: RewindEnd): Recorded[] {
  const events = store.events.ofTypes(id, ["rewind.started", "rewind.done", "rewind.undone", "rewind.failed"]);
  const rewinds = new Map<string, Recorded>();

  for (const event of next ? [...events, { ...next, at: Date.now() }] : events) {
    const { type, rewind, at } = event;
    const hasEnded = type === "rewind.done" || type === "rewind.undone";
    // In the first release an undoing had no record of its own, and named the rewind instead.
    const isNamed = !rewind.undoes && (type === "rewind.undone" || rewind.unfinished === "undo");
    const taken = rewinds.get(isNamed ? rewind.id : (rewind.undoes ?? ""));
    if (taken && hasEnded) taken.undone = true;
    if (isNamed) continue;

    const { turn, what, only } = rewind;
    const kind = taken?.kind === "rewind" ? "undo" : "rewind";
    const restored = (rewinds.get(rewind.id)?.restored ?? 0) + ("restored" in event ? event.restored : 0);
    const recorded = { id: rewind.id, at, turn, what, only, restored, unfinished: !hasEnded, undone: false, rewind };
    if (hasEnded || rewind.unfinished) rewinds.set(rewind.id, { ...recorded, kind });
    else rewinds.delete(rewind.id);
  }
  return [...rewinds.values()].reverse();
}

function latestUndoable(rewinds: Recorded[]): Recorded | undefined {
  return rewinds.find(({ kind, undone }) => kind === "rewind" && !undone);
}

function countTurns(
  store: Store,
  { state }: Conversation,
  { undoes }: Rewind,
  destination: BranchPoint,
): Pick<RewindPreview, "turns" | "laterTurns"> {
  if (!undoes) return { turns: state.turn - destination.turn };

  let shared = destination.lastMessageId && store.messages.get(destination.lastMessageId);
  while (shared && !shared.active) shared = shared.parentId && store.messages.get(shared.parentId);
  const turn = (shared?.runId && store.runs.get(shared.runId)?.turn) || 0;
  return { turns: destination.turn - turn, laterTurns: state.turn - turn || undefined };
}

/** The agent must not go on believing in files, or in their absence, that a rewind has changed under it. */
function noteForAgent(what: Rewind["what"], undoing: boolean, { restored, left }: FileResult): string | undefined {
  if (what === "files" && restored.length > 0) {
    const action = undoing ? "undid their rewind of" : "rewound your changes to";
    return `The person ${action} these files: ${nameFiles(restored)}. Read them again before you rely on them.`;
  }
  if (what === "conversation") {
    if (undoing) return "The person undid that rewind of the conversation.";
    return "The person rewound the conversation but not the files, which may hold changes that you do not remember.";
  }
  if (what === "both" && left.length > 0)
    return `A rewind left these files as they were: ${nameFiles(left.map(({ subject }) => subject))}.`;
  return undefined;
}

function noteOfOneTurn(asked: string): string {
  const start = JSON.stringify(asked.slice(0, QUOTED_CHARS).toWellFormed());
  return `The person took back what you changed for their message ${start}, and kept the later work. Do not make those changes again unless they ask.`;
}
