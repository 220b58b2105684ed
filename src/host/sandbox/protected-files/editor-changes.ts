import { dirname } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { keptByGit, storedByGit } from "../boundary/denied-in-git.ts";
import { inspect, isSmallFile, readSmallFile } from "../inspect.ts";
import { projectOf, runnableParts, runsOnOpening } from "./editor-files.ts";
import { forgetSearches } from "./nested.ts";
import { type Change, copyPath, type Entry } from "./survey.ts";
import { mayCheckOut, onlyRewritesWorkTree } from "./work-tree.ts";

/** A file system's clock lags behind the process's. */
const CLOCK_LAG_MS = 50;
const STAGES = /\bgit\b.*\s(?:add|commit|update-index)\b/;

/** How often the person has let a file tool, or another agent's, write each such file. */
const approvals = new Map<string, number>();

export function noteApprovedWrite(path: string): void {
  if (!runsOnOpening(path)) return;
  approvals.set(path, (approvals.get(path) ?? 0) + 1);
  forgetSearches();
}

export function wasEverApproved(path: string): boolean {
  return approvals.has(path);
}

/** Tells later whether an approved write explains a file: one that comes after now, or one since which it has not changed. */
export function followApprovals(): (path: string) => boolean {
  const earlier = new Map([...approvals].map(([path, count]) => [path, { count, ctimeMs: inspect(path)?.ctimeMs }]));
  return (path) => {
    const { count, ctimeMs } = earlier.get(path) ?? {};
    return approvals.has(path) && (approvals.get(path) !== count || inspect(path)?.ctimeMs === ctimeMs);
  };
}

/** A file keeps its times when its folder is renamed. */
export function isOlderThan(path: string, time: number): boolean {
  const paths = projectOf(path) === dirname(path) ? [path] : [path, dirname(path)];
  return paths.every((each) => (inspect(each)?.ctimeMs ?? 0) < time - CLOCK_LAG_MS);
}

/** Whether a change gives an editor or a shell something to run that it did not have. */
export function addsRunnable(boundary: Boundary, { path, before, after }: Change): boolean {
  if (!after || after.kind === "folder") return false;

  function partsOf(entry: Entry | undefined): string[] | undefined {
    const copy = entry?.kind === "file" ? copyPath(boundary, entry.hash) : undefined;
    return copy && isSmallFile(inspect(copy)) ? runnableParts(path, readSmallFile(copy)) : undefined;
  }
  const known = new Set(partsOf(before));
  return partsOf(after)?.some((part) => !known.has(part)) ?? true;
}

/**
 * Tells whether git wrote a file in the course of this script. To undo that would leave a switch or a merge half done.
 * What a stash or a conflict leaves is not in the index, but git has stored it.
 */
export async function findGitsWork(script: string): Promise<(path: string) => boolean> {
  if (await onlyRewritesWorkTree(script)) return () => true;
  const onlyStages = STAGES.test(script) && !mayCheckOut(script);
  return (path) => !onlyStages && (keptByGit([path]).length > 0 || storedByGit(path));
}
