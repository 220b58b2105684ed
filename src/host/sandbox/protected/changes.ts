import { basename, dirname } from "node:path";
import type { Entry, Survey } from "./survey.ts";

export interface Change {
  path: string;
  before?: Entry | undefined;
  after?: Entry | undefined;
}

/** The differences that matter, with each folder ahead of what it holds. */
export function findChanges(before: Survey, after: Survey): Change[] {
  const paths = new Set([...Object.keys(before.entries), ...Object.keys(after.entries)]);
  const lostRepositories = before.roots.filter((root) => basename(root) === ".git" && !after.entries[root]);

  return [...paths]
    .sort()
    .map((path) => ({ path, before: before.entries[path], after: after.entries[path] }))
    .filter(({ path, before, after }) => essence(path, before) !== essence(path, after))
    .filter(({ path }) => !lostRepositories.some((folder) => path.startsWith(`${folder}/`)));
}

/** Leaves out what lies in a folder that is itself among the changes. */
export function outermost(changes: Change[]): Change[] {
  const paths = new Set(changes.map(({ path }) => path));
  return changes.filter(({ path }) => !paths.has(dirname(path)));
}

/** Empty for what is missing, and for what a plain `git init` or `git clone` makes. */
function essence(path: string, entry: Entry | undefined): string {
  switch (entry?.kind) {
    case undefined:
      return "";
    case "folder":
      return [".git", "hooks"].includes(basename(path)) ? "" : "folder";
    case "file":
      return entry.notable ?? `file ${entry.hash} ${entry.mode & 0o100}`;
    case "link":
      return `link ${entry.target}`;
    case "other":
      return `other ${entry.stamp}`;
  }
}
