import { join, resolve } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, runsCodeLater } from "../boundary/boundary.ts";
import { findRepository } from "../git.ts";
import { inspect, isSmallFile, outermost, readSmallFile } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { searchTree } from "../tree-search.ts";
import { notablePart, readConfig } from "./git-config.ts";

/** Large, and nobody runs git in there. */
const NOT_SEARCHED = [".git", "node_modules", ".venv", "__pycache__", "site-packages"];
/** A search is good for this many times as long as it took, so that a large tree is not searched twice for a command. */
const KEPT_FOR = 50;
const MAX_KEPT_MS = 10_000;

const latest = new Map<string, { found: string[]; goodUntil: number }>();

/** The folders that a command can write and that may be projects: those that it is given, and the repositories in them. */
export async function findProjects(command: Command, { afresh = false } = {}): Promise<Projects> {
  const { boundary, granted } = command;
  const given = [...boundary.writable, ...granted.filter((path) => !runsCodeLater(boundary, path))].filter((path) =>
    inspect(path)?.isDirectory(),
  );

  const found: string[] = [];
  // What another agent is granted is its own state, where it clones and deletes as it likes.
  const searched = command.channels ? given.filter((path) => boundary.writable.includes(path)) : given;
  for (const root of outermost(searched)) found.push(...(await search(boundary, root, afresh)));

  const others = found.filter((folder) => !given.includes(folder));
  const gitFolders = [...given, ...others].flatMap((folder) =>
    given.includes(folder) ? (findRepository(folder)?.commonFolder ?? []) : join(folder, ".git"),
  );
  return { given, nested: others.filter((folder) => !isPartOf(boundary, gitFolders, folder)) };
}

export interface Projects {
  given: string[];
  nested: string[];
}

/** Whether a folder inside the conversation's held a repository at the last search. */
export function holdsNestedRepository({ writable }: Boundary, path: string): boolean {
  const found = writable.flatMap((folder) => latest.get(folder)?.found ?? []);
  return !writable.some((folder) => isWithin(path, folder)) && found.some((folder) => isWithin(path, folder));
}

async function search({ hidden }: Boundary, root: string, afresh: boolean): Promise<string[]> {
  const start = performance.now();
  const earlier = latest.get(root);
  if (earlier && !afresh && start < earlier.goodUntil) return earlier.found;

  const unseen = new Set(hidden);
  const found = await searchTree({
    key: `repositories ${root}`,
    roots: [root],
    skip: (folder) => unseen.has(folder),
    visit: (folder, entries) => ({
      // Git needs no listing to find its folder.
      found: (entries?.some(({ name }) => name.toLowerCase() === ".git") ?? true) ? [folder] : [],
      enter: (entries ?? [])
        .filter((entry) => entry.isDirectory() && !NOT_SEARCHED.includes(entry.name))
        .map(({ name }) => join(folder, name)),
    }),
  });

  const end = performance.now();
  latest.set(root, { found, goodUntil: end + Math.min((end - start) * KEPT_FOR, MAX_KEPT_MS) });
  return found;
}

/** A submodule or a linked worktree has its hooks and settings in the git folder of a repository that is guarded anyway. */
export function isPartOf(boundary: Boundary, gitFolders: string[], folder: string): boolean {
  const repository = inspect(join(folder, ".git"))?.isFile() ? findRepository(folder) : undefined;
  if (!repository) return false;

  const { gitFolder, commonFolder } = repository;
  if (gitFolder === commonFolder) return gitFolders.some((outer) => isWithin(join(outer, "modules"), gitFolder));

  const sharedWith = resolve(gitFolder, readSmallFile(join(gitFolder, "commondir")).trim());
  const settings = join(gitFolder, "config.worktree");
  const isHarmless =
    !inspect(settings) ||
    (isSmallFile(inspect(settings)) && notablePart(readConfig(boundary, settings, readSmallFile(settings))) === "");
  return gitFolders.includes(commonFolder) && sharedWith === commonFolder && isHarmless;
}
