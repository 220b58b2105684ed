import { lstatSync } from "node:fs";
import { dirname, sep } from "node:path";
import { isWithin } from "../../base/paths.ts";
import type { Copies } from "./copies.ts";
import { ABSENT, type Change, type Entry, isSame } from "./entry.ts";
import type { Gap } from "./gaps.ts";
import { lastingPart, stampOf } from "./reader.ts";

export interface Differences {
  changes: Change[];
  gaps: Gap[];
  /** The stamps of what had no copy, and has changed or gone. */
  vanished: string[];
}

/** Adds what differs at and under a path. A side with no copy makes a gap, so a rewind never acts on it. */
export function compare(copies: Copies, { path, before, after }: Change, found: Differences): void {
  if (before === after) return;

  const lacking = [before, after].find((entry) => entry.kind === "uncopied");
  if (lacking) {
    const stamps = [before, after].map((entry) => ("stamp" in entry ? entry.stamp : undefined));
    if (stamps[0] !== stamps[1] || lacking.cause === "repository") found.gaps.push({ path, cause: lacking.cause });
    if (before.kind === "uncopied" && stamps[0] !== stamps[1]) found.vanished.push(before.stamp);
    return;
  }

  if (!isSame(before, after)) found.changes.push({ path, before, after });
  if (listingOf(before) === listingOf(after)) return;

  const old = copies.treeOf(before).entries;
  const now = copies.treeOf(after).entries;
  for (const [name, entry] of old) {
    compare(copies, { path: path + sep + name, before: entry, after: now.get(name) ?? ABSENT }, found);
  }
  for (const [name, entry] of now) {
    if (!old.has(name)) compare(copies, { path: path + sep + name, before: ABSENT, after: entry }, found);
  }
}

/** What had no copy cannot be put back where it was, so it must not be deleted from where it was moved to. */
export function keepMoved({ changes, gaps, vanished }: Differences): Differences {
  if (vanished.length === 0) return { changes, gaps, vanished };

  const lost = new Set(vanished.map(lastingPart));
  const moved = changes.filter(({ path, after }) => {
    const stats = after.kind === "absent" ? undefined : lstatSync(path, { throwIfNoEntry: false });
    return stats && lost.has(lastingPart(stampOf(stats)));
  });
  return {
    changes: changes.filter((change) => !moved.some(({ path }) => isWithin(path, change.path))),
    gaps: [...gaps, ...moved.map(({ path }): Gap => ({ path, cause: "moved" }))],
    vanished,
  };
}

/** Leaves out each folder whose coming or going follows from a change inside it. */
export function withoutImpliedFolders<Item extends Change>(changes: Item[]): Item[] {
  const parents = new Set(changes.map(({ path }) => dirname(path)));
  return changes.filter(({ path, before, after }) => {
    const kinds = [before.kind, after.kind];
    return !(parents.has(path) && kinds.includes("folder") && kinds.includes("absent"));
  });
}

/** A folder sorts before what it holds. */
export function byPath(one: { path: string }, other: { path: string }): number {
  return one.path < other.path ? -1 : 1;
}

function listingOf(entry: Entry): string | undefined {
  return entry.kind === "folder" ? entry.tree : undefined;
}
