import { relative } from "node:path";
import type { Uncovered } from "../../../protocol/changes.ts";
import { isWithin } from "../../base/paths.ts";

const MAX_NAMED = 8;

const WHY = {
  ignored: "Changed, but ignored, so no copy was kept.",
  oversized: "Changed, but larger than checkpoints.maxFileMegabytes, so no copy was kept.",
  over_budget: "Changed, but past the folder's size limit, so no copy was kept.",
  unreadable: "Changed, but could not be read, so no copy was kept.",
  special: "A pipe, a socket, a device, or a name that is not UTF-8, of which no copy is kept.",
  repository: "A repository's or an agent's own data, which a rewind never touches.",
  bare_repository: "A bare repository, which a rewind never touches.",
  commands:
    "Commands ran here. Their commits, and whatever they did outside the folder, over the network or in the background, stay.",
  moved: "It stays, because it was moved here from a place that has no copy.",
  unwatched: "Ignored, so anything that commands changed inside stays.",
  holds_home: "It holds your home folder and is not scanned, so what commands changed there stays.",
  too_many: "It has too many files to scan, so what commands changed there stays.",
  too_large: "It is past the size limit for one folder, so some of its files have no copy.",
  off: "Checkpoints were off, so what changed meanwhile stays.",
  dropped: "Older checkpoints were dropped to keep within checkpoints.maxTotalMegabytes, so those changes stay.",
  lost: "Some of these turns' checkpoints are missing, so those changes stay.",
  copied: "Some of these turns came with a fork or an import, without checkpoints, so whatever they changed stays.",
  hidden: "Belay may not touch it.",
  occupied: "It stays, because it holds files that the rewind does not remove.",
  blocked: "A link or a file now stands where its folder was.",
};

/** A place where checkpoints fall short. */
export interface Gap {
  path: string;
  cause: keyof typeof WHY;
}

/** One line for each cause. */
export function describeGaps(gaps: Gap[], workspace: string): Uncovered[] {
  return [...Map.groupBy(gaps, ({ cause }) => cause)].map(([cause, group]) => {
    const names = [...new Set(group.map(({ path }) => showPath(path, workspace)))].sort();
    const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
    return { subject: names.slice(0, MAX_NAMED).join(", ") + more, why: WHY[cause] };
  });
}

/** Relative inside the workspace, and absolute elsewhere. */
export function showPath(path: string, workspace: string): string {
  return (isWithin(workspace, path) && relative(workspace, path)) || path;
}
