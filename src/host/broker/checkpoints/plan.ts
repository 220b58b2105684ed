import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import type { FileDiff, FilePlan, RewindFile } from "../../../protocol/changes.ts";
import { causeOf } from "../../../protocol/failure.ts";
import { worded } from "../../../protocol/phrases/say.ts";
import { listNames, onDisk } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { AUTHOR } from "./authors.ts";
import type { Reversal } from "./checkpoints.ts";
import { hashOf } from "./copies.ts";
import {
  byImportance,
  byPath,
  type Change,
  changesMetadata,
  type Entry,
  fullIdentity,
  identity,
  isFullySame,
  isOfRepository,
  isSame,
  withoutImpliedFolders,
} from "./entry.ts";
import { planRecoveries, type Recovery } from "./git/recovery.ts";
import { hasWrongNames, namesOf } from "./hard-links.ts";
import { undoMetadata } from "./metadata.ts";
import { timeOf } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import type { Restoring } from "./restore.ts";
import type { ChangeRow, Span } from "./sets.ts";
import { describeGaps, diffChange, type Gap, showPath } from "./summary.ts";

const DIFFS = { files: 50, characters: 1_000_000 };

type Conflict = RewindFile["conflict"];

/** A change that a rewind would make: `before` is what is there now. */
export interface Step extends Restoring {
  conflict: Conflict;
  uncertain?: true;
}

export interface Plan {
  /** Each folder comes before what it holds. */
  steps: Step[];
  recoveries: Recovery[];
  shown: FilePlan;
}

/** Works out how to take back the sets, from what they changed and what is on the disk now. */
export async function makePlan(
  recorder: Recorder,
  conversationId: string,
  boundary: Boundary,
  reversal: Reversal,
): Promise<Plan> {
  const { sets } = recorder;
  const expected = ("expected" in reversal && reversal.expected) || [];
  const keepsLaterWork = "onlyThose" in reversal && reversal.onlyThose;
  const reversed = sets.select(conversationId, reversal).filter(({ id }) => !keepsLaterWork || expected.includes(id));
  for (const { id } of reversed) await recorder.settle(id, boundary);

  const gaps = reversed.flatMap(({ id, state, workspace }): Gap[] =>
    state === "dropped" ? [{ path: workspace, cause: "dropped" }] : sets.gaps(id),
  );
  const kept = new Set(reversed.map(({ id }) => id));
  if (expected.some((id) => !kept.has(id))) gaps.push({ path: boundary.workspace, cause: "lost" });

  const rows = reversed.flatMap(({ id }) => sets.changes(id)).sort((one, other) => one.call - other.call);
  const running = sets.othersRunning(conversationId);
  const reader = recorder.reader();
  const wanted: Step[] = [];

  for (const [path, history] of Map.groupBy(
    rows.filter((row) => !isOfRepository(row)),
    ({ path }) => path,
  )) {
    await yieldToEventLoop();
    if (isHidden(boundary, path)) {
      gaps.push({ path, cause: "hidden" });
      continue;
    }

    const now = await reader.look(path);
    const first = history[0] as ChangeRow;
    const metadata = "mode" in first.before ? undoMetadata(history, now) : undefined;
    const target = { ...first.before, ignored: first.after.ignored, metadata };
    if (now.kind === "uncopied") gaps.push({ path, cause: now.cause });
    const names = namesOf(first.before).filter((name) => !isHidden(boundary, name));
    const relinks = (isFullySame(now, target) && (await hasWrongNames(reader, history, now, names))) || undefined;
    if (now.kind === "uncopied" || (isFullySame(now, target) && !relinks)) continue;

    const reaching = running.filter(({ reach }) => reach.paths.some((reached) => isWithin(reached, path)));
    const others = [...sets.othersAt(conversationId, path), ...reaching];
    const left = (history.at(-1) as ChangeRow).after;
    const canMerge = keepsLaterWork && !findConflict(history, left, others);
    const merged = canMerge
      ? await (await import("./merge.ts")).mergeEntries(recorder.copies, left, now, target)
      : undefined;
    const after = merged ? { ...merged, metadata } : target;
    if (isFullySame(now, after) && !relinks) continue;

    const conflict = merged ? undefined : findConflict(history, now, others);
    const later = conflict && (keepsLaterWork || "rewindId" in reversal) && sets.leftByLatestRun(conversationId, path);
    // Bringing a deleted file back loses nothing, whoever deleted it.
    const isAtRisk = !conflict && now.kind !== "absent";
    wanted.push({
      path,
      before: now,
      after,
      names,
      relinks,
      modifiedMs: conflict ? undefined : timeToRestore(history, now, after),
      conflict: later && isSame(later, now) ? "later_turn" : conflict,
      uncertain: (isAtRisk && history.some(({ author }) => author === AUTHOR.callOrPerson)) || undefined,
    });
  }

  recorder.copies.flush();
  const steps = keepPossible(wanted.sort(byPath), gaps);
  const facts = steps.map(({ path, before, after, conflict }) => [
    path,
    fullIdentity(before),
    fullIdentity(after),
    conflict,
  ]);
  const files = listed(steps)
    .sort(byImportance)
    .map(
      ({ path, before, after, conflict, uncertain }): RewindFile => ({
        path: showPath(path, boundary.workspace),
        action: after.kind === "absent" ? "delete" : before.kind === "absent" ? "recreate" : "restore",
        conflict,
        uncertain,
      }),
    );
  const changed = new Set(gaps.flatMap(({ path, cause }) => (cause === "rebuilt" ? [path] : [])));
  const told = gaps.filter(({ path, cause }) => cause !== "unwatched" || !changed.has(path));
  const uncovered = describeGaps(told, boundary.workspace);
  const recoveries = "fromSeq" in reversal ? await planRecoveries(recorder, boundary, rows) : [];
  const histories = recoveries.map(
    ({ path, shown }): RewindFile => ({ path: showPath(path, boundary.workspace), action: "recreate", history: shown }),
  );
  const fingerprint = hashOf(JSON.stringify([facts, histories]));
  return { steps, recoveries, shown: { files: [...histories, ...files], uncovered, fingerprint } };
}

