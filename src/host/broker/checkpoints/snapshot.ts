import { relative, sep } from "node:path";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { findRepository } from "../../sandbox/git.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { type Copies, entryAt } from "./copies.ts";
import { ABSENT, type Entry, isOversized } from "./entry.ts";
import { GitScan } from "./git/scan.ts";
import { ALWAYS_REBUILT } from "./ignoring.ts";
import type { Reader } from "./reader.ts";
import { makeBudget, type Oversized, Scan } from "./scan.ts";
import type { Reach } from "./sets.ts";
import type { Gap } from "./summary.ts";

/** A repository that a call has made. The next checkpoint copies it. */
export const NEW_REPOSITORY: Entry = { kind: "folder", mode: 0, git: true };

export interface Snapshot {
  entries: Map<string, Entry>;
  gaps: Gap[];
  oversized: Oversized[];
  irreplaceable: string[];
  /** What is left of the cap for copying those that the call removes. */
  spareBytes: number;
}

export interface Limits {
  maxFileBytes: number;
  maxSmallBytes: number;
  maxTotalBytes: number;
  /** Files, links and folders in one checkpoint. */
  maxEntries: number;
}

export interface Looking {
  /** The opening checkpoint, when this is the closing one. */
  before?: Snapshot["entries"];
  /** At repositories. */
  isQuick: boolean;
  signal?: AbortSignal;
}

/** One checkpoint: what is at these paths now, with a copy of it. */
export async function takeSnapshot(
  reader: Reader,
  limits: Limits,
  boundary: Boundary,
  reach: Reach,
  { signal, before, isQuick }: Looking,
): Promise<Snapshot> {
  const { copies } = reader;
  const { maxEntries, maxTotalBytes } = limits;
  const budget = makeBudget(maxEntries, maxTotalBytes);
  const snapshot: Snapshot = { entries: new Map(), gaps: [], oversized: [], irreplaceable: [], spareBytes: 0 };
  const earlier = (path: string): Entry => before?.get(path) ?? copies.latestScan(path);
  const repositories = new Set(reach.whole && !before ? repositoriesAround(boundary, reach.paths) : []);

  for (const path of reach.paths) {
    await yieldToEventLoop();
    if (before?.get(path)?.git) {
      repositories.add(path);
    } else if (reach.whole) {
      // A folder inside another needs a scan of its own only where that one has left it out.
      const isScanned = ([root, entry]: [string, Entry]): boolean =>
        isWithin(root, path) && ["folder", "file"].includes(entryAt(copies, entry, relative(root, path)).kind);
      const willBeSeen = ([root, entry]: [string, Entry]): boolean =>
        !inspect(path) && covers(copies, root, entry, path);
      if (!before && [...snapshot.entries].some((scanned) => isScanned(scanned) || willBeSeen(scanned))) continue;

      const scan = new Scan(reader, path, {
        hidden: [...boundary.hidden, ...(reach.beside ?? [])],
        budget,
        closing: !!before,
        isLent: !!reach.beside || isLent(boundary, path),
        signal,
      });
      snapshot.entries.set(path, await scan.run(earlier(path)));
      snapshot.gaps = snapshot.gaps.concat(scan.gaps);
      snapshot.oversized = snapshot.oversized.concat(scan.oversized);
      snapshot.irreplaceable = snapshot.irreplaceable.concat(scan.irreplaceable);
      for (const repository of scan.repositories) repositories.add(repository);
    } else {
      const entry = await reader.look(path);
      snapshot.entries.set(path, entry);
      if (isOversized(entry)) snapshot.oversized.push({ path, bytes: 0, isIgnored: false });
    }
  }

  for (const path of repositories) {
    if (before && !before.get(path)?.git) {
      if (!before.has(path)) snapshot.entries.set(path, NEW_REPOSITORY);
      continue;
    }
    const depth = isQuick ? "quick" : "usual";
    const scan = new GitScan(reader, path, { budget, depth, signal });
    snapshot.entries.set(path, await scan.run(earlier(path)));
    for (const repository of scan.inner) repositories.add(repository);
  }
  return { ...snapshot, spareBytes: Math.max(0, budget.plain.bytes) + maxTotalBytes / 16 };
}

/** Whether it is outside the conversation's own folders, and holds none of them. */
export function isLent({ folders }: Boundary, path: string): boolean {
  return !folders.some((folder) => isWithin(path, folder));
}

/** A subfolder's repository, or a linked worktree's, lies outside it, where commands can write all the same. */
function repositoriesAround(boundary: Boundary, folders: string[]): string[] {
  return folders.flatMap((folder) => {
    const found = findRepository(folder);
    if (!found || isWithin(found.top, boundary.userHome) || isHidden(boundary, found.commonFolder)) return [];
    return [found.commonFolder];
  });
}

/** Whether the scan of `root` that gave this entry, and the next one, see a path, which need not exist. */
export function covers(copies: Copies, root: string, scanned: Entry, path: string): boolean {
  if (!isWithin(root, path)) return false;

  let entry = scanned;
  for (const name of relative(root, path).split(sep).filter(Boolean)) {
    if (entry.kind === "uncopied") return false;
    entry = copies.treeOf(entry).entries.get(name) ?? ABSENT;
    if (entry.kind === "absent" && ALWAYS_REBUILT.includes(name)) return false;
  }
  return entry.kind !== "uncopied";
}
