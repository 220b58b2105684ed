import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Changes, FileDiff, FileResult } from "../../../protocol/changes.ts";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { ConversationId, RunId } from "../../../protocol/ids.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { ChangeSet, Checkpoints, Reversal, RewindTerms } from "./checkpoints.ts";
import { collect, needsCollecting } from "./collect.ts";
import { describeGaps, type Gap, showPath } from "./gaps.ts";
import { makePlan, type Plan } from "./plan.ts";
import { Recorder } from "./recorder.ts";
import { reverse, settleRewinds } from "./reverse.ts";
import { describeChange, netChanges, summarize } from "./summary.ts";
import { type Limits, Vault } from "./vault.ts";

const MEGABYTE = 1024 * 1024;
const MAX_ENTRIES = 200_000;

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
  let opened: { vault: Vault; recorder: Recorder } | undefined;

  function use(): { vault: Vault; recorder: Recorder } {
    if (opened) return opened;
    const vault = new Vault(file);
    opened = { vault, recorder: new Recorder(vault, limits) };
    return opened;
  }

  function limits(): Limits {
    const { maxFileMegabytes, maxTotalMegabytes } = settings.current().checkpoints;
    return { maxFileBytes: maxFileMegabytes * MEGABYTE, maxTotalBytes: maxTotalMegabytes * MEGABYTE, maxEntries };
  }

  /** For work that must not stop a turn, such as with checkpoints turned off because their store is broken. */
  function tryTo(action: string, work: (vault: Vault) => void): void {
    try {
      work(use().vault);
    } catch (error) {
      log.warn({ err: error }, `could not ${action}`);
    }
  }

  function keepWithinCap(): void {
    tryTo("drop old checkpoints", (vault) => {
      const { maxTotalBytes } = limits();
      if (needsCollecting(vault, maxTotalBytes)) collect(vault, maxTotalBytes);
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
      const { vault, recorder } = use();
      await settleRewinds(vault, recorder, run.conversationId, run.boundary);
      vault.sets.open(run, "run");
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
      const set = state === "on" || existsSync(file) ? use().vault.sets.get(run.conversationId, run.id) : undefined;
      if (set) {
        isKnown = true;
        const { vault, recorder } = use();
        await recorder.settle(run.id, run.boundary);
        vault.sets.end(run.id);
        const changes = await summarize(vault, set);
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
    const { sets, copies } = use().vault;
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
    const { vault, recorder } = use();
    const { sets } = vault;
    await settleRewinds(vault, recorder, conversationId, boundary);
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

    const { vault, recorder } = use();
    onStart();
    const result = await reverse(vault, recorder, set, steps, new Set(overwrite));
    keepWithinCap();
    return result;
  }

  async function forget(conversationId: ConversationId): Promise<void> {
    if (!existsSync(file)) return;

    const { vault } = use();
    if (vault.sets.select(conversationId, { fromSeq: 0 }).length === 0) return;
    vault.database.transaction(() => {
      vault.sets.forget(conversationId);
      collect(vault, Infinity);
    });
    vault.blobs.flush();
  }

  return {
    beforeCall,
    endRun,
    diff,
    plan: async (conversationId, boundary, reversal) => (await plan(conversationId, boundary, reversal)).shown,
    rewind,
    forget,
    close: async () => opened?.vault.database.close(),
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
