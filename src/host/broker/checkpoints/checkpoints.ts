import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Changes, FileDiff, FilePlan, FileResult } from "../../../protocol/changes.ts";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Gap } from "./gaps.ts";
import { describeGaps, showPath } from "./gaps.ts";
import type { Plan } from "./plan.ts";
import { makePlan } from "./plan.ts";
import { Recorder } from "./recorder.ts";
import { reverse, settleRewinds } from "./rewind.ts";
import type { Limits } from "./storage.ts";
import { CheckpointStorage, collect, needsCollecting } from "./storage.ts";
import { describeChange, netChanges, summarize } from "./summary.ts";

const MEGABYTE = 1024 * 1024;
const MAX_ENTRIES = 200_000;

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

interface CheckpointParts {
  home: Home;
  settings: Settings;
  log: Log;
  maxEntries?: number;
}

/** Nothing is opened or made until a call can change files. */
export function openCheckpoints({ home, settings, log, maxEntries = MAX_ENTRIES }: CheckpointParts): Checkpoints {
  const file = join(home.root, "checkpoints", "checkpoints.db");
  /** The runs that went on with checkpoints off, and those for which one was tried. */
  const runs = new Map<string, "off" | "on">();
  let opened: { storage: CheckpointStorage; recorder: Recorder } | undefined;

  function use(): { storage: CheckpointStorage; recorder: Recorder } {
    if (opened) return opened;
    const storage = new CheckpointStorage(file);
    opened = { storage, recorder: new Recorder(storage, limits) };
    return opened;
  }

  function limits(): Limits {
    const { maxFileMegabytes, maxTotalMegabytes } = settings.current().checkpoints;
    return { maxFileBytes: maxFileMegabytes * MEGABYTE, maxTotalBytes: maxTotalMegabytes * MEGABYTE, maxEntries };
  }

  /** For work that must not stop a turn, such as with checkpoints turned off because their store is broken. */
  function tryTo(action: string, work: (storage: CheckpointStorage) => void): void {
    try {
      work(use().storage);
    } catch (error) {
      log.warn({ err: error }, `could not ${action}`);
    }
  }

  function keepWithinCap(): void {
    tryTo("drop old checkpoints", (storage) => {
      const { maxTotalBytes } = limits();
      if (needsCollecting(storage, maxTotalBytes)) collect(storage, maxTotalBytes);
    });
  }

  async function beforeCall(
    run: ChangeSet,
    paths: string[] | "anywhere",
    signal?: AbortSignal,
  ): Promise<() => Promise<void>> {
    if (!settings.current().checkpoints.enabled) {
      runs.set(run.id, "off");
      tryTo("note that checkpoints are off", ({ sets }) => {
        sets.open(run, "run");
        sets.addGaps(run.id, [offGap(run)]);
      });
      return async () => {};
    }

    try {
      const { storage, recorder } = use();
      await settleRewinds(storage, recorder, run.conversationId, run.boundary);
      storage.sets.open(run, "run");
      await recorder.settle(run.id, run.boundary);
      const reach = await recorder.narrow(run.id, recorder.reachOf(run, paths));
      const call = await recorder.open(run, reach, { signal });
      runs.set(run.id, "on");

      return () =>
        recorder
          .close(run.id, run.boundary, call)
          .catch((error) => log.warn({ err: error, runId: run.id }, "could not take a checkpoint after a call"));
    } catch (error) {
      throw checkpointError(error);
    }
  }

  async function endRun(run: ChangeSet): Promise<Changes | undefined> {
    const state = runs.get(run.id);
    runs.delete(run.id);

    let isKnown = state === "on";
    try {
      const set = state === "on" || existsSync(file) ? use().storage.sets.get(run.conversationId, run.id) : undefined;
      if (set) {
        isKnown = true;
        const { storage, recorder } = use();
        await recorder.settle(run.id, run.boundary);
        storage.sets.end(run.id);
        const changes = await summarize(storage, set);
        keepWithinCap();
        return changes;
      }
    } catch (error) {
      log.warn({ err: error, runId: run.id }, "could not take a closing checkpoint");
      if (isKnown) return { files: [], total: 0, uncovered: [], failure: checkpointError(error).failure };
    }

    if (state !== "off") return undefined;
    return { files: [], total: 0, uncovered: describeGaps([offGap(run)], run.boundary.workspace) };
  }

  async function diff(conversationId: ConversationId, runId: RunId, path: string): Promise<FileDiff> {
    const { sets, copies } = use().storage;
    const set = sets.get(conversationId, runId);
    const change = set && netChanges(sets.changes(runId)).find((found) => showPath(found.path, set.workspace) === path);
    if (change) return { path, ...(await describeChange(copies, change)) };

    const message =
      set?.state === "dropped"
        ? "That turn's checkpoints were dropped to save space."
        : `That turn did not change ${path}.`;
    throw new BelayError({ layer: "usage", code: "NOT_FOUND", message });
  }

  async function plan(conversationId: ConversationId, boundary: Boundary, reversal: Reversal): Promise<Plan> {
    const { storage, recorder } = use();
    const { sets } = storage;
    await settleRewinds(storage, recorder, conversationId, boundary);
    const reversed = sets.select(conversationId, reversal);
    for (const { id } of reversed) await recorder.settle(id, boundary);
    return makePlan(
      { sets, reader: recorder.reader(), conversationId, boundary },
      reversed,
      "expected" in reversal ? reversal.expected : [],
    );
  }

  async function rewind(
    set: ChangeSet,
    reversal: Reversal,
    { fingerprint, overwrite, onStart }: RewindTerms,
  ): Promise<FileResult> {
    const { steps, shown } = await plan(set.conversationId, set.boundary, reversal);
    if (shown.fingerprint !== fingerprint) {
      const message = "Files have changed since the preview, so nothing was rewound.";
      throw new BelayError({ layer: "usage", code: "CONFLICT", message, hint: "Preview it again." });
    }

    const { storage, recorder } = use();
    onStart();
    const result = await reverse(storage, recorder, set, steps, new Set(overwrite));
    keepWithinCap();
    return result;
  }

  async function forget(conversationId: ConversationId): Promise<void> {
    if (!existsSync(file)) return;

    const { storage } = use();
    if (storage.sets.select(conversationId, { fromSeq: 0 }).length === 0) return;
    storage.database.transaction(() => {
      storage.sets.forget(conversationId);
      collect(storage, Infinity);
    });
    storage.blobs.flush();
  }

  return {
    beforeCall,
    endRun,
    diff,
    plan: async (conversationId, boundary, reversal) => (await plan(conversationId, boundary, reversal)).shown,
    rewind,
    forget,
    close: async () => opened?.storage.database.close(),
  };
}

function offGap({ boundary }: ChangeSet): Gap {
  return { path: boundary.workspace, cause: "off" };
}

function checkpointError(cause: unknown): BelayError {
  const reason = cause instanceof BelayError ? cause.failure.message : messageOf(cause);
  const message = `No checkpoint could be taken: ${reason.replace(/\.?$/, ".")}`;
  const hint = "Put that right, or set checkpoints.enabled to false in config.json to work without rewinds.";
  return new BelayError({ layer: "store", code: "CHECKPOINT_FAILED", message, hint }, { cause });
}
