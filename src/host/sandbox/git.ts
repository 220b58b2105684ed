import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { listEntries, listNames, onDisk } from "../base/byte-paths.ts";
import { absolutePath, isWithin, realPath } from "../base/paths.ts";
import { attempt, inspect, readSmallFile } from "./inspect.ts";

const MAX_MODULE_DEPTH = 6;
/** Git follows no more than this. */
const MAX_INCLUDE_DEPTH = 10;
const MAX_INCLUDES = 100;
const GIT_FOLDER_NAME = /\.(?:git|bare)$|\.git\/(?:worktrees\/[^/]+\/)?modules\//;

/** What in a git folder decides which programs git runs. */
export const GIT_FILES = ["hooks", "config", "config.worktree", "commondir", "gitdir"];

/** Git takes a folder with all the names of one of these for a repository's data, and heeds the settings in it. */
export const GIT_FOLDERS = [
  ["HEAD", "objects", "refs"],
  ["HEAD", "commondir"],
];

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
  const isSubmodule = follow(gitFolder, valuesOf(readSmallFile(join(gitFolder, "config")), "worktree")[0]) === folder;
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
  if (!inspect(marker)?.isDirectory()) {
    paths.push(marker);
    if (isBare(workspace)) {
      const common = follow(workspace, readSmallFile(join(workspace, "commondir")));
      for (const folder of new Set([workspace, common ?? workspace])) paths.push(...protectedIn(folder));
    }
  }

  const repository = findRepository(workspace);
  if (repository) {
    const { top, gitFolder, commonFolder } = repository;
    for (const folder of new Set([gitFolder, commonFolder])) paths.push(...protectedIn(folder, top));
    for (const folder of submoduleFolders(join(gitFolder, "modules"))) paths.push(...protectedIn(folder));
  }
  return paths.filter((path) => !isWithin(path, workspace));
}

/** A git folder's own files, and the files and hooks that its settings name. */
function protectedIn(gitFolder: string, top?: string): string[] {
  const settings = readSettings(gitFolder);
  const texts = [...settings.values()];
  const hooks = texts.flatMap((text) => valuesOf(text, "hooksPath"));
  const locate = (typed: string): string[] => {
    const base = top ?? follow(gitFolder, valuesOf(texts[0] ?? "", "worktree")[0]) ?? gitFolder;
    // Husky points git at `.husky/_`, whose scripts run those beside that folder.
    const folder = follow(base, absolutePath(typed, base, homedir()))?.replace(/(?<=\/\.husky)\/_$/, "");
    return folder ? [folder] : [];
  };
  return [
    ...new Set([...GIT_FILES.map((name) => join(gitFolder, name)), ...settings.keys(), ...hooks.flatMap(locate)]),
  ];
}

/** The text of each file that holds settings of a git folder: its own two, and all that they include under any condition. */
export function readSettings(gitFolder: string): Map<string, string> {
  const settings = new Map<string, string>();

  function read(path: string, depth: number): void {
    if (settings.has(path) || settings.size >= MAX_INCLUDES || depth > MAX_INCLUDE_DEPTH) return;
    const text = readSmallFile(depth === 0 ? path : (follow(gitFolder, path) ?? path));
    settings.set(path, text);
    if (!/\[include/i.test(text)) return;

    for (const section of text.split(/^[ \t\uFEFF]*(?=\[)/m).filter((part) => /^\[include/i.test(part))) {
      for (const typed of valuesOf(section, "path")) {
        const named = absolutePath(typed, dirname(path), homedir());
        const folder = attempt(() => realPath(dirname(named)));
        if (folder) read(join(folder, basename(named)), depth + 1);
      }
    }
  }

  for (const name of ["config", "config.worktree"]) read(join(gitFolder, name), 0);
  return settings;
}

/** Whether git takes the folder itself for a git folder, whatever its name. */
export function isBare(folder: string): boolean {
  return GIT_FOLDERS.some((names) => names.every((name) => inspect(join(folder, name))));
}

/** The git folders of a folder's repository: its own, its submodules' and its other working trees'. */
export function gitFoldersOf(folder: string): string[] {
  const repository = findRepository(folder);
  const bare = repository?.top !== folder && isBare(folder) ? [folder, ...worktreeFolders(folder)] : [];
  if (!repository) return bare;

  const { gitFolder, commonFolder } = repository;
  return [...bare, commonFolder, ...worktreeFolders(commonFolder), ...submoduleFolders(join(gitFolder, "modules"))];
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

/** Whether the index has a file, or files under a folder. It is only skimmed, so a compressed index may hide some. */
export function isTracked(path: string): boolean {
  const repository = findRepository(dirname(path));
  const index = repository && join(repository.gitFolder, "index");
  if (!index || !inspect(index)?.isFile()) return false;

  const name = relative(repository.top, path) + (inspect(path)?.isDirectory() ? "/" : "\0");
  return attempt(() => readFileSync(onDisk(index)).includes(name)) ?? false;
}

function worktreeFolders(commonFolder: string): string[] {
  const folder = join(commonFolder, "worktrees");
  const entries = inspect(folder)?.isDirectory() ? attempt(() => listEntries(folder)) : [];
  return (entries ?? []).filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
}

export function isGitFolderName(path: string): boolean {
  return GIT_FOLDER_NAME.test(path);
}

/** A submodule's name may hold slashes, and it may have submodules of its own. */
export function submoduleFolders(folder: string, depth = 0): string[] {
  if (depth > MAX_MODULE_DEPTH || !inspect(folder)?.isDirectory()) return [];
  if (inspect(join(folder, "HEAD"))) return [folder, ...submoduleFolders(join(folder, "modules"), depth + 1)];
  return attempt(() => listNames(folder))?.flatMap((name) => submoduleFolders(join(folder, name), depth + 1)) ?? [];
}

/** Of a setting by this name, in any section. */
export function valuesOf(text: string, name: string): string[] {
  const setting = new RegExp(`(?:^|\\])[ \\t]*${name}[ \\t]*=(.*)`, "gim");
  return Array.from(text.matchAll(setting), ([, value = ""]) => unquote(value)).filter(Boolean);
}

/** A setting's value, without its quotes and its comment. */
export function unquote(value: string): string {
  return value
    .replace(/^((?:"[^"]*"|[^"#;])*).*/s, "$1")
    .replaceAll('"', "")
    .trim();
}

function follow(base: string, path: string | undefined): string | undefined {
  return path ? attempt(() => realPath(resolve(base, path.trim()))) : undefined;
}
