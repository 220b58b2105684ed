import { join, resolve } from "node:path";
import { isReal } from "../../base/byte-paths.ts";
import { isWithin } from "../../base/paths.ts";
import { keyInView } from "../../base/view.ts";
import { type Boundary, runsCodeLater } from "../boundary/boundary.ts";
import { findRepository, isBare, protectedPaths } from "../git.ts";
import { ancestors, attempt, inspect, isSmallFile, outermost, readSmallFile } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { searchTree } from "../tree-search.ts";
import { editorFilesAmong, runsOnOpening } from "./editor-files.ts";
import { notablePart, readConfig } from "./git-config.ts";
import { findGitlinks } from "./gitlinks.ts";
import { linkTargets } from "./survey.ts";

/** Large, and git runs in there only if an index names the place. */
const NOT_SEARCHED = [".git", "node_modules", "__pycache__", "site-packages"];
/** A search is good for this many times as long as it took, so that a large tree is not searched twice for a command. */
const KEPT_FOR = 50;
const MAX_KEPT_MS = 10_000;

/** Sets an editor's file apart from the repositories that the same search finds. No path holds it. */
const EDITORS = "\0";

interface Search {
  found: string[];
  editorFiles: string[];
  folders: string[];
  goodUntil: number;
}

const latest = new Map<string, Search>();

/** The folders that a command can write and that may be projects: those that it is given, and the repositories in them. */
export async function findProjects(command: Command, { afresh = false } = {}): Promise<Projects> {
  const { boundary, granted } = command;
  const given = [...boundary.writable, ...granted.filter((path) => !runsCodeLater(boundary, path))].filter((path) =>
    inspect(path)?.isDirectory(),
  );

  const searches: Search[] = [];
  // What another agent is granted is its own state, where it clones and deletes as it likes.
  const searched = command.channels ? given.filter((path) => boundary.writable.includes(path)) : given;
  for (const root of outermost(searched)) searches.push(await search(boundary, root, afresh));

  const editorFiles = searches.flatMap((each) => each.editorFiles);
  const hasFolder = (path: string): boolean => searches.some(({ folders }) => folders.includes(path));
  const others = searches.flatMap(({ found }) => found).filter((folder) => !given.includes(folder));
  if (others.length === 0) return { given, nested: [], editorFiles, hasFolder };

  const gitFolders = [
    ...given.flatMap((folder) => findRepository(folder)?.commonFolder ?? []),
    ...others.map(ownGitFolder),
  ];
  return { given, nested: others.filter((folder) => !isPartOf(boundary, gitFolders, folder)), editorFiles, hasFolder };
}

/** Where the repository that begins at this folder keeps its data, unless a `.git` file says otherwise. */
export function ownGitFolder(folder: string): string {
  return isBare(folder) && !inspect(join(folder, ".git")) ? folder : join(folder, ".git");
}

export interface Projects {
  given: string[];
  nested: string[];
  /** The files in them that an editor or a shell runs. */
  editorFiles: string[];
  /** Whether the search came by this folder. */
  hasFolder(path: string): boolean;
}

/** For when a file is about to be made that the next command must not be taken to have made. */
export function forgetSearches(): void {
  for (const search of latest.values()) search.goodUntil = 0;
}

/** Whether a folder inside the conversation's held a repository at the last search. */
export function holdsNestedRepository({ writable }: Boundary, path: string): boolean {
  const found = writable.flatMap((folder) => latest.get(keyInView(folder))?.found ?? []);
  return !writable.some((folder) => isWithin(path, folder)) && found.some((folder) => isWithin(path, folder));
}

/**
 * Whether a write to this path can make code run later, by way of any repository in the conversation's folders. Letter
 * case is ignored, as some file systems do for a folder that is yet to be made.
 */
export function isProtected(boundary: Boundary, path: string): boolean {
  if (runsCodeLater(boundary, path) || runsOnOpening(path)) return true;

  const given = [...boundary.folders, ...boundary.writable];
  const around = ancestors(path).filter(
    (folder) => given.some((outer) => isWithin(outer, folder)) && (inspect(join(folder, ".git")) || isBare(folder)),
  );
  const known = given.flatMap((folder) => latest.get(keyInView(folder))?.found ?? []);
  const places = [...new Set([...new Set([...given, ...around, ...known])].flatMap(protectedPaths))];
  return [...places, ...linkTargets(places)].some((place) => isWithin(place.toLowerCase(), path.toLowerCase()));
}

async function search({ hidden }: Boundary, root: string, afresh: boolean): Promise<Search> {
  const start = performance.now();
  const earlier = latest.get(keyInView(root));
  if (earlier && !afresh && start < earlier.goodUntil) return earlier;

  const unseen = new Set(hidden);
  const folders: string[] = [];
  const all = await searchTree({
    key: `repositories ${root}`,
    roots: [root],
    skip(folder) {
      folders.push(folder);
      return unseen.has(folder);
    },
    visit(folder, entries) {
      const ofEditors = editorFilesAmong(folder, entries).map((path) => EDITORS + path);
      // Git needs no listing to find its folder.
      if (!entries) return { found: [folder, ...ofEditors], enter: [] };

      const holds = (wanted: string): boolean => entries.some(({ name }) => name.toLowerCase() === wanted);
      const bare = holds("head") && isBare(folder);
      const skipped = bare ? [...NOT_SEARCHED, "objects", "refs"] : NOT_SEARCHED;
      return {
        found: bare || holds(".git") ? [folder, ...ofEditors] : ofEditors,
        enter: entries
          .filter((entry) => entry.isDirectory() && !skipped.includes(entry.name))
          .map(({ name }) => join(folder, name)),
      };
    },
  });

  const searched = all.filter((path) => !path.startsWith(EDITORS));
  const editorFiles = all.filter((path) => path.startsWith(EDITORS)).map((path) => path.slice(EDITORS.length));
  const places = new Set([root, ...searched]);
  for (const folder of places) {
    for (const path of findGitlinks(folder)) {
      const isNew = !places.has(path) && isWithin(root, path) && !hidden.some((secret) => isWithin(secret, path));
      if (isNew && inspect(join(path, ".git")) && attempt(() => isReal(path))) places.add(path);
    }
  }
  const found = [...places].filter((folder) => folder !== root || searched.includes(root));

  const end = performance.now();
  const result = { found, editorFiles, folders, goodUntil: end + Math.min((end - start) * KEPT_FOR, MAX_KEPT_MS) };
  latest.set(keyInView(root), result);
  return result;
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
