import { createHash, hash } from "node:crypto";
import type { Stats } from "node:fs";
import {
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { linkTarget, listNames } from "../../base/byte-paths.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { requireRoom } from "../../store/space.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import { GIT_FILES, protectedPaths } from "../git.ts";
import { ancestors, attempt, inspect, openReal, outermost, SETTLED_MS } from "../inspect.ts";
import { notableState } from "./agent-settings.ts";
import { isGitConfig, notablePart, readConfig } from "./git-config.ts";

export const MAX_ENTRIES_PER_ROOT = 20_000;
/** A larger file would stall the host while it is copied. */
export const MAX_COPY_MEGABYTES = 256;
const MAX_WHOLE_BYTES = 8 << 20;
const MAX_REMEMBERED = 100_000;
const HOOKS = /(?:hooks|husky)$/;

/** Files that need not be read again while their inode, size and time of change stay the same. */
const settled = new Map<string, Entry>();

export type Entry =
  /** `notable` is for settings that are often rewritten: the hash of the part that matters, or empty if there is none. */
  | { kind: "file"; hash: string; mode: number; notable?: string }
  | { kind: "link"; target: string }
  | { kind: "folder" }
  /** There is no copy of it: it is unreadable, no plain file, or too large with these `bytes`. */
  | { kind: "other"; stamp: string; bytes?: number };

/** Stands for a folder that is too large to watch. */
export const TOO_MANY = { kind: "other", stamp: "too many files" } as const;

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
  const isOpen = openIn(folders);
  const roots = folders
    .flatMap((folder) => [
      ...protectedPaths(folder),
      join(folder, ".git"),
      ...GIT_FILES.map((name) => join(folder, ".git", name)),
    ])
    .filter((path) => isOpen(path) || /\.(?:git|bare)\//.test(path));

  const near = around(boundary, roots);
  return [...new Set(roots)].filter((path) => !isHidden(near, path));
}

/** What the links of a survey lead to in those folders. */
export function watchedTargets(boundary: Boundary, folders: string[], { roots, entries }: Survey): string[] {
  const links = Object.keys(entries).filter(
    (path) => entries[path]?.kind === "link" && (roots.includes(path) || HOOKS.test(dirname(path))),
  );
  if (links.length === 0) return [];
  return [...new Set(follow(links))].filter(openIn(folders)).filter((path) => !isHidden(boundary, path));
}

/** What these paths and the hooks in them lead to. A hook is often a link to a script of the project. */
export function linkTargets(paths: string[]): string[] {
  const hooks = paths.filter((path) => HOOKS.test(path)).flatMap(children);
  return follow([...paths, ...hooks].filter((path) => inspect(path)?.isSymbolicLink()));
}

function follow(links: string[]): string[] {
  return links.filter((link) => basename(link) !== ".git").flatMap((link) => attempt(() => realPath(link)) ?? []);
}

function openIn(folders: string[]): (path: string) => boolean {
  const outer = outermost(folders);
  const holders = new Set(folders.flatMap((folder) => [folder, ...ancestors(folder)]));
  return (path) => outer.some((folder) => isWithin(folder, path)) && !holders.has(path);
}

/** Only the hidden places that can bear on these paths, since the whole list is long. */
function around(boundary: Boundary, paths: string[]): Boundary {
  const parents = outermost(paths.map((path) => dirname(path)));
  const isNear = (secret: string): boolean =>
    parents.some((parent) => isWithin(secret, parent) || isWithin(parent, secret));
  return { ...boundary, hidden: boundary.hidden.filter(isNear) };
}

/** Keeps a copy of each file. */
export function survey(boundary: Boundary, roots: string[]): Survey {
  const entries: Survey["entries"] = {};
  const realParents = new Set(
    [...new Set(roots.map(dirname))].filter((folder) => inspect(folder) && attempt(() => realPath(folder)) === folder),
  );

  const near = around(boundary, roots);
  for (const root of roots.filter((path) => realParents.has(dirname(path)))) {
    const found = walk(near, root);
    if (!found) entries[root] = TOO_MANY;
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
  const names = (inspect(folder)?.isDirectory() && attempt(() => listNames(folder))) || [];
  const isHooks = basename(folder) === "hooks";
  return names.filter((name) => !(isHooks && name.endsWith(".sample"))).map((name) => join(folder, name));
}

function describe(boundary: Boundary, path: string, stats: Stats): Entry {
  if (stats.isSymbolicLink()) return { kind: "link", target: attempt(() => linkTarget(path)) ?? "" };
  // Git can run a hook in a folder that cannot be listed.
  if (stats.isDirectory())
    return stats.mode & 0o400 ? { kind: "folder" } : { kind: "other", stamp: `${stats.ctimeMs}` };

  const stamp = `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  const key = `${boundary.own.root}\0${path}\0${stamp}`;
  const copy = stats.size > MAX_WHOLE_BYTES ? copyLargeFile : copyFile;
  const entry = settled.get(key) ?? copy(boundary, path, stats);
  if (!entry) return { kind: "other", stamp, ...(stats.size > MAX_WHOLE_BYTES && { bytes: stats.size }) };

  if (settled.size >= MAX_REMEMBERED) settled.clear();
  if (Date.now() - stats.ctimeMs > SETTLED_MS) settled.set(key, entry);
  return entry;
}

function copyFile(boundary: Boundary, path: string, stats: Stats): Entry | undefined {
  const content = stats.isFile() ? attempt(() => readReal(path)) : undefined;
  if (!content) return undefined;

  const entry = { kind: "file", hash: hash("sha256", content), mode: stats.mode & 0o777 } as const;
  const copy = copyPath(boundary, entry.hash);
  if (!inspect(copy)) saveRecord(copy, content);

  const notable = isGitConfig(path)
    ? notablePart(readConfig(boundary, path, content.toString()))
    : notableState(path, content);
  return notable === undefined ? entry : { ...entry, notable: notable && hash("sha256", notable) };
}

/** Piece by piece. Nothing if it is past the limit, or the disk has no room for it. */
function copyLargeFile(boundary: Boundary, path: string, { size, mode }: Stats): Entry | undefined {
  if (size > MAX_COPY_MEGABYTES * 2 ** 20) return undefined;

  const draft = join(recordsFolder(boundary), `${crypto.randomUUID()}.part`);
  const contentHash = attempt(() => {
    mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
    requireRoom(dirname(draft), size);
    using stack = new DisposableStack();
    const source = stack.use(openReal(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
    const target = stack.adopt(openSync(draft, "wx", 0o600), closeSync);

    const digest = createHash("sha256");
    const chunk = Buffer.allocUnsafe(1 << 20);
    for (let at = 0; at < size; at += chunk.length) {
      const piece = chunk.subarray(0, readSync(source.fd, chunk, 0, chunk.length, at));
      digest.update(piece);
      writeFileSync(target, piece);
    }
    const name = digest.digest("hex");
    renameSync(draft, copyPath(boundary, name));
    return name;
  });
  rmSync(draft, { force: true });
  return contentHash ? { kind: "file", hash: contentHash, mode: mode & 0o777 } : undefined;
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
export function outermostChanges(changes: Change[]): Change[] {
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
