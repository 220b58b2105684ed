import type {
  FileDiff,
  FileResult,
  RewindGoal,
  RewindOrder,
  RewindPreview,
  Uncovered,
} from "../../../protocol/changes.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Home } from "../../base/home.ts";
import type { Checkpoints } from "../../broker/checkpoints/checkpoints.ts";
import { describeGaps } from "../../broker/checkpoints/gaps.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import type { Jobs } from "../../sandbox/jobs.ts";
import type { Store } from "../../store/store.ts";
import { moveTo } from "../branches.ts";
import type { Runner } from "../runner.ts";
import type { Runtimes } from "../runtimes.ts";
import { type Course, findCourse, noteForAgent } from "./course.ts";

/** Shows what turns changed, and takes files, the conversation or both back to before one. */
export interface Rewinds {
  diff(id: ConversationId, runId: RunId, path: string): Promise<FileDiff>;
  preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview>;
  rewind(id: ConversationId, order: RewindOrder): Promise<FileResult>;
}

interface RewindParts {
  home: Home;
  store: Store;
  runner: Runner;
  runtimes: Runtimes;
  checkpoints: Checkpoints;
  jobs: Jobs;
}

const NO_FILES = { files: [], uncovered: [], fingerprint: "" };

export function createRewinds({ home, store, runner, runtimes, checkpoints, jobs }: RewindParts): Rewinds {
  function locate(id: ConversationId, goal: RewindGoal): { conversation: Conversation; course: Course } {
    const conversation = store.conversation(id);
    return { conversation, course: findCourse(store, runtimes.driver(conversation.type), conversation, goal) };
  }

  function runningJobs(id: ConversationId): Uncovered[] {
    const why = "This background job is still running, and may change files again. A rewind does not stop it.";
    return jobs.list(id).flatMap(({ status, command }) => (status === "running" ? [{ subject: command, why }] : []));
  }

  async function preview(id: ConversationId, goal: RewindGoal): Promise<RewindPreview> {
    const { conversation, course } = locate(id, goal);
    const { reversal, destination, text, isCopied } = course;
    const plan = reversal ? await checkpoints.plan(id, drawBoundary(home, conversation), reversal) : NO_FILES;
    const { workspace } = conversation.extra;
    const copied = describeGaps(isCopied ? [{ path: workspace, cause: "copied" }] : [], workspace);
    const uncovered = reversal ? [...runningJobs(id), ...copied, ...plan.uncovered] : [];
    return { ...plan, uncovered, turns: destination ? Math.abs(conversation.state.turn - destination.turn) : 0, text };
  }

  async function rewind(id: ConversationId, { goal, fingerprint, overwrite = [] }: RewindOrder): Promise<FileResult> {
    const { conversation, course } = locate(id, goal);
    const { rewind, reversal, destination } = course;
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
    rewind: (id, order) => runner.exclusively(id, () => rewind(id, order)),
  };
}
