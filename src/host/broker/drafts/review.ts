import { basename, dirname, join } from "node:path";
import type { DraftDiff, DraftFile } from "../../../protocol/drafts.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { GIT_FOLDERS, protectedPaths } from "../../sandbox/git.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { isProtected } from "../../sandbox/protected-files/nested.ts";
import { type Copies, hashOf } from "../checkpoints/copies.ts";
import {
  ABSENT,
  byImportance,
  byPath,
  type Change,
  type Entry,
  identity,
  isSame,
  withoutImpliedFolders,
} from "../checkpoints/entry.ts";
import { hasMarks, isBuiltOn, mergeEntries } from "../checkpoints/merge.ts";
import { keepPossible } from "../checkpoints/plan.ts";
import { countLines, diffChange, type Gap } from "../checkpoints/summary.ts";
import { findMostAlike, linesOf, MAX_COMPARED } from "./moves.ts";
import type { DraftRecorder } from "./recorder.ts";
import type { Touched } from "./records.ts";

const MAX_LISTED = 2000;
const COUNTING_MS = 2000;

/** One change of a draft: `before` is its base, and `after` what the draft has. The path is from its folder. */
export interface Item extends Change {
  /** Where the base lies. It is another path if the file was moved. */
  source: string;
  /** What the person's folder has there now. */
  yours: Entry;
  /** What it would have after an apply. Nothing for a conflict. */
  merged: Entry | undefined;
  isUnsure?: true;
  older?: Entry;
}

export interface Review {
  /** By path. */
  items: Item[];
  /** Those that a person is shown: not the folders that follow from their files. */
  listed: Item[];
  /** The changes that the folder has already. */
  present: Item[];
  gaps: Gap[];
  fingerprint: string;
}

/** Compares a draft's work with the folder as it is now. Call it from outside the draft. */
export async function reviewDraft(recorder: DraftRecorder, folder: string): Promise<Review> {
  const { records, copies } = recorder;
  const gaps = [...records.all("leftOut")].map(([path, cause]): Gap => ({ path: join(folder, path), cause }));
  const reader = recorder.reader();
  const found: Item[] = [];

  for (const [path, { base, now, isUnsure, older }] of records.all("touched")) {
    if (isSame(base, now)) continue;
    await yieldToEventLoop();
    if (now.kind === "uncopied") {
      gaps.push({ path: join(folder, path), cause: now.cause });
      continue;
    }
    const yours = await reader.look(join(folder, path));
    found.push({ path, source: path, before: base, after: now, yours, merged: undefined, isUnsure, older });
  }

  const all = pairMoves(copies, found);
  for (const item of all) {
    if (item.older && !(await isBuiltOn(copies, item.older, item.before, item.after))) item.isUnsure = true;
    item.merged = await mergeItem(copies, item);
  }
  copies.flush();

  const isPresent = ({ path, source, merged, yours }: Item): boolean =>
    path === source && !!merged && isSame(merged, yours);
  const items = withoutImpossible(
    folder,
    all.filter((item) => !isPresent(item)),
  );
  const telling = new Set(withoutImpliedFolders(all));
  const holders = new Set(all.flatMap(({ path, source }) => (path === source ? [] : dirname(source))));
  const isImplied = (item: Item): boolean =>
    !telling.has(item) || (holders.has(item.path) && item.after.kind === "absent");
  const listed = items.filter((item) => !item.merged || !isImplied(item)).sort(byImportance);

  const facts = listed.map(({ path, source, before, after }) => [path, source, identity(before), identity(after)]);
  return { items, listed, present: all.filter(isPresent), gaps, fingerprint: hashOf(JSON.stringify(facts)) };
}

export async function mergeItem(copies: Copies, { before, after, yours, isUnsure }: Item): Promise<Entry | undefined> {
  if (isSame(yours, after)) return yours;
  if (yours.kind === "uncopied" || before.kind === "uncopied") return undefined;
  if (yours.kind === "folder" && after.kind === "folder") return isSame(before, yours) && !isUnsure ? after : yours;
  // What it holds is judged file by file.
  if (yours.kind === "folder" && before.kind === "folder") return after;
  if (isUnsure || (after.kind === "file" && copies.has(after.hash) && hasMarks(copies.read(after.hash))))
    return undefined;
  return mergeEntries(copies, before, yours, after);
}

/** The changes to the folder that the items without a conflict come to, by path. */
export function stepsOf(items: Item[]): Change[] {
  const steps = items.flatMap(({ path, source, yours, merged }): Change[] => {
    if (!merged) return [];
    if (path === source) return [{ path, before: yours, after: merged }];
    return [
      { path, before: ABSENT, after: merged },
      { path: source, before: yours, after: ABSENT },
    ];
  });
  return steps.sort(byPath);
}

