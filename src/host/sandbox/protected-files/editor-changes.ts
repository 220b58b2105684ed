import { dirname } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { keptByGit, storedByGit } from "../boundary/denied-in-git.ts";
import { inspect, isSmallFile, readSmallFile } from "../inspect.ts";
import { projectOf, runnableParts, runsOnOpening } from "./editor-files.ts";
import { type Change, copyPath, type Entry } from "./survey.ts";
import { mayCheckOut, onlyRewritesWorkTree } from "./work-tree.ts";

/** A file system's clock lags behind the process's. */
const CLOCK_LAG_MS = 50;
const STAGES = /\bgit\b.*\s(?:add|commit|update-index)\b/;

/** When the person last let a file tool, or another agent's, write each such file. */
const approvedAt = new Map<string, number>();

export function noteApprovedWrite(path: string): void {
  if (runsOnOpening(path)) approvedAt.set(path, Date.now());
}

export function wasApprovedSince(path: string, time: number): boolean {
  return (approvedAt.get(path) ?? -1) >= time;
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
  if (mayCheckOut(script)) return (path) => keptByGit([path]).length > 0 || storedByGit(path);
  return (path) => !STAGES.test(script) && keptByGit([path]).length > 0;
}
