import { join, relative } from "node:path";
import type { FileResult } from "../../../protocol/changes.ts";
import type { ApplyRequest, ApplyResult } from "../../../protocol/drafts.ts";
import { conflict, usageError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import type { Copies } from "../checkpoints/copies.ts";
import { ABSENT, byPath, type Change, type Entry, foldersAbove, identity, isSame } from "../checkpoints/entry.ts";
import { mergeEntries, splitLines } from "../checkpoints/merge.ts";
import { keepPossible } from "../checkpoints/plan.ts";
import { timeOf } from "../checkpoints/reader.ts";
import { type Restoring, removeTemporary, restore } from "../checkpoints/restore.ts";
import { type Gap, textOf } from "../checkpoints/summary.ts";
import type { DraftRecorder } from "./recorder.ts";
import type { Delivery } from "./records.ts";
import { type Item, mergeItem, type Review, reviewDraft, stepsOf, withoutImpossible } from "./review.ts";

const PROTECTED = say("changes.protected");
const CHANGED = say("changes.changedInApplying");
const CHANGED_SINCE = say("changes.changedSinceApply");

/** A folder to write in, and what that takes. */
export interface Destination {
  recorder: DraftRecorder;
  folder: string;
  locks: string;
}

export interface ApplyTerms extends ApplyRequest {
  turn: number;
  isGuarded(item: Item): boolean;
  /** Goes round the writing of these real paths, as a checkpoint does. */
  around?(intended: Map<string, Entry>): Promise<(() => Promise<void>) | undefined>;
}

/** Merges a draft's work into the folder. One that a kill cut short is finished first. Call it from outside the draft. */
export async function applyDraft(to: Destination, terms: ApplyTerms): Promise<Omit<ApplyResult, "remaining">> {
  const { recorder, folder } = to;
  const earlier = await finishDeliveries(to, terms.around);
  const review = await reviewDraft(recorder, folder);
  if (terms.fingerprint !== undefined && terms.fingerprint !== review.fingerprint && earlier.length === 0) {
    throw conflict(say("changes.draftChanged"), say("trust.lookAgain"));
  }

  // What was asked for is done, and hunks are no longer counted as they were.
  const wanted = earlier.length > 0 && terms.files ? [] : await choose(recorder.copies, review, terms.files);
  const guarded = new Set(wanted.filter((item) => !terms.allowProtected && terms.isGuarded(item)));
  const chosen = withoutImpossible(
    folder,
    wanted.filter((item) => !guarded.has(item)),
  );
  const listed = new Set(review.listed.map(({ path }) => path));
  const needed = new Set(
    chosen.flatMap(({ path, merged }) => (merged && listed.has(path) ? [path, ...foldersAbove(path)] : [])),
  );
  const fitting = chosen.filter(({ path, merged }) => merged && (merged.kind === "absent" || needed.has(path)));

  const touched = recorder.records.all("touched");
  const bases = [...fitting, ...review.present].flatMap(({ path, source, after }) =>
    [
      ...new Map([
        [source, ABSENT],
        [path, after],
      ]),
    ].flatMap(([path, base]) => {
      const was = touched.get(path);
      return was ? { path, was, base } : [];
    }),
  );
  const delivery: Delivery = {
    steps: withTimesOfMoves(stepsOf(fitting).filter(({ before, after }) => !isSame(before, after))),
    sources: fitting.flatMap(({ path, source }) => (path === source ? [] : [[path, source]])),
    bases,
    shown: fitting.map(({ path }) => path).filter((path) => listed.has(path)),
    turn: terms.turn,
  };
  const finished = earlier.length > 0 ? latestApply(recorder) : undefined;
  const failures = await deliver(to, delivery, terms.around);
  if (finished) joinWithLatest(recorder, finished);

  const held = [...guarded]
    .filter(({ path }) => listed.has(path))
    .map(({ path }) => worded({ subject: path, why: PROTECTED }));
  return {
    applied: [...new Set([...earlier, ...delivery.shown.filter((path) => !failures.has(path))])],
    conflicts: chosen.filter(({ merged }) => !merged).map(({ path }) => path),
    left: [...held, ...[...failures].map(([subject, why]) => worded({ subject, why }))],
  };
}

/** A file that was only moved keeps its time. All others get a new one, so that builds take notice. */
function withTimesOfMoves(steps: Change[]): Restoring[] {
  const keyOf = (entry: Entry): string => `${identity(entry)} ${timeOf(entry)}`;
  const removed = new Set(steps.flatMap(({ before, after }) => (after.kind === "absent" ? keyOf(before) : [])));
  return steps.map((step) =>
    step.before.kind === "absent" && removed.has(keyOf(step.after))
      ? { ...step, modifiedMs: timeOf(step.after) }
      : step,
  );
}

/** To the person, an apply that a kill cut short and the rest of its work are one, which one undo takes back. */
function joinWithLatest(recorder: DraftRecorder, [key, first]: [string, Delivery]): void {
  const { records, database } = recorder;
  const [latestKey, rest] = latestApply(recorder) ?? [key, first];
  const written = new Set(first.steps.map(({ path }) => path));
  if (latestKey === key || rest.turn !== first.turn || rest.steps.some(({ path }) => written.has(path))) return;

  const based = new Set(first.bases.map(({ path }) => path));
  database.transaction(() => {
    records.remove("delivery", latestKey);
    records.set("delivery", key, {
      ...first,
      steps: [...first.steps, ...rest.steps].sort(byPath),
      sources: [...first.sources, ...rest.sources],
      bases: [...first.bases, ...rest.bases.filter(({ path }) => !based.has(path))],
      shown: [...first.shown, ...rest.shown],
    });
  });
}

/** The items that were asked for, with the folders that they need or leave empty. */
async function choose(copies: Copies, { items }: Review, files: ApplyRequest["files"]): Promise<Item[]> {
  if (!files) return items;

  const chosen = new Map<string, Item>();
  for (const { path: typed, hunks } of files) {
    const path = relative("/", join("/", typed));
    const named = items.filter((item) => path === "" || isWithin(path, item.path) || item.source === path);
    if (named.length === 0) throw usageError("INVALID_INPUT", say("changes.notInDraft", { path: typed }));
    if (hunks && named.length > 1) throw usageError("INVALID_INPUT", say("changes.folderHasNoHunks", { typed }));

    for (const item of named) chosen.set(item.path, hunks ? await withHunks(copies, item, hunks) : item);
  }

  const above = new Set([...chosen.values()].flatMap(({ path, source }) => [path, source].flatMap(foldersAbove)));
  return items.flatMap((item) => chosen.get(item.path) ?? (above.has(item.path) ? item : []));
}

/** As if the draft had made only these hunks of the file's patch. */
async function withHunks(copies: Copies, item: Item, hunks: number[]): Promise<Item> {
  const { path, before, after } = item;
  const [old, now] = [before, after].map((entry) =>
    entry.kind === "file" && !copies.has(entry.hash) ? undefined : textOf(copies, entry),
  );
  const { patch, notes } =
    old === undefined || now === undefined ? { patch: "", notes: [] } : await diffTexts(old, now);
  const ranges = Array.from(patch.matchAll(/^@@ -(\d+),(\d+) \+(\d+),(\d+) @@$/gm), (match) =>
    match.slice(1).map(Number),
  );

  if (hunks.some((hunk) => hunk > ranges.length)) {
    throw usageError("INVALID_INPUT", say("changes.hunks", { path, count: ranges.length }));
  }
  if (notes.length > 0) throw usageError("INVALID_INPUT", say("changes.tooLargeForParts", { path }));
  if (new Set(hunks).size === ranges.length || before.kind !== "file" || after.kind !== "file") return item;

  const newLines = splitLines(copies.read(after.hash));
  let lines = splitLines(copies.read(before.hash));
  for (const [index, [oldStart = 0, oldCount = 0, newStart = 0, newCount = 0]] of [...ranges.entries()].reverse()) {
    if (!hunks.includes(index + 1)) continue;
    const [from, to] = [oldCount > 0 ? oldStart - 1 : oldStart, newCount > 0 ? newStart - 1 : newStart];
    lines = [lines.slice(0, from), newLines.slice(to, to + newCount), lines.slice(from + oldCount)].flat();
  }

  const hash = await copies.save(Buffer.from(lines.join(""), "latin1"));
  const part: Item = { ...item, after: { kind: "file", mode: before.mode, hash } };
  return { ...part, merged: await mergeItem(copies, part) };
}

export function latestApply({ records }: DraftRecorder): [key: string, Delivery] | undefined {
  return [...records.all("delivery")].findLast(([, { undoes }]) => !undoes);
}

/** Takes the latest apply out of the folder, by the same merge, and gives its work back to the draft. */
export async function undoApply(to: Destination): Promise<FileResult> {
  const { recorder, folder } = to;
  const wasUndoing = [...recorder.records.all("delivery").values()].some(({ undoes }) => undoes);
  const finished = await finishDeliveries(to);
  if (wasUndoing) return { restored: finished, left: [], failed: [] };

  const [key, apply] = latestApply(recorder) ?? [];
  if (!apply) throw conflict(say("changes.nothingApplied"));

  const reader = recorder.reader();
  const wanted: Restoring[] = [];
  const conflicts = new Set<string>();
  for (const { path, before, after } of apply.steps) {
    const now = await reader.look(join(folder, path));
    const merged = await mergeEntries(recorder.copies, after, now, before);
    const modifiedMs = after.kind === "absent" ? timeOf(before) : undefined;
    if (!merged) conflicts.add(path);
    else if (!isSame(now, merged)) wanted.push({ path: join(folder, path), before: now, after: merged, modifiedMs });
  }

  const gaps: Gap[] = [];
  const steps = keepPossible(wanted, gaps).map((step) => ({ ...step, path: relative(folder, step.path) }));
  const staying = new Set(wanted.flatMap(({ path, after }) => (after.kind === "absent" ? path : [])));
  for (const { path } of gaps) if (!staying.has(path)) conflicts.add(relative(folder, path));

  const bases = apply.bases.filter(({ path }) => !conflicts.has(path)).map((one) => ({ ...one, base: one.was.base }));
  const shown = apply.shown.filter((path) => !conflicts.has(path));
  const failures = await deliver(to, { steps, sources: [], bases, shown, turn: apply.turn, undoes: key });
  return {
    restored: shown.filter((path) => !failures.has(path)),
    left: [...[...conflicts].map((path) => [path, CHANGED_SINCE] as const), ...failures].map(([subject, why]) =>
      worded({ subject, why }),
    ),
    failed: [...failures.keys()],
  };
}

/** Finishes what a kill cut short, and gives the files that this concerned. */
export async function finishDeliveries(to: Destination, around?: ApplyTerms["around"]): Promise<string[]> {
  const finished: string[] = [];
  for (const [key, delivery] of to.recorder.records.all("delivery")) {
    if (delivery.isDone) continue;

    for (const { path } of delivery.steps) await removeTemporary(join(to.folder, path));
    const failures = await carryOut(to, key, delivery, around);
    finished.push(...delivery.shown.filter((path) => !failures.has(path)));
  }
  return finished;
}

function deliver(to: Destination, delivery: Delivery, around?: ApplyTerms["around"]): Promise<Map<string, Text>> {
  const { records, copies } = to.recorder;
  const key = String(Number([...records.all("delivery").keys()].at(-1) ?? 0) + 1).padStart(9, "0");
  copies.flush();
  records.set("delivery", key, delivery);
  to.recorder.sync();
  return carryOut(to, key, delivery, around);
}

/** It may be repeated. Says for each path that failed why it did. */
async function carryOut(
  to: Destination,
  key: string,
  delivery: Delivery,
  around?: ApplyTerms["around"],
): Promise<Map<string, Text>> {
  const { steps, sources, undoes } = delivery;
  const { records, database } = to.recorder;
  const intended = new Map(steps.map(({ path, after }) => [join(to.folder, path), after]));
  const release = steps.length > 0 ? await around?.(intended) : undefined;

  let failures: Map<string, Text>;
  try {
    const leading = new Set(sources.flatMap(([path]) => [path, ...foldersAbove(path)]));
    failures = await writeSteps(
      to,
      steps.filter(({ path }) => leading.has(path)),
    );
    for (const [path, source] of sources)
      if (failures.has(path)) failures.set(source, say("changes.pathNotWritten", { path }));

    const rest = steps.filter(({ path }) => !leading.has(path) && !failures.has(path));
    for (const [path, why] of await writeSteps(to, rest)) failures.set(path, why);
  } finally {
    await release?.();
  }

  const keep = ({ steps, bases, shown, ...rest }: Delivery, isKept: (path: string) => boolean): Delivery => ({
    ...rest,
    steps: steps.filter(({ path }) => isKept(path)),
    bases: bases.filter(({ path }) => isKept(path)),
    shown: shown.filter(isKept),
  });
  const done = keep({ ...delivery, isDone: true }, (path) => !failures.has(path));

  database.transaction(() => {
    const touched = records.all("touched");
    for (const { path, was, base } of done.bases) {
      const { now, isOwed } = touched.get(path) ?? { ...was, isOwed: true as const };
      records.set("touched", path, { base, now, isOwed, older: was.older });
    }

    // What could not be taken back stays on record, to be tried again.
    const apply = undoes && records.all("delivery").get(undoes);
    const undone = new Set(done.bases.map(({ path }) => path));
    const kept = apply ? keep(apply, (path) => !undone.has(path)) : done;
    records.remove("delivery", key);
    if (kept.steps.length > 0) records.set("delivery", undoes ?? key, kept);
    else records.remove("delivery", undoes ?? key);
  });
  return failures;
}

/** Takes the steps that are not taken yet, where the folder is still as they expect. Paths are from the folder. */
export async function writeSteps(
  { recorder, folder, locks }: Destination,
  steps: Restoring[],
): Promise<Map<string, Text>> {
  const reader = recorder.reader();
  const failures = new Map<string, Text>();
  const left: Restoring[] = [];

  for (const { path, before, after, modifiedMs } of steps.toSorted(byPath)) {
    const now = await reader.look(join(folder, path));
    // Between a file and a folder there is a moment with neither, and a folder gets its mode last.
    const isOnTheWay =
      now.kind === "absent" ? before.kind !== after.kind : now.kind === "folder" && after.kind === "folder";
    if (isSame(now, after)) continue;
    if (isSame(now, before) || isOnTheWay) {
      const metadata = (now.kind === after.kind ? now : after).metadata;
      left.push({ path: join(folder, path), before: now, after: { ...after, metadata }, modifiedMs });
      continue;
    }

    // The step may have been taken before a kill, and the file edited since.
    const merged = await mergeEntries(recorder.copies, before, now, after);
    if (!merged || !isSame(merged, now)) failures.set(path, CHANGED);
  }

  const isAsPlanned = async (path: string, before: Entry): Promise<boolean> => isSame(await reader.look(path), before);
  for (const [path, why] of await restore({ copies: recorder.copies, locks, isAsPlanned }, left)) {
    failures.set(relative(folder, path), why);
  }
  return failures;
}
