import { lstatSync, readdirSync } from "node:fs";
import { chmod, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FilePlan, FileResult, RewindFile } from "../../../protocol/changes.ts";
import { messageOf } from "../../../protocol/failure.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFolder } from "../../tools/files/open.ts";
import type { ChangeSet, Reversal } from "./checkpoints.ts";
import { hashOf } from "./copies.ts";
import { ABSENT, byPath, type Change, type Entry, identity, isSame, withoutImpliedFolders } from "./entry.ts";
import type { Reader } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import type { ChangeRow, Span } from "./sets.ts";
import { describeGaps, type Gap, showPath } from "./summary.ts";

const CONFLICTS = {
  changed_since: "It may have been changed by someone else since.",
  changed_between_calls: "Someone else changed it between the turn's calls.",
  other_run: "Another conversation changed it too.",
};
const OWNER_ACCESS = 0o700;

type Conflict = RewindFile["conflict"];

/** A change that a rewind would make: `before` is what is there now. */
interface Step extends Change {
  conflict: Conflict;
}

interface Plan {
  /** Each folder comes before what it holds. */
  steps: Step[];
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
  await settleRewinds(recorder, conversationId, boundary);
  const reversed = sets.select(conversationId, reversal);
  for (const { id } of reversed) await recorder.settle(id, boundary);

  const gaps = reversed.flatMap(({ id, state, workspace }): Gap[] =>
    state === "dropped" ? [{ path: workspace, cause: "dropped" }] : sets.gaps(id),
  );
  const kept = new Set(reversed.map(({ id }) => id));
  const expected = ("expected" in reversal && reversal.expected) || [];
  if (expected.some((id) => !kept.has(id))) gaps.push({ path: boundary.workspace, cause: "lost" });

  const rows = reversed.flatMap(({ id }) => sets.changes(id));
  const running = sets.othersRunning(conversationId);
  const reader = recorder.reader();
  const wanted: Step[] = [];

  for (const [path, history] of Map.groupBy(rows, (row) => row.path)) {
    await yieldToEventLoop();
    if (isHidden(boundary, path)) {
      gaps.push({ path, cause: "hidden" });
      continue;
    }

    const now = await reader.look(path);
    const target = (history[0] as ChangeRow).before;
    if (now.kind === "uncopied") gaps.push({ path, cause: now.cause });
    if (now.kind === "uncopied" || isSame(now, target)) continue;

    const reaching = running.filter(({ reach }) => reach.paths.some((reached) => isWithin(reached, path)));
    const others = [...sets.othersAt(conversationId, path), ...reaching];
    wanted.push({ path, before: now, after: target, conflict: findConflict(history, now, others) });
  }

  const steps = keepPossible(wanted.sort(byPath), gaps);
  const facts = steps.map(({ path, before, after, conflict }) => [path, identity(before), identity(after), conflict]);
  const files = listed(steps).map(
    ({ path, before, after, conflict }): RewindFile => ({
      path: showPath(path, boundary.workspace),
      action: after.kind === "absent" ? "delete" : before.kind === "absent" ? "recreate" : "restore",
      conflict,
    }),
  );
  const uncovered = describeGaps(gaps, boundary.workspace);
  return { steps, shown: { files, uncovered, fingerprint: hashOf(JSON.stringify(facts)) } };
}

/** The steps that a person is shown. */
function listed(steps: Step[]): Step[] {
  const telling = new Set(withoutImpliedFolders(steps));
  return steps.filter((step) => step.conflict || telling.has(step));
}

