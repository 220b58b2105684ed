import type { Changes, FileDiff, FilePlan, FileResult } from "../../../protocol/changes.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";

/** Changes to a conversation's folders are kept in sets, one for each run and each rewind, in the order of `seq`. */
export interface ChangeSet {
  conversationId: ConversationId;
  /** A run's id or a rewind's. */
  id: string;
  /** The store's `seq` when it began. */
  seq: number;
  boundary: Boundary;
}

/** Which changes to take back: every set from a `seq` on, or one rewind's. `expected` runs are known to have a set. */
export type Reversal = { fromSeq: number; expected?: string[] } | { rewindId: string };

export interface RewindTerms {
  fingerprint: string;
  overwrite: string[];
  /** Called once the plan is accepted, before any file changes. If it throws, none does. */
  onStart(): void;
}

/** Keeps copies of files, so that a run's changes can be shown and taken back. Safe with several processes. */
export interface Checkpoints {
  /**
   * Call before anything that can change files, with the paths that it can change if they are known, and await the
   * returned function afterwards. It throws a `BelayError` if no checkpoint could be taken: the call must then not run.
   * The returned function never throws; a failure there is reported by `endRun`. An abort ends the scan, and throws.
   */
  beforeCall(run: ChangeSet, paths: string[] | "anywhere", signal?: AbortSignal): Promise<() => Promise<void>>;
  /**
   * Takes the closing checkpoint, also for a run whose process died, and may be repeated. Never throws. A run that
   * never called `beforeCall` costs nothing and gives nothing.
   */
  endRun(run: ChangeSet): Promise<Changes | undefined>;
  diff(conversationId: ConversationId, runId: RunId, path: string): Promise<FileDiff>;
  /** Changes nothing in the folders. */
  plan(conversationId: ConversationId, boundary: Boundary, reversal: Reversal): Promise<FilePlan>;
  /**
   * Carries out the plan, as a set of its own; one that was cut short is finished under the same id. Throws `CONFLICT`,
   * with nothing changed, if the fingerprint is stale.
   */
  rewind(rewind: ChangeSet, reversal: Reversal, terms: RewindTerms): Promise<FileResult>;
  /** Drops a conversation's sets, and the copies that nothing else needs. */
  forget(conversationId: ConversationId): Promise<void>;
  close(): Promise<void>;
}
