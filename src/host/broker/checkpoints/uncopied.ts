import { dirname, sep } from "node:path";
import type { ConversationId } from "../../../protocol/ids.ts";
import { isWithin } from "../../base/paths.ts";
import { outermost } from "../../sandbox/inspect.ts";
import type { ChangeSet } from "./checkpoints.ts";

/** Each takes a mount, and more would slow every command. */
const MAX_PATHS = 100;

/** Keeps track of what a checkpoint could not copy, so that the sandbox can keep it from being changed. */
export class UncopiedPaths {
  readonly #latest = new Map<ConversationId, { all: string[]; duringCall: string[] }>();
  /** What each run's calls have `made` has no earlier state to lose. */
  readonly #runs = new Map<string, { opening: Set<string>; made: Set<string> }>();

  /** As of the last checkpoint. A copy that was made for one call does not count for a process that `outlasts` it. */
  of(id: ConversationId, outlasts: boolean): string[] {
    return this.#latest.get(id)?.[outlasts ? "all" : "duringCall"] ?? [];
  }

  noteOpening(
    { id, conversationId, boundary }: ChangeSet,
    paths: string[],
    copied: { has(path: string): boolean },
  ): void {
    const made = this.#runs.get(id)?.made ?? new Set();
    this.#runs.set(id, { opening: new Set(paths), made });

    const { folders } = boundary;
    const all = paths.filter((path) => !made.has(path) && folders.some((folder) => isWithin(folder, path)));
    const duringCall = all.filter((path) => !copied.has(path));
    if (all.length === 0) this.#latest.delete(conversationId);
    else this.#latest.set(conversationId, { all: fewer(all, folders), duringCall: fewer(duringCall, folders) });
  }

  noteClosing(runId: string, paths: string[]): void {
    const run = this.#runs.get(runId);
    for (const path of paths) if (!run?.opening.has(path)) run?.made.add(path);
  }

  endRun(runId: string): void {
    this.#runs.delete(runId);
  }
}

/** Puts folders in the place of what they hold, the fullest first, and never one above the roots. */
function fewer(paths: string[], roots: string[]): string[] {
  const kept = new Set(paths);
  const depthOf = (path: string): number => path.split(sep).length;

  for (let depth = paths.reduce((most, path) => Math.max(most, depthOf(path)), 0); depth > 0; depth--) {
    const level = [...kept].filter((path) => depthOf(path) === depth && !roots.includes(path));
    const groups = [...Map.groupBy(level, dirname)].sort(([, one], [, other]) => other.length - one.length);
    for (const [folder, inside] of groups) {
      if (kept.size <= MAX_PATHS) break;
      for (const path of inside) kept.delete(path);
      kept.add(folder);
    }
  }
  return outermost([...kept]);
}