/** Follows a path's history, to see whether anyone else's work is part of what is there now. */
function findConflict(history: ChangeRow[], now: Entry, others: Span[]): Conflict {
  const first = history[0] as ChangeRow;
  const wasAnotherRun = others.some((other) => (other.newestAtEnd ?? Infinity) >= first.call);

  // A state that comes back, as after a rewind or its undoing, is as much someone else's as it was before.
  const known = new Map<string, Conflict>([[identity(first.before), undefined]]);
  function arrive(entry: Entry, conflict: Conflict): Conflict {
    if (!known.has(identity(entry))) known.set(identity(entry), conflict);
    return known.get(identity(entry));
  }

  let conflict: Conflict;
  let previous = first;
  for (const row of history) {
    conflict = arrive(row.before, row.setId === previous.setId ? "changed_between_calls" : "changed_since");
    if (row.doubtful) conflict ??= "changed_since";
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
function keepPossible(steps: Step[], gaps: Gap[]): Step[] {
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
    return attempt(() => lstatSync(path).isDirectory()) ?? true;
  }

  for (const { path, before, after } of steps.toReversed()) {
    if (before.kind !== "folder" || after.kind === "folder") continue;
    const names = attempt(() => readdirSync(path)) ?? [];
    if (names.some((name) => kept.get(join(path, name))?.after.kind !== "absent")) giveUp(path, "occupied");
  }
  for (const { path, before } of steps) {
    if (before.kind === "absent" && !canBeFolder(dirname(path))) giveUp(path, "blocked");
  }
  return [...kept.values()];
}

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  recorder: Recorder,
  rewind: ChangeSet,
  steps: Step[],
  overwrite: Set<string>,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = new Map<string, string>();
  for (const { path, conflict } of steps) {
    if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }
  const chosen = steps.filter(({ path }) => !left.has(path));

  recorder.sets.open(rewind, "rewind");
  const intended = chosen.map(({ path, after }): [string, Entry] => [path, after]);
  const call = await recorder.open(
    rewind,
    { whole: false, paths: chosen.map(({ path }) => path) },
    undefined,
    intended,
  );

  try {
    recorder.sync();
    const copied = new Map(call.opening?.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) left.set(path, "It changed while the rewind was starting.");
    }

    const safe = chosen.filter(({ path }) => !left.has(path));
    for (const [path, why] of await restore(recorder.reader(), safe)) left.set(path, why);
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  recorder.sets.end(rewind.id);

  return {
    restored: listed(steps).flatMap(({ path }) => (left.has(path) ? [] : [show(path)])),
    left: [...left].map(([path, why]) => ({ subject: show(path), why })),
  };
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(recorder: Recorder, conversationId: string, boundary: Boundary): Promise<void> {
  for (const { id } of recorder.sets.openRewinds(conversationId)) {
    for (const [path] of recorder.sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      // A kill may have left something half written beside it.
      await using folder = await openFolder(dirname(path)).catch(() => undefined);
      if (folder) await rm(join(folder.anchor, temporaryName(path)), { force: true });
    }
    await recorder.settle(id, boundary);
    recorder.sets.end(id);
  }
}

/**
 * Carries out changes that are sorted by path, and says for each one that failed why it did. Every path is reached
 * through a folder that was checked for links, and is looked at once more just before it is touched.
 */
async function restore(reader: Reader, changes: Change[]): Promise<Map<string, string>> {
  const failures = new Map<string, string>();
  async function each(chosen: Change[], work: (change: Change) => Promise<void>): Promise<void> {
    for (const change of chosen) {
      if (!failures.has(change.path)) await work(change).catch((error) => failures.set(change.path, explain(error)));
    }
  }

  await each(changes, async ({ path, before }) => {
    const isLocked = before.kind === "folder" && (before.mode & OWNER_ACCESS) !== OWNER_ACCESS;
    if (isLocked) await setFolderMode(path, before.mode | OWNER_ACCESS);
  });
  await each(changes.filter(needsRemoval).reverse(), (change) => remove(reader, change));
  await each(changes, (change) => put(reader, needsRemoval(change) ? { ...change, before: ABSENT } : change));
  await each(changes.toReversed(), async ({ path, after }) => {
    if (after.kind === "folder") await setFolderMode(path, after.mode);
  });
  return failures;
}

/** Files and links replace each other in one step. */
function needsRemoval({ before, after }: Change): boolean {
  if (before.kind === "absent") return false;
  return after.kind === "absent" || (before.kind === "folder") !== (after.kind === "folder");
}

async function remove(reader: Reader, { path, before }: Change): Promise<void> {
  await using folder = await openFolder(dirname(path));
  const place = join(folder.anchor, basename(path));
  if (before.kind === "folder") return await rmdir(place);

  await requireUnchanged(reader, path, before);
  await unlink(place);
}

async function put(reader: Reader, { path, before, after }: Change): Promise<void> {
  if (after.kind === "absent" || (after.kind === "folder" && before.kind === "folder")) return;

  await using folder = await makeFolder(dirname(path));
  const place = join(folder.anchor, basename(path));
  if (after.kind === "folder") return await mkdir(place, OWNER_ACCESS);

  const temporary = join(folder.anchor, temporaryName(path));
  try {
    await rm(temporary, { force: true });
    if (after.kind === "link") await symlink(after.target, temporary);
    if (after.kind === "file") await writeNew(temporary, reader.copies.read(after.hash), after.mode);
    await requireUnchanged(reader, path, before);
    await rename(temporary, place);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

function temporaryName(path: string): string {
  return `.belay-rewind-${hashOf(basename(path)).slice(0, 16)}.tmp`;
}

async function writeNew(path: string, bytes: Buffer, mode: number): Promise<void> {
  await using file = await open(path, "wx", 0o600);
  await file.writeFile(bytes);
  await file.chmod(mode);
}

async function setFolderMode(path: string, mode: number): Promise<void> {
  await using folder = await openFolder(path);
  await chmod(folder.anchor, mode);
}

async function requireUnchanged(reader: Reader, path: string, expected: Entry): Promise<void> {
  if (!isSame(await reader.look(path), expected)) throw new Error("It changed while the rewind was running.");
}

function explain(error: unknown): string {
  const code = codeOf(error);
  if (code === "ENOTEMPTY") return "It holds files that were left.";
  return code ? `It could not be written (${code}).` : messageOf(error);
}
