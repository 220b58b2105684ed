import type {
  FileDiff,
  FileResult,
  RewindGoal,
  RewindPreview,
  RewindRequest,
  Uncovered,
} from "../../protocol/changes.ts";
import type { Conversation, Rewind } from "../../protocol/conversations.ts";
import { conflict, notFound } from "../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../protocol/ids.ts";
import type { AgentDriver } from "../agents/driver.ts";
import { requireAbility } from "../agents/driver.ts";
import type { Reversal } from "../broker/checkpoints/checkpoints.ts";
import { describeGaps } from "../broker/checkpoints/gaps.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import type { Store } from "../store/store.ts";
import { moveTo, pointBefore } from "./branches.ts";
import type { ConversationParts } from "./conversations.ts";

const MAX_NAMED_FILES = 30;

/** Shows what turns changed, and takes files, the conversation or both back to before one. */
export interface Rewinds {
  diff(id: ConversationId, runId: RunId, path: string): Promise<FileDiff>;
  preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview>;
  rewind(id: ConversationId, request: RewindRequest): Promise<FileResult>;
}

const NO_FILES = { files: [], uncovered: [], fingerprint: "" };

export function createRewinds({ home, store, runner, runtimes, checkpoints, jobs }: ConversationParts): Rewinds {
  function locate(id: ConversationId, goal: RewindGoal): { conversation: Conversation; target: RewindTarget } {
    const conversation = store.conversation(id);
    return { conversation, target: findTarget(store, runtimes.driver(conversation.type), conversation, goal) };
  }

  function runningJobs(id: ConversationId): Uncovered[] {
    const why = "This background job is still running, and may change files again. A rewind does not stop it.";
    return jobs.list(id).flatMap(({ status, command }) => (status === "running" ? [{ subject: command, why }] : []));
  }

  async function preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview> {
    const { conversation, target } = locate(id, goal);
    const { reversal, destination, text, isCopied } = target;
    const plan = reversal ? await checkpoints.plan(id, drawBoundary(home, conversation), reversal) : NO_FILES;
    const { workspace } = conversation.extra;
    const copied = describeGaps(isCopied ? [{ path: workspace, cause: "copied" }] : [], workspace);
    const uncovered = reversal ? [...runningJobs(id), ...copied, ...plan.uncovered] : [];
    return { ...plan, uncovered, turns: destination ? Math.abs(conversation.state.turn - destination.turn) : 0, text };
  }

  async function rewind(id: ConversationId, { goal, fingerprint, overwrite = [] }: RewindRequest): Promise<FileResult> {
    const { conversation, target } = locate(id, goal);
    const { rewind, reversal, destination } = target;
    const undoing = "undo" in goal;

    const setId = undoing ? crypto.randomUUID() : rewind.id;
    const set = {
      conversationId: id,
      id: setId,
      seq: store.events.lastSeq(),
      boundary: drawBoundary(home, conversation),
    };
    // Committed before any file changes, so that a rewind that is cut short can be finished or undone.
    function onStart(): void {
      const unfinished = undoing ? "undo" : "rewind";
      store.append({ conversationId: id }, { type: "rewind.started", rewind: { ...rewind, unfinished } });
    }
    const result = reversal
      ? await checkpoints.rewind(set, reversal, { fingerprint, overwrite, onStart })
      : { restored: [], left: [] };

    store.transaction(() => {
      const origin = { conversationId: id };
      if (destination) moveTo(store, runtimes.driver(conversation.type), id, destination);
      store.append(origin, {
        type: undoing ? "rewind.undone" : "rewind.done",
        rewind,
        restored: result.restored.length,
      });

      const text = noteForAgent(rewind, undoing, result);
      if (text) store.append(origin, { type: "note.added", text });
    });
    return result;
  }

  return {
    diff: (id, runId, path) => checkpoints.diff(store.conversation(id).id, runId, path),
    preview: (id, goal) => runner.exclusively(id, () => preview(id, goal)),
    rewind: (id, request) => runner.exclusively(id, () => rewind(id, request)),
  };
}

/** What a goal comes to. A part that is not rewound is absent. */
interface RewindTarget {
  rewind: Rewind;
  reversal?: Reversal;
  destination?: Rewind["from"];
  /** The person's message that began the turn. */
  text: string;
  /** Whether the turn ran elsewhere, and came with a fork or an import. */
  isCopied?: boolean;
}

function findTarget(store: Store, driver: AgentDriver, { id, state }: Conversation, goal: RewindGoal): RewindTarget {
  if ("undo" in goal) {
    const rewind = state.lastRewind;
    if (!rewind) throw conflict("There is no rewind to undo. One can be undone until the next turn starts.");
    return keepWanted(
      { ...rewind, unfinished: undefined },
      { reversal: { rewindId: rewind.id }, destination: rewind.from, text: "" },
    );
  }

  const { turn } = goal;
  // An agent that keeps its own history cannot go back in it, so its files are all that there is to rewind.
  const what = goal.what === "both" && !driver.info.abilities.includes("branch") ? "files" : goal.what;
  if (what !== "files") requireAbility(driver, "branch");

  const [first] = store.runs.ofTurn(id, turn);
  const asked = first && store.messages.get(first.askedIn);
  if (!first || asked?.type !== "text") throw notFound(`There is no turn ${turn}: the conversation has ${state.turn}.`);

  const { lastMessageId, lastOutcome } = state;
  const from = { lastMessageId, lastOutcome, turn: state.turn, agentPosition: driver.history.position(id) };
  const destination = pointBefore(store, driver, id, asked.id);

  // One that was cut short goes on under its id, so that an undo takes back both parts.
  const resumed = state.lastRewind?.unfinished === "rewind" ? state.lastRewind.id : undefined;
  const rewind = { id: resumed ?? crypto.randomUUID(), turn, what, from };
  const ended = store.events.ofTypes(id, ["run.ended"]).filter(({ seq }) => seq > first.seq);
  const expected = ended.flatMap(({ runId, changes }) => (runId && changes ? [runId] : []));
  const reversal = { fromSeq: first.seq, expected };
  const isCopied = ended.some(({ runtimeId }) => runtimeId === null);
  return { ...keepWanted(rewind, { reversal, destination, text: asked.content.content }), isCopied };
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

function keepWanted(
  rewind: Rewind,
  { reversal, destination, text }: Required<Omit<RewindTarget, "rewind" | "isCopied">>,
): RewindTarget {
  return {
    rewind,
    text,
    reversal: rewind.what === "conversation" ? undefined : reversal,
    destination: rewind.what === "files" ? undefined : destination,
  };
}
