import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { GIT_FILES, isTracked } from "../git.ts";
import { ancestors, attempt, inspect } from "../inspect.ts";
import { isRewrittenState, withEarlierState } from "./agent-settings.ts";
import { putBack } from "./restore.ts";
import {
  type Change,
  copyPath,
  type Entry,
  outermostChanges,
  recordsFolder,
  type Survey,
  saveRecord,
} from "./survey.ts";

const OBEYED = ["hooks", "config", "config.worktree", "commondir"];

/** What has been taken away, and where it is kept. */
export interface TakenAway {
  changes: Change[];
  /** The protected paths outside git's folders that it was in. */
  roots: string[];
  folder: string;
}

/**
 * A mount can guard only what exists, so a command can make a repository with hooks or settings of its own, or a
 * protected path that was missing. An editor runs git unasked, so they are taken away. `wasThere` names what had a guard
 * already: a change in that is the person's.
 */
export function takeAwayNewHooks(
  boundary: Boundary,
  earlier: Survey,
  changes: Change[],
  wasThere: (path: string) => boolean,
): TakenAway | undefined {
  const known = new Set(Object.values(earlier.entries).map(contentOf));
  const isNew = ({ path, before, after }: Change): boolean => {
    const place = [...ancestors(path), path].find(
      (candidate) => OBEYED.includes(basename(candidate)) && inspect(join(dirname(candidate), "HEAD")),
    );
    // A repository that was moved or copied brings the person's own.
    const isCopy = after?.kind !== "folder" && known.has(contentOf(after));
    return !before && !isCopy && place !== undefined && !earlier.entries[place] && !wasThere(place);
  };
  const roots = earlier.roots.filter((root) => ![".git", ...GIT_FILES].includes(basename(root)));
  const isNewInRoot = ({ path, before }: Change): boolean => {
    const root = roots.find((candidate) => isWithin(candidate, path));
    if (before || !root || hadMount(earlier, root)) return false;

    // Git would take a file that it has checked out for deleted.
    const place = [...ancestors(path), path].find((step) => isWithin(root, step) && !earlier.entries[step]) ?? path;
    return place === path && !wasThere(place) && !isTracked(place);
  };
  const wanted = changes.filter((change) => isNew(change) || isNewInRoot(change));
  if (wanted.length === 0) return undefined;

  mkdirSync(recordsFolder(boundary), { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(join(recordsFolder(boundary), "removed-"));
  const taken = outermostChanges(wanted).filter((change, index) =>
    attempt(() => {
      putBack(boundary, change, join(folder, `${index}-${basename(change.path)}`));
      return true;
    }),
  );
  const isTaken = ({ path }: Change): boolean => taken.some((top) => `${path}/`.startsWith(`${top.path}/`));
  const emptied = roots.filter((root) => taken.some(({ path }) => isWithin(root, path)));
  return taken.length > 0 ? { changes: changes.filter(isTaken), roots: emptied, folder } : undefined;
}

/** No mount can guard a settings file that another agent lacks, or one that it rewrites as it works. */
export function takeAwayAgentSettings(boundary: Boundary, changes: Change[], sofar?: TakenAway): TakenAway | undefined {
  const wanted = changes.filter(({ path, before, after }) => after && (!before || isRewrittenState(path)));
  if (wanted.length === 0) return sofar;

  const folder = sofar?.folder ?? mkdtempSync(join(recordsFolder(boundary), "removed-"));
  const taken = outermostChanges(wanted).filter((change, index) =>
    attempt(() => {
      const before = mendedState(boundary, change) ?? change.before;
      putBack(boundary, { ...change, before }, join(folder, `agent-${index}-${basename(change.path)}`));
      return true;
    }),
  );
  const all = wanted.filter(({ path }) => taken.some((top) => isWithin(top.path, path)));
  return all.length > 0 ? { changes: [...(sofar?.changes ?? []), ...all], roots: sofar?.roots ?? [], folder } : sofar;
}

/** Projects track and generate an editor's files, so a mount over them would break `git switch` and scaffolding. */
export function takeAwayEditorChanges(boundary: Boundary, changes: Change[], sofar?: TakenAway): TakenAway | undefined {
  if (changes.length === 0) return sofar;

  const folder = sofar?.folder ?? mkdtempSync(join(recordsFolder(boundary), "removed-"));
  const taken = changes.filter((change, index) =>
    attempt(() => {
      putBack(boundary, change, join(folder, `editor-${index}-${basename(change.path)}`));
      return true;
    }),
  );
  return taken.length > 0
    ? { changes: [...(sofar?.changes ?? []), ...taken], roots: sofar?.roots ?? [], folder }
    : sofar;
}

/** The rest of such a file, as its sign-in and its sessions, must stay as the agent left it. */
function mendedState(boundary: Boundary, { path, before, after }: Change): Entry | undefined {
  if (!isRewrittenState(path) || after?.kind !== "file" || (before && before.kind !== "file")) return undefined;

  const read = (contentHash: string): string => readFileSync(copyPath(boundary, contentHash), "utf8");
  const text = withEarlierState(path, before ? read(before.hash) : "{}", read(after.hash));
  if (text === undefined) return undefined;

  const mended = { ...after, hash: hash("sha256", text) };
  saveRecord(copyPath(boundary, mended.hash), text);
  return mended;
}

/** Husky's folder stays open until its `_` is there to be covered. */
function hadMount({ entries }: Survey, root: string): boolean {
  const isOpen = basename(root) === ".husky" && (process.platform !== "linux" || !entries[join(root, "_")]);
  return entries[root] !== undefined && !isOpen;
}

function contentOf(entry: Entry | undefined): string {
  return entry?.kind === "file" ? (entry.notable ?? entry.hash) : JSON.stringify(entry);
}