/**
 * A build tool keeps any output that is newer than its sources. So a file that has had another content gets a new time,
 * unless it is likely the output, which must not seem newer than it is: git ignores it, and no call wrote it by name.
 * Any other gets its time back.
 */
function timeToRestore(history: ChangeRow[], now: Entry, restored: Entry): number | undefined {
  if (restored.kind === "folder") return now.kind === "folder" ? undefined : timeOf(restored);

  const isOther = (entry: Entry): boolean =>
    entry.kind === "file" && restored.kind === "file"
      ? entry.hash !== restored.hash
      : entry.kind !== "absent" && !isSame(entry, restored);
  const hadOther = isOther(now) || history.some(({ before, after }) => isOther(before) || isOther(after));
  const isOutput = restored.ignored && history.some(({ author }) => author !== AUTHOR.call);
  return hadOther && !isOutput ? undefined : timeOf(restored);
}

/** The plan as it is shown, with what overwriting each of its first conflicts would do. */
export async function withDiffs({ copies }: Recorder, { steps, shown }: Plan, workspace: string): Promise<FilePlan> {
  const conflicts = new Map(steps.flatMap((step) => (step.conflict ? [[showPath(step.path, workspace), step]] : [])));
  const left = { ...DIFFS };

  for (const file of shown.files) {
    const { path } = file;
    const step = conflicts.get(path);
    if (!step || left.files <= 0 || left.characters <= 0) continue;

    await yieldToEventLoop();
    const unread = (error: unknown): FileDiff => worded({ path, patch: "", note: causeOf(error) });
    file.diff = await diffChange(copies, { ...step, path }).catch(unread);
    left.files--;
    left.characters -= file.diff.patch.length;
  }
  return shown;
}

/** The steps that a person is shown. */
export function listed(steps: Step[]): Step[] {
  const telling = new Set(withoutImpliedFolders(steps));
  return steps.filter((step) => step.conflict || telling.has(step));
}

/** Follows a path's history, to see whether anyone else's work is part of what is there now. */
function findConflict(history: ChangeRow[], now: Entry, others: Span[]): Conflict {
  const first = history[0] as ChangeRow;
  const wasAnotherRun = others.some((other) => (other.newestAtEnd ?? Infinity) >= first.call);

  // A state that comes back, as after a rewind or its undoing, is as much someone else's as it was before.
  const identify = history.some(changesMetadata) ? fullIdentity : identity;
  const known = new Map<string, Conflict>([[identify(first.before), undefined]]);
  function arrive(entry: Entry, conflict: Conflict): Conflict {
    if (!known.has(identify(entry))) known.set(identify(entry), conflict);
    return known.get(identify(entry));
  }

  let conflict: Conflict;
  let previous = first;
  for (const row of history) {
    conflict = arrive(row.before, row.setId === previous.setId ? "changed_between_calls" : "changed_since");
    if (row.author === AUTHOR.anyone) conflict ??= "interrupted";
    if (row.author === AUTHOR.another) conflict ??= "changed_between_calls";
    if (row.author === AUTHOR.jobOrPerson) conflict ??= "background";
    if (others.some((other) => overlaps(row, other))) conflict = "other_run";
    conflict = arrive(row.after, conflict);
    previous = row;
  }

  if (!isSame(previous.after, now)) conflict = "changed_since";
  return conflict && wasAnotherRun ? "other_run" : conflict;
}

function overlaps(one: Span, other: Span): boolean {
  return one.call <= (other.newestAtEnd ?? Infinity) && other.call <= (one.newestAtEnd ?? Infinity);
}

/** Turns the steps that cannot work into gaps. What cannot be examined here is reported when its step is carried out. */
export function keepPossible<Item extends Change>(steps: Item[], gaps: Gap[]): Item[] {
  const kept = new Map(steps.map((step) => [step.path, step]));
  function giveUp(path: string, cause: Gap["cause"]): void {
    kept.delete(path);
    gaps.push({ path, cause });
  }

  function canBeFolder(path: string): boolean {
    const step = kept.get(path);
    if (step) return step.after.kind === "folder";
    if (dirname(path) === path) return true;
    if (!canBeFolder(dirname(path))) return false;
    return attempt(() => lstatSync(onDisk(path)).isDirectory()) ?? true;
  }

  for (const { path, before, after } of steps.toReversed()) {
    if (before.kind !== "folder" || after.kind === "folder") continue;
    const names = attempt(() => listNames(path)) ?? [];
    if (names.some((name) => kept.get(join(path, name))?.after.kind !== "absent")) giveUp(path, "occupied");
  }
  for (const { path, before } of steps) {
    if (before.kind === "absent" && !canBeFolder(dirname(path))) giveUp(path, "blocked");
  }
  return [...kept.values()];
}