/** What something of the person's is in the way of is a conflict. A folder that holds files of theirs simply stays. */
export function withoutImpossible(folder: string, items: Item[]): Item[] {
  const gaps: Gap[] = [];
  keepPossible(
    stepsOf(items).map((step) => ({ ...step, path: join(folder, step.path) })),
    gaps,
  );
  if (gaps.length === 0) return items;

  const impossible = new Set(gaps.map(({ path }) => path));
  const rest = items.filter(({ path, after }) => !(impossible.has(join(folder, path)) && after.kind === "absent"));
  for (const item of rest) if (impossible.has(join(folder, item.path))) item.merged = undefined;
  return withoutImpossible(folder, rest);
}

/** A file that went and a like one that came are one item, so that the person's edits to it move along. */
function pairMoves(copies: Copies, items: Item[]): Item[] {
  const isGone = ({ before, after, yours, isUnsure }: Item): boolean =>
    before.kind === "file" && after.kind === "absent" && yours.kind === "file" && !isUnsure;
  const isNew = ({ before, after, yours }: Item): boolean =>
    before.kind === "absent" && after.kind === "file" && yours.kind === "absent" && !after.ignored;
  const contentOf = (entry: Entry): string => (entry.kind === "file" ? entry.hash : "");

  const [gone, added] = [new Set(items.filter(isGone)), new Set(items.filter(isNew))];
  const moves = new Map<Item, Item | undefined>();
  function pair(old: Item | undefined, item: Item): void {
    if (!old || isWithin(old.path, item.path) || isWithin(item.path, old.path)) return;
    const { path: source, before, yours, older } = old;
    moves.set(old, undefined).set(item, { ...item, source, before, yours, older });
    gone.delete(old);
    added.delete(item);
  }

  const byContent = Map.groupBy(gone, ({ before }) => contentOf(before));
  byContent.delete(hashOf(""));
  for (const item of added) {
    const alike = byContent.get(contentOf(item.after))?.filter((old) => gone.has(old));
    pair(alike?.find(({ path }) => basename(path) === basename(item.path)) ?? alike?.[0], item);
  }

  if (gone.size > 0 && gone.size <= MAX_COMPARED && added.size <= MAX_COMPARED) {
    const oldLines = [...gone].map((old): [Item, Set<string>] => [old, linesOf(copies, old.before)]);
    for (const item of added) {
      const unpaired = oldLines.filter(([old]) => gone.has(old));
      pair(findMostAlike(linesOf(copies, item.after), unpaired), item);
    }
  }
  return items.flatMap((item) => (moves.has(item) ? (moves.get(item) ?? []) : item));
}

/** Gives a test for the items that could make code run later, outside the sandbox. `boundary` is the folder's own. */
export function findProtected(boundary: Boundary, touched: Map<string, Touched>): (item: Item) => boolean {
  const { workspace: folder } = boundary;
  const places = protectedPaths(folder);
  const made = [...touched].flatMap(([path, { now }]) => (now.kind === "absent" ? [] : path));
  // Some file systems take no notice of letter case.
  const isMade = new Set(made.map((path) => path.toLowerCase()));
  const holds = (place: string, name: string): boolean =>
    isMade.has(join(place, name).toLowerCase()) || inspect(join(folder, place, name)) !== undefined;
  const bare = GIT_FOLDERS.flatMap((names) =>
    made
      .filter((path) => names.some((name) => name.toLowerCase() === basename(path).toLowerCase()))
      .map(dirname)
      .filter((place) => names.every((name) => holds(place, name))),
  );

  return ({ path, source, after }) =>
    [path, source].some((name) => isProtected(boundary, join(folder, name))) ||
    bare.some((place) => isWithin(join(folder, place), join(folder, path))) ||
    (after.kind === "link" && places.some((place) => isWithin(join(folder, path).toLowerCase(), place.toLowerCase())));
}

export async function describeItems(
  copies: Copies,
  items: Item[],
  isGuarded: (item: Item) => boolean,
): Promise<DraftFile[]> {
  const deadline = performance.now() + COUNTING_MS;
  const files: DraftFile[] = [];

  for (const item of items.slice(0, MAX_LISTED)) {
    await yieldToEventLoop();
    const { path, source, before, after, yours, merged } = item;
    files.push({
      path,
      kind: before.kind === "absent" ? "added" : after.kind === "absent" ? "deleted" : "modified",
      ...(performance.now() < deadline && (await countLines(copies, item))),
      ignored: after.ignored,
      renamedFrom: source === path ? undefined : source,
      merge: merged ? (isSame(before, yours) ? "clean" : "merged") : "conflict",
      protected: isGuarded(item) || undefined,
    });
  }
  return files;
}

export async function diffItem(copies: Copies, item: Item): Promise<DraftDiff> {
  await yieldToEventLoop();
  const { source, before, after, yours } = item;
  const meanwhile = isSame(before, yours)
    ? undefined
    : await diffChange(copies, { path: source, before, after: yours });
  const modeOf = (entry: Entry): number | undefined => (entry.kind === "file" ? entry.mode : undefined);
  return { ...(await diffChange(copies, item)), oldMode: modeOf(before), mode: modeOf(after), yours: meanwhile };
}
