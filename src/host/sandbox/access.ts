import { mkdirSync } from "node:fs";
import { basename } from "node:path";
import { isWithin, realPath } from "../base/paths.ts";
import { isHidden, runsCodeLater } from "./boundary/boundary.ts";
import { findRepository, isGitFolderName, protectedPaths } from "./git.ts";
import { attempt, inspect } from "./inspect.ts";
import type { Command } from "./sandbox.ts";

/** What a command may do with files, whichever sandbox enforces it. Paths are real. */
export interface Access {
  writable: string[];
  /** Read-only, although they lie in something writable. They need not exist. */
  guarded: string[];
}

export function makeOwnFolders({ boundary: { own } }: Command): void {
  for (const folder of [own.scratch, own.cache, own.output]) mkdirSync(folder, { recursive: true, mode: 0o700 });
}

export function decideAccess(command: Command): Access {
  const { boundary, granted } = command;
  const given = [...boundary.writable, boundary.own.scratch, boundary.own.cache];
  const open = [...given, ...outlyingGitFolders(command, given)].filter((path) => !isHidden(boundary, path));

  // A grant lifts a guard only by naming it or the git folder, not by naming the project around it.
  const isLifted = (path: string): boolean =>
    granted.some((grant) => grant === path || (isWithin(grant, path) && runsCodeLater(boundary, grant)));

  const guarded = [...boundary.writable, ...granted.filter((path) => inspect(path)?.isDirectory())]
    .flatMap(protectedPaths)
    .filter((path) => !(basename(path) === ".git" && inspect(path)?.isSymbolicLink()))
    .flatMap((path) => (inspect(path) ? (attempt(() => realPath(path)) ?? []) : path))
    .filter((path) => [...open, ...granted].some((folder) => isWithin(folder, path)))
    .filter((path) => !open.includes(path) && !isLifted(path) && !isHidden(boundary, path));

  // Git replaces its configuration by renaming, which fails on a file that is mounted by itself.
  const isOpen = (path: string): boolean =>
    open.some((folder) => isWithin(folder, path)) && !guarded.some((guard) => isWithin(guard, path));

  return { writable: [...open, ...granted.filter((path) => !isOpen(path))], guarded: [...new Set(guarded)] };
}

/** In a subfolder, a worktree or a submodule, a commit writes outside the workspace. */
function outlyingGitFolders({ boundary }: Command, given: string[]): string[] {
  return boundary.writable.flatMap((folder) => {
    const repository = findRepository(folder);
    if (!repository || !isGitFolderName(repository.commonFolder)) return [];

    const { top, gitFolder, commonFolder } = repository;
    // A repository of a whole home is not this project's. A git folder that the agent can write proves nothing.
    const holdsHome = [boundary.userHome, boundary.own.root].some(
      (home) => isWithin(top, home) || isWithin(commonFolder, home),
    );
    const isOwnWork = [...given, boundary.own.root].some((path) => isWithin(path, gitFolder));
    return holdsHome || isOwnWork ? [] : [commonFolder];
  });
}
