import type { ConversationId } from "../../../protocol/ids.ts";
import { KeyedLock } from "../../base/locks.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { ChangeSet } from "./checkpoints.ts";
import type { Entry } from "./entry.ts";
import type { Recorder } from "./recorder.ts";

/** What can go on working after its call: background jobs, what another agent has left running, or extensions. */
export type Worker = "jobs" | "agent" | "extensions";

/**
 * A background job can change files between calls. So while one runs, a checkpoint stays open from each turn's first
 * command on, and what it finds can be had back by rewinding that turn.
 */
export class JobWatch {
  readonly #recorder: (id: ConversationId) => Recorder;
  readonly #withJobs = new Map<ConversationId, Set<Worker>>();
  /** The run that each watch of this process belongs to. */
  readonly #watched = new Map<ConversationId, ChangeSet>();
  readonly #lock = new KeyedLock<ConversationId>();

  constructor(recorder: (id: ConversationId) => Recorder) {
    this.#recorder = recorder;
  }

  noteJobs(id: ConversationId, areRunning: boolean, worker: Worker): void {
    const workers = this.#withJobs.get(id) ?? new Set();
    if (areRunning) workers.add(worker);
    else workers.delete(worker);

    if (workers.size > 0) this.#withJobs.set(id, workers);
    else this.#withJobs.delete(id);
  }

  /** `entries` are the command's closing checkpoint. */
  async afterCommand(run: ChangeSet, entries: Map<string, Entry>): Promise<void> {
    const id = run.conversationId;
    if (!this.#withJobs.has(id) || this.#watched.get(id)?.id === run.id) return;

    // Begun before the earlier one is closed, since nothing else keeps these copies for long.
    const earlier = this.#recorder(id).sets.openWatches(id);
    this.#recorder(id).watch(run.id, entries);
    this.#watched.set(id, run);
    await this.#lock.run(id, async () => {
      for (const watch of earlier) await this.#recorder(id).close(watch.setId, run.boundary, watch);
    });
  }

  /** Records what has changed so far, also under the watch of a process that died. No call may be running. */
  settle(id: ConversationId, boundary: Boundary): Promise<void> {
    return this.#lock.run(id, async () => {
      const recorder = this.#recorder(id);
      const goesOn = this.#withJobs.has(id);
      for (const watch of recorder.sets.openWatches(id)) {
        const entries = await recorder.close(watch.setId, boundary, watch);
        if (goesOn) recorder.watch(watch.setId, entries);
      }
      if (!goesOn) this.#watched.delete(id);
    });
  }

  /** Ends the watch if the last job has. No call may be running. */
  async endIfOver(id: ConversationId): Promise<void> {
    const run = this.#watched.get(id);
    if (run && !this.#withJobs.has(id)) await this.settle(id, run.boundary);
  }

  /** Jobs end with the host. */
  async close(): Promise<void> {
    this.#withJobs.clear();
    await Promise.allSettled([...this.#watched.keys()].map((id) => this.endIfOver(id)));
    this.#watched.clear();
    await this.#lock.idle();
  }
}
