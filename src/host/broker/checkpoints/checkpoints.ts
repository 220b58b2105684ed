import { existsSync } from "node:fs";
import type { Changes, FileChange, FileDiff, FilePlan, FileResult } from "../../../protocol/changes.ts";
import { BelayError, causeOf, conflict } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import { asSentence, say, textIn } from "../../../protocol/phrases/say.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Entry } from "./entry.ts";
import { JobWatch, type Worker } from "./job-watch.ts";
import { makePlan, type Plan, withDiffs } from "./plan.ts";
import { Recorder } from "./recorder.ts";
import { reverse, settleRewinds } from "./rewind.ts";
import type { Limits } from "./snapshot.ts";
import { describeGaps, diffFile, summarize, summarizeJobs } from "./summary.ts";

const MEGABYTE = 1024 * 1024;
const MAX_SMALL_BYTES = 20 * MEGABYTE;
const MAX_ENTRIES = 200_000;
/** How much of the cap a turn may store before the cap is checked again. */
const UNCAPPED_SHARE = 0.1;

/** Changes to a conversation's folders are kept in sets, one for each run and each rewind, in the order of `seq`. */
export interface ChangeSet {
  conversationId: ConversationId;
  /** A run's id or a rewind's. */
  id: string;
  /** The store's `seq` when it began. */
  seq: number;
  boundary: Boundary;
}

/**
 * Which changes to take back: every set from a `seq` on, or one rewind's. `expected` runs are known to have a set. With
 * `onlyThose`, the other sets stay, and so does all that has been done to the files since.
 */
export type Reversal = { fromSeq: number; expected?: string[]; onlyThose?: boolean } | { rewindId: string };

export interface RewindTerms {
  fingerprint: string;
  overwrite: string[];
  keep?: string[];
  /** Called once the plan is accepted, before any file changes. If it throws, none does. */
  onStart(): void;
}

/** What a draft must know to find the base of a change. */
interface OfDraft {
  keepSeen(): Promise<void>;
  keepRead(path: string): Promise<void>;
}

/** These paths, anything in the boundary, or anything in places beyond it that only this call can write. */
export type Extent = string[] | "anywhere" | { beyond: string[] };

/** What a call can change. A map has the paths, and exactly what they are to become. */
export type Touches = Extent | Map<string, Entry>;

/**
 * Keeps copies of files, so that a run's changes can be shown and taken back. Safe with several processes. Nothing is
 * opened or made until a call can change files.
 */
export class Checkpoints {
  /** A draft keeps its checkpoints by itself, apart from those of the folder that it stands in for. */
  ofDraft: (id: ConversationId) => (Recorder & OfDraft) | undefined = () => undefined;
  readonly #file: string;
  readonly #settings: Settings;
  readonly #log: Log;
  readonly #maxEntries: number;
  /** The runs that went on with checkpoints off, and those for which one was tried. */
  readonly #runs = new Map<string, "off" | "on">();
  readonly #jobs = new JobWatch((id) => this.#recorder(id));
  /** The conversations with a run that has taken a checkpoint, and has not ended. */
  readonly #busy = new Set<ConversationId>();
  #opened: Recorder | undefined;
  /** How much this process had stored when it last checked the cap. */
  #cappedAtBytes = 0;

  constructor(home: Home, settings: Settings, log: Log, maxEntries = MAX_ENTRIES) {
    this.#file = home.checkpointsFile;
    this.#settings = settings;
    this.#log = log;
    this.#maxEntries = maxEntries;
  }

