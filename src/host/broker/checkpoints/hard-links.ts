// A rewind replaces a file by a new one, which has one name. To give it the others too, each change notes them.
import { sep } from "node:path";
import { listNames } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { type Change, type Entry, isFullySame, isOfRepository, isSame } from "./entry.ts";
import { isNamedAsRebuilt } from "./ignoring.ts";
import { isOwnData, lastingPart, type Reader, stampOf, statusOf } from "./reader.ts";
import { placesOf } from "./scan.ts";

/** One that is still there is enough, and a file may have thousands. */
const MAX_NAMES = 8;
/** No checkpoint takes in more, and a lent cache may have millions. */
const MAX_WALKED = 200_000;

/** Is given each file that has several names, by its key. */
type Visit = (path: string, key: string | undefined) => void;

/** Equal for the names of one file. */
function keyOf(entry: Entry): string | undefined {
  const status = statusOf(entry);
  return status && lastingPart(status);
}

function isShared(entry: Entry): boolean {
  return entry.kind === "file" && entry.shared === true;
}

export function namesOf(entry: Entry): string[] {
  return (entry.kind === "file" && entry.names) || [];
}

/** Whether a name kept its content, but left a file with other names or joined one. */
export function isRelinked({ before, after }: Omit<Change, "path">): boolean {
  if (!isShared(before) && !isShared(after)) return false;
  const [old, now] = [before, after].map((entry) => statusOf(entry)?.split(" ")[0]);
  return old !== undefined && old !== now && isSame(before, after);
}

/**
 * Notes the other names that each changed file had in the covered folders. They are looked for in the `scans` from before
 * the call or, if it had none, on the disk. Most calls change no such file, and then nothing is looked at.
 */
export async function withNames(
  reader: Reader,
  changes: Change[],
  boundary: Boundary,
  scans: Map<string, Entry> | undefined,
): Promise<Change[]> {
  const shared = changes.filter((change) => isShared(change.before) && !isOfRepository(change));
  if (shared.length === 0) return changes;

  const changed = new Set(changes.map(({ path }) => path));
  const groups = Map.groupBy(shared, ({ before }) => keyOf(before));
  const names = new Map(Array.from(groups, ([key, group]) => [key, group.slice(0, MAX_NAMES).map(({ path }) => path)]));
  const visit: Visit = (path, key) => {
    const found = names.get(key);
    if (found && !changed.has(path) && found.unshift(path) > MAX_NAMES) found.pop();
  };
  for (const [root, entry] of scans ?? []) if (!entry.git) await walkScan(reader, root, entry, visit);
  if (!scans) await walkDisk(boundary, visit);

  return changes.flatMap((change): Change | [] => {
    const { path, before, after } = change;
    if (before.kind !== "file" || !before.shared) return change;

    const others = names.get(keyOf(before))?.filter((name) => name !== path) ?? [];
    if (others.length > 0) return { ...change, before: { ...before, names: others } };
    return isFullySame(before, after) && !isShared(after) ? [] : change;
  });
}

async function walkScan(reader: Reader, folder: string, scanned: Entry, visit: Visit): Promise<void> {
  await yieldToEventLoop();
  for (const [name, entry] of reader.copies.treeOf(scanned).entries) {
    if (entry.kind === "folder") await walkScan(reader, folder + sep + name, entry, visit);
    else if (isShared(entry)) visit(folder + sep + name, keyOf(entry));
  }
}

async function walkDisk(boundary: Boundary, visit: Visit): Promise<void> {
  const folders = new Set(placesOf(boundary).filter((folder) => !isWithin(folder, boundary.userHome)));
  let walked = 0;
  for (const folder of folders) {
    if (isHidden(boundary, folder) || isNamedAsRebuilt(folder)) continue;

    for (const name of attempt(() => listNames(folder)) ?? []) {
      if (++walked > MAX_WALKED) return;
      await yieldToEventLoop();
      const path = folder + sep + name;
      const stats = inspect(path);
      if (stats?.isDirectory() && !isOwnData(name)) folders.add(path);
      if (stats?.isFile() && stats.nlink > 1) visit(path, lastingPart(stampOf(stats)));
    }
  }
}

/** Whether a file that has its old content lacks a name that it had, or has joined a file by one of these changes. */
export async function hasWrongNames(reader: Reader, history: Change[], now: Entry, names: string[]): Promise<boolean> {
  const [first] = history;
  if (first && !isShared(first.before)) return isShared(now) && history.some(isRelinked);

  for (const name of names) {
    const other = await reader.look(name);
    if (isSame(other, now)) return keyOf(other) !== keyOf(now);
  }
  return false;
}
