import { mkdirSync, mkdtempSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import { GIT_FILES, isTracked } from "../git.ts";
import { ancestors, attempt, inspect } from "../inspect.ts";
import { putBack } from "./restore.ts";
import { type Change, type Entry, outermostChanges, recordsFolder, type Survey } from "./survey.ts";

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

/** Husky's folder stays open until its `_` is there to be covered. */
function hadMount({ entries }: Survey, root: string): boolean {
  const isOpen = basename(root) === ".husky" && (process.platform !== "linux" || !entries[join(root, "_")]);
  return entries[root] !== undefined && !isOpen;
}

function contentOf(entry: Entry | undefined): string {
  return entry?.kind === "file" ? (entry.notable ?? entry.hash) : JSON.stringify(entry);
}