  /**
   * Call before anything that can change files, with the paths that it can change if they are known, and await the
   * returned function afterwards. It throws a `BelayError` if no checkpoint could be taken: the call must then not run.
   * The returned function never throws; a failure there is reported by `endRun`. An abort ends the scan, and throws.
   * A command's text may tell its changes from those that the person makes meanwhile.
   */
  async beforeCall(
    run: ChangeSet,
    touches: Touches,
    signal?: AbortSignal,
    command?: string,
  ): Promise<() => Promise<void>> {
    // A draft needs them to know what it has changed.
    if (!this.#settings.current().checkpoints.enabled && !this.ofDraft(run.conversationId)) {
      this.#runs.set(run.id, "off");
      await this.#tryTo(run.conversationId, "note that checkpoints are off", ({ sets }) => {
        sets.open(run, "run");
        sets.addGaps(run.id, [{ path: run.boundary.workspace, cause: "off" }]);
      });
      return async () => {};
    }

    try {
      const recorder = this.#recorder(run.conversationId);
      if (this.#runs.get(run.id) !== "on") {
        this.#busy.add(run.conversationId);
        await this.#jobs.endIfOver(run.conversationId);
        await settleRewinds(recorder, run.conversationId, run.boundary);
        recorder.sets.open(run, "run");
      }
      await recorder.settle(run.id, run.boundary);
      const [paths, intended] = touches instanceof Map ? [[...touches.keys()], touches] : [touches];
      const reach = recorder.narrow(run.id, recorder.reachOf(run, paths));
      const call = await recorder.open(run, reach, { signal, command, intended: intended && [...intended] });
      this.#runs.set(run.id, "on");

      return async () => {
        await this.#tryTo(run.conversationId, "take a checkpoint after a call", async () => {
          const entries = await recorder.close(run.id, run.boundary, call, { command });
          if (reach.whole && !reach.beside) await this.#jobs.afterCommand(run, entries);
        });
        const grownBytes = recorder.copies.storedBytes() - this.#cappedAtBytes;
        if (grownBytes > this.limits().maxTotalBytes * UNCAPPED_SHARE) await this.#keepWithinCap(run.conversationId);
      };
    } catch (error) {
      throw checkpointError(error);
    }
  }

  /**
   * Takes the closing checkpoint, also for a run whose process died, and may be repeated. Never throws. A run that
   * never called `beforeCall` costs nothing and gives nothing. A change that is found only now may be anyone's, unless
   * `isOfCall` knows better.
   */
  async endRun(
    { id, conversationId, boundary }: ChangeSet,
    isOfCall?: (path: string) => boolean,
  ): Promise<Changes | undefined> {
    const state = this.#runs.get(id);
    this.#runs.delete(id);
    this.#busy.delete(conversationId);

    let isKnown = state === "on";
    try {
      const set =
        (isKnown || this.ofDraft(conversationId) || existsSync(this.#file)) &&
        this.#recorder(conversationId).sets.get(conversationId, id);
      if (set) {
        isKnown = true;
        const recorder = this.#recorder(conversationId);
        await recorder.settleRun(id, boundary, isOfCall);
        await this.#jobs.endIfOver(conversationId);
        recorder.sets.end(id);
        const changes = await summarize(recorder, set);
        await this.#keepWithinCap(conversationId);
        return changes;
      }
    } catch (error) {
      this.#log.warn({ err: error, runId: id }, "could not take a closing checkpoint");
      if (isKnown) return { files: [], total: 0, uncovered: [], failure: checkpointError(error).failure };
    }

    if (state !== "off") return undefined;
    const { workspace } = boundary;
    return { files: [], total: 0, uncovered: describeGaps([{ path: workspace, cause: "off" }], workspace) };
  }

  /** What a rewind could not bring back, as of the last checkpoint. A process that `outlasts` its call has more. */
  uncopied(id: ConversationId, outlasts: boolean): string[] {
    return this.#settings.current().checkpoints.enabled
      ? ((this.ofDraft(id) ?? this.#opened)?.uncopied.of(id, outlasts) ?? [])
      : [];
  }

  /**
   * What changed between the calls of these runs, or after them, while a background job ran. With a boundary it first
   * looks at the folders, and no call may be running. Never throws.
   */
  async changedDuringJobs(conversationId: ConversationId, runIds: RunId[], boundary?: Boundary): Promise<FileChange[]> {
    let files: FileChange[] = [];
    if (!existsSync(this.#file) && !this.ofDraft(conversationId)) return files;

    await this.#tryTo(conversationId, "list what changed during a job", async (recorder) => {
      const ofTurn = runIds.flatMap((id) => recorder.sets.get(conversationId, id) || []);
      const isWatched = recorder.sets.openWatches(conversationId).some(({ setId }) => runIds.includes(setId as RunId));
      if (boundary && isWatched) await this.#jobs.settle(conversationId, boundary);
      files = summarizeJobs(recorder, ofTurn);
    });
    return files;
  }

  /** The run stays open, and any process may take it up or end it. */
  leaveRun({ id, conversationId }: Pick<ChangeSet, "id" | "conversationId">): void {
    this.#runs.delete(id);
    this.#busy.delete(conversationId);
  }

  /** Call whenever a conversation's background job starts or ends. */
  noteJobs(id: ConversationId, areRunning: boolean, worker: Worker = "jobs"): void {
    this.#jobs.noteJobs(id, areRunning, worker);
    if (this.#busy.has(id)) return;
    this.#jobs
      .endIfOver(id)
      .catch((error) => this.#log.warn({ err: error }, "could not take a checkpoint after a job"));
  }

  async diff(conversationId: ConversationId, runId: RunId, path: string): Promise<FileDiff> {
    const recorder = this.#recorder(conversationId);
    return diffFile(recorder, recorder.sets.get(conversationId, runId), path);
  }

  /** Changes nothing in the folders. */
  async plan(conversationId: ConversationId, boundary: Boundary, reversal: Reversal): Promise<FilePlan> {
    const plan = await this.#makePlan(conversationId, boundary, reversal);
    return await withDiffs(this.#recorder(conversationId), plan, boundary.workspace);
  }

  /**
   * Carries out the plan, as a set of its own; one that was cut short is finished under the same id. Throws `CONFLICT`,
   * with nothing changed, if the fingerprint is stale.
   */
  async rewind(set: ChangeSet, reversal: Reversal, terms: RewindTerms): Promise<FileResult> {
    const plan = await this.#makePlan(set.conversationId, set.boundary, reversal);
    if (plan.shown.fingerprint !== terms.fingerprint) {
      throw conflict(say("changes.filesChanged"), say("changes.previewAgain"));
    }

    const result = await reverse(this.#recorder(set.conversationId), set, plan, terms);
    await this.#keepWithinCap(set.conversationId);
    return result;
  }

  /** Drops a conversation's sets, and the copies that nothing else needs. */
  async forget(conversationId: ConversationId): Promise<void> {
    await this.#jobs.endIfOver(conversationId).catch(() => {});
    if (existsSync(this.#file)) await this.#recorder(conversationId).forget(conversationId);
  }

  async close(): Promise<void> {
    await this.#jobs.close();
    this.#opened?.database.close();
  }

  async #makePlan(conversationId: ConversationId, boundary: Boundary, reversal: Reversal): Promise<Plan> {
    await settleRewinds(this.#recorder(conversationId), conversationId, boundary);
    await this.#jobs.settle(conversationId, boundary);
    return await makePlan(this.#recorder(conversationId), conversationId, boundary, reversal);
  }

  #recorder(id: ConversationId): Recorder {
    const ofDraft = this.ofDraft(id);
    if (ofDraft) return ofDraft;

    this.#opened ??= new Recorder(this.#file, () => this.limits());
    return this.#opened;
  }

  limits(): Limits {
    const { maxFileMegabytes, maxTotalMegabytes } = this.#settings.current().checkpoints;
    return {
      maxFileBytes: maxFileMegabytes * MEGABYTE,
      maxSmallBytes: Math.min(maxFileMegabytes * MEGABYTE, MAX_SMALL_BYTES),
      maxTotalBytes: maxTotalMegabytes * MEGABYTE,
      maxEntries: this.#maxEntries,
    };
  }

  #keepWithinCap(id: ConversationId): Promise<void> {
    return this.#tryTo(id, "drop old checkpoints", (recorder) => {
      this.#cappedAtBytes = recorder.copies.storedBytes();
      return recorder.keepWithin(this.limits().maxTotalBytes);
    });
  }

  /** For work that must not stop a turn, such as with checkpoints turned off because their store is broken. */
  async #tryTo(id: ConversationId, action: string, work: (recorder: Recorder) => void | Promise<void>): Promise<void> {
    try {
      await work(this.#recorder(id));
    } catch (error) {
      this.#log.warn({ err: error }, `could not ${action}`);
    }
  }
}

function checkpointError(cause: unknown): BelayError {
  const reason = cause instanceof BelayError ? textIn(cause.failure, "message") : causeOf(cause);
  const message = say("changes.noCheckpoint", { reason: asSentence(reason) });
  const hint = say("changes.mendOrDisable");
  return new BelayError({ layer: "store", code: "CHECKPOINT_FAILED", message, hint }, { cause });
}
