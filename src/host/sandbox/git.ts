import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { isWithin, realPath } from "../base/paths.ts";
import { attempt, inspect, readSmallFile } from "./inspect.ts";

const MAX_MODULE_DEPTH = 6;
const GIT_FOLDER_NAME = /\.(?:git|bare)$|\.git\/(?:worktrees\/[^/]+\/)?modules\//;

/** What in a git folder decides which programs git runs. */
export const GIT_FILES = ["hooks", "config", "config.worktree", "commondir", "gitdir"];

interface Repository {
  /** The top of the working tree. */
  top: string;
  /** Holds this working tree's index and HEAD. */
  gitFolder: string;
  /** Holds objects, refs, hooks and configuration. It is `gitFolder` or, for a linked worktree, contains it. */
  commonFolder: string;
}

/**
 * The repository that a folder belongs to. Git itself is not asked: it believes any `.git` file or link, and an agent
 * can write those. A git folder outside the working tree counts only if it is named like one and points back at it.
 */
export function findRepository(folder: string): Repository | undefined {
  const marker = join(folder, ".git");
  const stats = inspect(marker);
  if (!stats) return dirname(folder) === folder ? undefined : findRepository(dirname(folder));

  const gitFolder = follow(folder, stats.isFile() ? /^gitdir: (.+)/.exec(readSmallFile(marker))?.[1] : marker);
  if (!gitFolder || gitFolder === folder) return undefined;
  if (isWithin(folder, gitFolder)) return { top: folder, gitFolder, commonFolder: gitFolder };

  const isWorktree =
    basename(dirname(gitFolder)) === "worktrees" &&
    follow(gitFolder, readSmallFile(join(gitFolder, "gitdir"))) === marker;
  const isSubmodule = follow(gitFolder, setting(gitFolder, "worktree")) === folder;
  if (!isWorktree && !isSubmodule) return undefined;

  const commonFolder = isWorktree ? dirname(dirname(gitFolder)) : gitFolder;
  return isGitFolderName(commonFolder) ? { top: folder, gitFolder, commonFolder } : undefined;
}

/**
 * The paths through which a workspace can make code run later, outside the sandbox. Some do not exist, and some may be
 * links: a mount cannot guard those, so a change to them can only be noticed afterwards.
 */
export function protectedPaths(workspace: string): string[] {
  const paths = [join(workspace, ".belay")];
  const marker = join(workspace, ".git");
  if (!inspect(marker)?.isDirectory()) paths.push(marker);

  const repository = findRepository(workspace);
  if (!repository) return paths;

  const { top, gitFolder, commonFolder } = repository;
  for (const folder of new Set([gitFolder, commonFolder, ...submoduleFolders(join(gitFolder, "modules"))])) {
    paths.push(...GIT_FILES.map((name) => join(folder, name)));
  }

  // Husky points git at `.husky/_`, whose scripts run those beside that folder.
  const hooks = follow(top, setting(commonFolder, "hooksPath"))?.replace(/(?<=\/\.husky)\/_$/, "");
  return hooks && !isWithin(hooks, workspace) ? [...paths, hooks] : paths;
}

/** The git folders of a folder's repository: its own, its submodules' and its other working trees'. */
export function gitFoldersOf(folder: string): string[] {
  const repository = findRepository(folder);
  if (!repository) return [];

  const { gitFolder, commonFolder } = repository;
  return [commonFolder, ...worktreeFolders(commonFolder), ...submoduleFolders(join(gitFolder, "modules"))];
}

/** The `.git` files of a repository's linked working trees. Git prunes the record of a tree whose file it cannot see. */
export function worktreeMarkers(folder: string): string[] {
  const common = findRepository(folder)?.commonFolder;
  return (common ? worktreeFolders(common) : []).flatMap((gitFolder) => {
    const marker = follow(gitFolder, readSmallFile(join(gitFolder, "gitdir")));
    const pointsBack = marker && inspect(marker)?.isFile() && findRepository(dirname(marker))?.gitFolder === gitFolder;
    return pointsBack && basename(marker) === ".git" ? marker : [];
  });
}

/** Whether the index has files under a folder. It is only skimmed, so a compressed index may hide some. */
export function isTracked(folder: string): boolean {
  const repository = findRepository(dirname(folder));
  const index = repository && join(repository.gitFolder, "index");
  if (!index || !inspect(index)?.isFile()) return false;
  return attempt(() => readFileSync(index).includes(`${relative(repository.top, folder)}/`)) ?? false;
}

function worktreeFolders(commonFolder: string): string[] {
  const folder = join(commonFolder, "worktrees");
  const entries = inspect(folder)?.isDirectory() ? attempt(() => readdirSync(folder, { withFileTypes: true })) : [];
  return (entries ?? []).filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
}

export function isGitFolderName(path: string): boolean {
  return GIT_FOLDER_NAME.test(path);
}

/** A submodule's name may hold slashes, and it may have submodules of its own. */
export function submoduleFolders(folder: string, depth = 0): string[] {
  if (depth > MAX_MODULE_DEPTH || !inspect(folder)?.isDirectory()) return [];
  if (inspect(join(folder, "HEAD"))) return [folder, ...submoduleFolders(join(folder, "modules"), depth + 1)];
  return attempt(() => readdirSync(folder))?.flatMap((name) => submoduleFolders(join(folder, name), depth + 1)) ?? [];
}

function setting(gitFolder: string, key: "worktree" | "hooksPath"): string | undefined {
  const line = new RegExp(`^[ \\t]*${key}[ \\t]*=[ \\t]*"?([^"\\r\\n]+)`, "im");
  return line.exec(readSmallFile(join(gitFolder, "config")))?.[1];
}

function follow(base: string, path: string | undefined): string | undefined {
  return path ? attempt(() => realPath(resolve(base, path.trim()))) : undefined;
}
