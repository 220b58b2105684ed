import { dirname } from "node:path";

/** Only the first release left files out for being `ignored`. */
export type UncopiedCause =
  | "ignored"
  | "rebuilt"
  | "too_many"
  | "oversized"
  | "over_budget"
  | "unreadable"
  | "special"
  | "repository"
  | "bare_repository";

/** What is at a path. A `stamp` is made from the file's status, and changes whenever the file does. */
export type Entry = (
  | { kind: "absent" }
  | ({ kind: "file"; mode: number; hash: string; stamp?: string } & FileFacts)
  | { kind: "link"; target: string; modifiedMs?: number }
  /** `tree` is the hash of its listing, if it was scanned. */
  | { kind: "folder"; mode: number; tree?: string; stamp?: string; modifiedMs?: number }
  /** `names` is how many a folder had that had too many. */
  | { kind: "uncopied"; cause: UncopiedCause; stamp: string; names?: number }
) & {
  /** In a listing, only the outermost of what git ignores is marked. In a change, all of it is. */
  ignored?: true;
  /** It is a repository's own data, which a rewind only adds to. */
  git?: true;
  metadata?: Metadata;
};

interface FileFacts {
  /** In place of a `stamp`, if the file was so new that another write could have left that as it was. */
  unsettled?: string;
  /** It has several names. */
  shared?: true;
  /** Some of its other names, on the earlier side of a change. */
  names?: string[];
}

/** What a file or folder has besides its content and mode. A rewind restores it, and applying a draft keeps it. */
export interface Metadata {
  /** Its user and group, unless they are Belay's. */
  owner?: [uid: number, gid: number];
  /** In base64. On Linux, access lists are among them. */
  attributes?: [name: string, value: string][];
}

export type Uncopied = Extract<Entry, { kind: "uncopied" }>;

export const ABSENT: Entry = { kind: "absent" };

/** Neither side is ever `uncopied`. */
export interface Change {
  path: string;
  before: Entry;
  after: Entry;
}

export function isOversized(entry: Entry): entry is Uncopied {
  return entry.kind === "uncopied" && (entry.cause === "oversized" || entry.cause === "over_budget");
}

export function isOfRepository({ before, after }: Change): boolean {
  return (before.git ?? after.git) === true;
}

/** Equal for entries with the same content and mode. What a folder holds is not part of it. */
export function identity(entry: Entry): string {
  switch (entry.kind) {
    case "absent":
      return "absent";
    case "file":
      return `file ${entry.mode} ${entry.hash}`;
    case "link":
      return `link ${entry.target}`;
    case "folder":
      return `folder ${entry.mode}`;
    case "uncopied":
      return `uncopied ${entry.stamp}`;
  }
}

export function isSame(one: Entry, other: Entry): boolean {
  return one === other || identity(one) === identity(other);
}

/** Equal for entries between which a rewind has nothing to do. */
export function fullIdentity(entry: Entry): string {
  const { owner, attributes } = entry.metadata ?? {};
  return owner || attributes ? `${identity(entry)} ${JSON.stringify([owner, attributes])}` : identity(entry);
}

export function isFullySame(one: Entry, other: Entry): boolean {
  return one === other || fullIdentity(one) === fullIdentity(other);
}

export function changesMetadata({ before, after }: Omit<Change, "path">): boolean {
  return before.kind === after.kind && !isFullySame({ ...before, metadata: after.metadata }, before);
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

/** What git ignores is mostly a build's output, which must not push the sources out of a list. */
export function byImportance(one: Change, other: Change): number {
  return Number(one.after.ignored ?? false) - Number(other.after.ignored ?? false) || byPath(one, other);
}

/** The nearest first. */
export function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...foldersAbove(folder)];
}
