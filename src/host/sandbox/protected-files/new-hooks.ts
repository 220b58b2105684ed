import { mkdirSync, mkdtempSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Boundary } from "../boundary/boundary.ts";
import { ancestors, attempt, inspect } from "../inspect.ts";
import { putBack } from "./restore.ts";
import { type Change, type Entry, outermostChanges, recordsFolder, type Survey } from "./survey.ts";

const OBEYED = ["hooks", "config", "config.worktree", "commondir"];

/** What has been taken out of git's folders, and where it is kept. */
export interface TakenAway {
  changes: Change[];
  folder: string;
}

/**
 * A mount can guard only what exists, so a command can make a repository with hooks or settings of its own. They show in
 * no diff, and an editor runs git there unasked, so they are taken away. `wasThere` names what had a guard already: a
 * change in that is the person's.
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
  const wanted = changes.filter(isNew);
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
  return taken.length > 0 ? { changes: changes.filter(isTaken), folder } : undefined;
}

function contentOf(entry: Entry | undefined): string {
  return entry?.kind === "file" ? (entry.notable ?? entry.hash) : JSON.stringify(entry);
}
