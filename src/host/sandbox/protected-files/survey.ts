import { hash } from "node:crypto";
import type { Stats } from "node:fs";
import { constants, mkdirSync, readdirSync, readFileSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import { GIT_FILES, protectedPaths } from "../git.ts";
import { attempt, inspect, openReal, SETTLED_MS } from "../inspect.ts";

const MAX_ENTRIES_PER_ROOT = 1000;
const MAX_COPY_BYTES = 8 << 20;
const MAX_REMEMBERED = 5000;

/** Files that need not be read again while their inode, size and time of change stay the same. */
const settled = new Map<string, Entry>();

const HEADING = /^\[([a-z]+)(?: "[^"\\]*")?\]$/i;
/** No continued line, and no value that names a transport helper or reads as an option. */
const SETTING = /^([a-z-]+) *= *(?!-|.*::)[^\\]*$/i;

/** What `git init`, `git clone` and everyday work write. None of these names a program or another file to obey. */
const HARMLESS: Record<string, string> = {
  core: "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf",
  extensions: "objectformat refstorage",
  remote: "url fetch tagopt promisor partialclonefilter",
  branch: "remote merge rebase vscode-merge-base",
  submodule: "url active",
  user: "name email",
  init: "defaultbranch",
  pull: "rebase ff",
};

export type Entry =
  /** `notable` is for git's configuration: the hash of its notable lines, or empty if it has none. */
  | { kind: "file"; hash: string; mode: number; notable?: string }
  | { kind: "link"; target: string }
  | { kind: "folder" }
  /** There is no copy of it: it is too large, unreadable or no plain file. */
  | { kind: "other"; stamp: string };

/** The protected paths at one moment. A path under a root that has no entry did not exist. */
export interface Survey {
  roots: string[];
  entries: Record<string, Entry>;
}

export function recordsFolder({ own }: Boundary): string {
  return join(own.root, "protected");
}

export function copyPath(boundary: Boundary, contentHash: string): string {
  return join(recordsFolder(boundary), contentHash);
}

/** What to watch in folders that a command can write: what is guarded, and what `git init` would make. */
export function watchedRoots(boundary: Boundary, folders: string[]): string[] {
  const isOpen = (path: string): boolean =>
    folders.some((folder) => isWithin(folder, path)) && !folders.some((folder) => isWithin(path, folder));

  const roots = folders
    .flatMap((folder) => [
      ...protectedPaths(folder),
      join(folder, ".git"),
      ...GIT_FILES.map((name) => join(folder, ".git", name)),
    ])
    // Husky points git at `.husky/_`, whose scripts run those beside that folder.
    .map((path) => (path.endsWith("/.husky/_") ? dirname(path) : path))
    .filter((path) => isOpen(path) || /\.(?:git|bare)\//.test(path));

  // A hook is often a link to a script of the project.
  const hooks = roots.filter((root) => basename(root) === "hooks").flatMap(children);
  const targets = [...roots, ...hooks]
    .filter((path) => basename(path) !== ".git" && inspect(path)?.isSymbolicLink())
    .flatMap((link) => attempt(() => realPath(link)) ?? [])
    .filter(isOpen);

  return [...new Set([...roots, ...targets])].filter((path) => !isHidden(boundary, path));
}

/** Keeps a copy of each file. */
export function survey(boundary: Boundary, roots: string[]): Survey {
  const entries: Survey["entries"] = {};
  const realParents = [...new Set(roots.map(dirname))].filter(
    (folder) => inspect(folder) && attempt(() => realPath(folder)) === folder,
  );

  for (const root of roots.filter((path) => realParents.includes(dirname(path)))) {
    const found = walk(boundary, root);
    if (!found) entries[root] = { kind: "other", stamp: "too many files" };
    for (const [path, stats] of found ?? []) entries[path] = describe(boundary, path, stats);
  }
  return { roots, entries };
}

function walk(boundary: Boundary, root: string): Map<string, Stats> | undefined {
  const found = new Map<string, Stats>();
  const queue = [root];

  for (const path of queue) {
    const stats = inspect(path);
    if (!stats || isHidden(boundary, path)) continue;
    found.set(path, stats);

    const inside = stats.isDirectory() && basename(path) !== ".git" ? children(path) : [];
    if (queue.length + inside.length > MAX_ENTRIES_PER_ROOT) return undefined;
    queue.push(...inside);
  }
  return found;
}

/** Git never runs its sample hooks. */
function children(folder: string): string[] {
  const names = (inspect(folder)?.isDirectory() && attempt(() => readdirSync(folder))) || [];
  const isHooks = basename(folder) === "hooks";
  return names.filter((name) => !(isHooks && name.endsWith(".sample"))).map((name) => join(folder, name));
}

function describe(boundary: Boundary, path: string, stats: Stats): Entry {
  if (stats.isSymbolicLink()) return { kind: "link", target: attempt(() => readlinkSync(path)) ?? "" };
  // Git can run a hook in a folder that cannot be listed.
  if (stats.isDirectory())
    return stats.mode & 0o400 ? { kind: "folder" } : { kind: "other", stamp: `${stats.ctimeMs}` };

  const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  const key = `${boundary.own.root}\0${path}\0${stamp}`;
  const entry = settled.get(key) ?? copyFile(boundary, path, stats) ?? { kind: "other", stamp };

  if (settled.size >= MAX_REMEMBERED) settled.clear();
  if (Date.now() - stats.ctimeMs > SETTLED_MS) settled.set(key, entry);
  return entry;
}

function copyFile(boundary: Boundary, path: string, stats: Stats): Entry | undefined {
  const content = stats.isFile() && stats.size <= MAX_COPY_BYTES ? attempt(() => readReal(path)) : undefined;
  if (!content) return undefined;

  const entry = { kind: "file", hash: hash("sha256", content), mode: stats.mode & 0o777 } as const;
  const copy = copyPath(boundary, entry.hash);
  if (!inspect(copy)) saveRecord(copy, content);
  if (!isGitConfig(path)) return entry;

  const { notable } = sortConfig(path, content.toString());
  return { ...entry, notable: notable && hash("sha256", notable) };
}

function readReal(path: string): Buffer {
  using file = openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  return readFileSync(file.fd);
}

/** Whole or not at all. */
export function saveRecord(path: string, content: string | Buffer): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.part`, content, { mode: 0o600 });
  renameSync(`${path}.part`, path);
}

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

function isGitConfig(path: string): boolean {
  return basename(path) === "config" && /\.(?:git|bare)(?:$|\/modules\/)/.test(dirname(path));
}

/** Sorts the lines of a repository's configuration. Whatever is not plainly harmless is notable, with its heading. */
export function sortConfig(path: string, text: string): { harmless: string; notable: string } {
  const sorted = { harmless: "", notable: "" };
  let heading = "";

  for (const whole of text.split("\n")) {
    const line = whole.trim();
    if (line === "") continue;
    if (line.startsWith("[")) heading = line;

    if (HEADING.test(line) || isHarmless(path, heading, line)) sorted.harmless += `${whole}\n`;
    else sorted.notable += `${heading} ${line}\n`;
  }
  return sorted;
}

function isHarmless(path: string, heading: string, line: string): boolean {
  const section = HEADING.exec(heading)?.[1]?.toLowerCase() ?? "";
  const key = SETTING.exec(line)?.[1]?.toLowerCase() ?? "";
  if (section === "core" && key === "worktree") return path.includes(".git/modules/");
  return Object.entries(HARMLESS).some(([name, keys]) => name === section && keys.split(" ").includes(key));
}
