export type UncopiedCause =
  "ignored" | "oversized" | "over_budget" | "unreadable" | "special" | "repository" | "bare_repository";

/** What is at a path. A `stamp` is made from the file's status, and changes whenever the file does. */
export type Entry =
  | { kind: "absent" }
  | { kind: "file"; mode: number; hash: string; stamp?: string }
  | { kind: "link"; target: string }
  /** `tree` is the hash of its listing, if it was scanned. */
  | { kind: "folder"; mode: number; tree?: string }
  | { kind: "uncopied"; cause: UncopiedCause; stamp: string };

export const ABSENT: Entry = { kind: "absent" };

/** Neither side is ever `uncopied`. */
export interface Change {
  path: string;
  before: Entry;
  after: Entry;
}

/** Equal for entries between which a rewind has nothing to do. What a folder holds is not part of it. */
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
