import type { FileDiff, FileResult, RewindGoal, RewindPreview, RewindRequest } from "../../protocol/changes.ts";
import type { Conversation, Rewind } from "../../protocol/conversations.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import { requireAbility } from "../agents/driver.ts";
import type { Reversal } from "../broker/checkpoints/checkpoints.ts";
import { describeGaps } from "../broker/checkpoints/summary.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { type BranchPoint, moveTo, pointBefore } from "./branches.ts";
import type { ConversationParts } from "./conversations.ts";

const MAX_NAMED_FILES = 30;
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
}

/** Shows what turns changed, and takes files, the conversation or both back to before one. */
export class Rewinds {
  readonly #parts: ConversationParts;

  constructor(parts: ConversationParts) {
    this.#parts = parts;
  }

  diff(id: ConversationId, runId: RunId, path: string): Promise<FileDiff> {
    return this.#parts.checkpoints.diff(this.#parts.store.conversation(id).id, runId, path);
  }

  preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview> {
    const { home, store, runner, checkpoints, jobs } = this.#parts;
    return runner.exclusively(id, async () => {
      const conversation = store.conversation(id);
      const { rewind, reversal, destination, text, isCopied } = this.#findTarget(conversation, goal);
      const turns = rewind.what === "files" ? 0 : Math.abs(conversation.state.turn - destination.turn);
      if (rewind.what === "conversation") return { ...NO_FILES, turns, text };

      const plan = await checkpoints.plan(id, drawBoundary(home, conversation), reversal);
      const { workspace } = conversation.extra;
      const copied = describeGaps(isCopied ? [{ path: workspace, cause: "copied" }] : [], workspace);
      const why = "This background job is still running, and may change files again. A rewind does not stop it.";
      const running = jobs.list(id).flatMap((job) => (job.status === "running" ? [{ subject: job.command, why }] : []));
      return { ...plan, uncovered: [...running, ...copied, ...plan.uncovered], turns, text };
    });
  }

  rewind(id: ConversationId, { goal, fingerprint, overwrite = [] }: RewindRequest): Promise<FileResult> {
    const { home, store, runner, runtimes, checkpoints } = this.#parts;
    const origin = { conversationId: id };
    const undoing = "undo" in goal;

    return runner.exclusively(id, async () => {
      const conversation = store.conversation(id);
      const { rewind, reversal, destination } = this.#findTarget(conversation, goal);
      const boundary = drawBoundary(home, conversation);
      const set = { ...origin, id: undoing ? crypto.randomUUID() : rewind.id, seq: store.events.lastSeq(), boundary };

      // Committed before any file changes, so that a rewind that is cut short can be finished or undone.
      function onStart(): void {
        const unfinished = undoing ? "undo" : "rewind";
        store.append(origin, { type: "rewind.started", rewind: { ...rewind, unfinished } });
      }
      const result =
        rewind.what === "conversation"
          ? { restored: [], left: [] }
          : await checkpoints.rewind(set, reversal, { fingerprint, overwrite, onStart });

      store.transaction(() => {
        if (rewind.what !== "files") moveTo(store, runtimes.driver(conversation.type), id, destination);
        const type = undoing ? "rewind.undone" : "rewind.done";
        store.append(origin, { type, rewind, restored: result.restored.length });

        const text = noteForAgent(rewind, undoing, result);
        if (text) store.append(origin, { type: "note.added", text });
      });
      return result;
    });
  }

  #findTarget({ id, type, state }: Conversation, goal: RewindGoal): RewindTarget {
    const { store, runtimes } = this.#parts;
    const { lastRewind, lastMessageId, lastOutcome } = state;
    if ("undo" in goal) {
      if (!lastRewind) throw conflict("There is no rewind to undo. One can be undone until the next turn starts.");
      const rewind = { ...lastRewind, unfinished: undefined };
      return { rewind, reversal: { rewindId: rewind.id }, destination: rewind.from, text: "" };
    }

    const { turn } = goal;
    const driver = runtimes.driver(type);
    // An agent that keeps its own history cannot go back in it, so its files are all that there is to rewind.
    const what = goal.what === "both" && !driver.info.abilities.includes("branch") ? "files" : goal.what;
    if (what !== "files") requireAbility(driver, "branch");

    const [first] = store.runs.ofTurn(id, turn);
    const asked = first && store.messages.get(first.askedIn);
    if (!first || asked?.type !== "text")
      throw notFound(`There is no turn ${turn}: the conversation has ${state.turn}.`);

    const from = { lastMessageId, lastOutcome, turn: state.turn, agentPosition: driver.history.position(id) };
    const ended = store.events.ofTypes(id, ["run.ended"]).filter(({ seq }) => seq > first.seq);
    const expected = ended.flatMap(({ runId, changes }) => (runId && changes ? [runId] : []));
    return {
      // One that was cut short goes on under its id, so that an undo takes back both parts.
      rewind: { id: lastRewind?.unfinished === "rewind" ? lastRewind.id : crypto.randomUUID(), turn, what, from },
      reversal: { fromSeq: first.seq, expected },
      destination: pointBefore(store, driver, asked),
      text: asked.content.content,
      isCopied: ended.some(({ runtimeId }) => runtimeId === null),
    };
  }
}

/** The agent must not go on believing in files, or in their absence, that a rewind has changed under it. */
function noteForAgent({ what }: Rewind, undoing: boolean, { restored, left }: FileResult): string | undefined {
  const names = (paths: string[]): string =>
    paths.slice(0, MAX_NAMED_FILES).join(", ") + (paths.length > MAX_NAMED_FILES ? ", …" : "");

  if (what === "files" && restored.length > 0) {
    const action = undoing ? "undid their rewind of" : "rewound your changes to";
    return `The person ${action} these files: ${names(restored)}. Read them again before you rely on them.`;
  }
  if (what === "conversation") {
    if (undoing) return "The person undid that rewind of the conversation.";
    return "The person rewound the conversation but not the files, which may hold changes that you do not remember.";
  }
  if (left.length > 0) return `A rewind left these files as they were: ${names(left.map(({ subject }) => subject))}.`;
  return undefined;
}
