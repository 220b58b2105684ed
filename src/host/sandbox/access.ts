import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { isWithin, realPath } from "../base/paths.ts";
import {
  type Boundary,
  closesHome,
  isClosed,
  isHidden,
  isStillThere,
  runsCodeLater,
  worksInHome,
} from "./boundary/boundary.ts";
import { findDenied, READERS, WRITERS } from "./boundary/denials.ts";
import { TEMPLATE, viewForGit } from "./boundary/denied-in-git.ts";
import { masksPackages } from "./boundary/denied-in-packages.ts";
import { findSockets } from "./boundary/foreign-sockets.ts";
import { findRepository, gitFoldersOf, isGitFolderName, isTracked, protectedPaths, worktreeMarkers } from "./git.ts";
import { lendCaches } from "./home/caches.ts";
import { lendSettings } from "./home/settings.ts";
import { attempt, inspect, outermost } from "./inspect.ts";
import { isRewrittenState } from "./protected-files/agent-settings.ts";
import { editorFilesOf, runsOnOpening } from "./protected-files/editor-files.ts";
import { guardHusky } from "./protected-files/husky.ts";
import { findProjects, holdsNestedRepository } from "./protected-files/nested.ts";
import { isGuardable } from "./protected-files/settings-guard.ts";
import { onlyRewritesWorkTree } from "./protected-files/work-tree.ts";
import type { Command } from "./sandbox.ts";

const LARGE_PACK_BYTES = 2 ** 20;
const MOST_PACKS = 100;

/** What a command may do with files, whichever sandbox enforces it. Paths are real. */
export interface Access {
  writable: string[];
  /** Besides the system's folders. Nothing else of the person's home can be read. */
  readable: string[];
  /** Read-only, although they lie in something writable. They need not exist. */
  guarded: string[];
  /** What the person's rules keep from being read, wherever it lies. */
  denied: string[];
  /** Those that the rules deny too, but that git must be able to open. */
  shownToGit: string[];
  /** Those that programs outside the conversation listen on. */
  sockets: string[];
  substitutes: Substitute[];
}

/** Something that a command is to find at `path`, which may not be real. */
export interface Substitute {
  path: string;
  source: string;
  /**
   * An `alias` is the person's own under another name. `settings` is a filtered copy, and a `cover` lies over a file
   * that is shown. Only a `cache` is writable.
   */
  kind: "alias" | "settings" | "cover" | "cache";
}

export async function decideAccess(command: Command): Promise<Access> {
  const { boundary, granted } = command;
  const { own, folders, lent, userHome } = boundary;
  const gitFolders = new Map(folders.map((folder) => [folder, outlyingGitFolder(boundary, folder) ?? []]));

  // A draft changes no real refs, as those of another repository's working tree that lies in it.
  const mayChange = (gitFolder: string): boolean =>
    !boundary.view || boundary.view.folders.some((shown) => isWithin(shown, gitFolder));
  const ofGit = boundary.writable.flatMap((folder) => gitFolders.get(folder) ?? []).filter(mayChange);
  const given = [...boundary.writable, ...ofGit];
  const open = [...given, own.scratch, own.cache].filter((path) => !isHidden(boundary, path));
  const projects = [...folders, ...lent, ...[...gitFolders.values()].flat()];
  const shown = [...projects, ...granted];

  const toolchains = boundary.toolchains();
  const readable = [
    own.output,
    own.uploads,
    ...projects,
    ...toolchains.map(({ source }) => source),
    ...openPartOfHome(boundary),
    ...folders.flatMap(worktreeMarkers),
  ].filter((path) => !(path === userHome && closesHome(boundary)) && !isHidden(boundary, path));
  const aliases = toolchains.filter(({ path, source }) => path !== source);

  const unwritable = (await findDenied(boundary, WRITERS, shown)).flatMap((path) => [
    path,
    ...[...given, ...granted].filter((folder) => isWithin(path, folder)),
  ]);
  const guards = (await findGuarded(command, open)).map((path) => guardHusky(boundary, path));
  const git = await viewForGit(command, await findDenied(boundary, READERS, shown, await masksPackages(command)));
  const guarded = [
    ...guards.flatMap((guard) => guard.guarded),
    ...unwritable,
    ...git.readOnly,
    ...(await findUncopied(command)),
    ...packsUnderDraft(boundary),
  ];

  // Git replaces its configuration by renaming, which fails on a file that is mounted by itself.
  const isOpen = (path: string): boolean =>
    open.some((folder) => isWithin(folder, path)) && !guarded.some((guard) => isWithin(guard, path));

  return {
    writable: [...open, ...granted.filter((path) => !isOpen(path))],
    readable,
    guarded: [...new Set(guarded)],
    denied: git.denied,
    shownToGit: git.shown,
    sockets: await findSockets(command),
    substitutes: [
      ...aliases.map((alias): Substitute => ({ ...alias, kind: "alias" })),
      ...guards.flatMap((guard) => guard.substitutes),
      ...lendSettings(boundary),
      ...git.substitutes,
      ...(command.covers ?? []).map((cover): Substitute => ({ ...cover, kind: "cover" })),
      ...(await lendCaches(command)),
    ],
  };
}

/** Git replaces a file and never writes over it, so what it tracks is safe with a command that runs only git. */
async function findUncopied({ boundary, granted, script, isJob = false }: Command): Promise<string[]> {
  const paths = boundary.uncopied(isJob).filter((path) => !granted.some((grant) => isWithin(grant, path)));
  const isGitAlone = paths.length > 0 && (await onlyRewritesWorkTree(script));
  return paths.filter((path) => isStillThere(path) && !(isGitAlone && isTracked(path)));
}

async function findGuarded(command: Command, open: string[]): Promise<string[]> {
  const { boundary, granted, script, guardsSettings, isJob, agentSettings = [] } = command;
  const { given, nested } = await findProjects(command);
  const isGitAlone = await onlyRewritesWorkTree(script);

  // A grant lifts a guard by naming it, the git folder or a nested repository, not by naming the project around it.
  const isLifted = (path: string): boolean =>
    granted.some(
      (grant) =>
        grant === path ||
        (isWithin(grant, path) &&
          (runsCodeLater(boundary, grant) || runsOnOpening(grant) || holdsNestedRepository(boundary, grant))),
    );
  // A mount would stop git halfway, so these are watched instead.
  const isOnlyWatched = (path: string): boolean =>
    (guardsSettings && isGuardable(path) && basename(path) !== "commondir") ||
    (basename(path) === ".git" && inspect(path)?.isSymbolicLink()) ||
    (isGitAlone && !path.includes("/.git/") && !!inspect(path) && isTracked(path));

  // Nobody could tell a job's change to these from the person's own, and a job switches no branch.
  const ofEditors = isJob ? given.flatMap(editorFilesOf).filter((path) => inspect(path)?.isFile()) : [];
  const ofProjects = [...new Set([...given, ...nested].flatMap(protectedPaths)), ...ofEditors]
    .filter((path) => !isOnlyWatched(path))
    .flatMap((path) => (inspect(path) ? (attempt(() => realPath(path)) ?? []) : path))
    .filter((path) => [...open, ...granted].some((folder) => isWithin(folder, path)))
    .filter((path) => !open.includes(path) && !isLifted(path) && !isHidden(boundary, path));

  const gitFolders = isJob ? [...given, ...nested].flatMap(gitFoldersOf) : [];
  const ofJob = gitFolders.filter((folder) => !isLifted(folder) && !granted.some((grant) => isWithin(folder, grant)));
  const ofAgent = agentSettings.filter((path) => !isRewrittenState(path));
  return [...ofProjects, ...ofJob, ...ofAgent.flatMap((path) => attempt(() => realPath(path)) ?? [])];
}

/** What is kept from being read or written. The kernel drops a mask when its file, and so its inode, is replaced. */
export interface Mask {
  path: string;
  access: "read" | "write";
  inode: number | undefined;
}

/** The masks in and over some paths. A sandbox that lasts, as another agent's does, is started anew once they differ. */
export async function findMasks(boundary: Boundary, shown = [...boundary.folders, ...boundary.lent]): Promise<Mask[]> {
  const masks: Mask[] = [];
  for (const access of shown.length > 0 ? (["write", "read"] as const) : []) {
    const denied = await findDenied(boundary, access === "read" ? READERS : WRITERS, shown, access === "read");
    const paths = shown.flatMap((folder) =>
      denied.some((path) => isWithin(path, folder)) ? folder : denied.filter((path) => isWithin(folder, path)),
    );
    masks.push(...outermost(paths).map((path) => ({ path, access, inode: inspect(path)?.ino })));
  }
  const uncopied = boundary.uncopied(true).filter((path) => shown.some((folder) => isWithin(folder, path)));
  return [...masks, ...uncopied.map((path): Mask => ({ path, access: "write", inode: inspect(path)?.ino }))];
}

/** Why a sandbox that was started with these masks could now read a denied file, if it could. */
export async function findExposure(boundary: Boundary, masks: Mask[]): Promise<Text | undefined> {
  const shown = [...boundary.folders, ...boundary.lent];
  const isMasked = (path: string): boolean =>
    masks.some((mask) => mask.access === "read" && isWithin(mask.path, path) && inspect(mask.path)?.ino === mask.inode);
  const exposed = (await findDenied(boundary, READERS, shown)).find(
    (path) => shown.some((folder) => isWithin(folder, path)) && !TEMPLATE.test(path) && !isMasked(path),
  );
  return exposed && say("sandbox.exposed", { path: exposed });
}

/**
 * When git writes an object that it has already, it sets the time of that pack instead, and an overlay then copies all
 * of it. Where that fails, git writes the object.
 */
function packsUnderDraft({ view, workspace }: Boundary): string[] {
  const common = view?.folders.length ? findRepository(workspace)?.commonFolder : undefined;
  if (!common) return [];

  const folder = join(common, "objects", "pack");
  const paths = (attempt(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
  const isLarge = (path: string): boolean => (inspect(path)?.size ?? 0) > LARGE_PACK_BYTES;
  return paths.filter((path) => path.endsWith(".pack") && isLarge(path) && isStillThere(path)).slice(0, MOST_PACKS);
}

/** A linked worktree and a submodule keep their history elsewhere. */
function outlyingGitFolder({ userHome, own, writable }: Boundary, folder: string): string | undefined {
  const repository = inspect(join(folder, ".git"))?.isDirectory() ? undefined : findRepository(folder);
  if (repository?.top !== folder || !isGitFolderName(repository.commonFolder)) return undefined;

  const { gitFolder, commonFolder } = repository;
  // A repository of a whole home is not this project's. A git folder that the agent can write proves nothing.
  const holdsHome = [userHome, own.root].some((home) => isWithin(folder, home) || isWithin(commonFolder, home));
  const isOwnWork = [...writable, own.root].some((path) => isWithin(path, gitFolder));
  return holdsHome || isOwnWork ? undefined : commonFolder;
}

function openPartOfHome(boundary: Boundary): string[] {
  const { userHome } = boundary;
  const entries = worksInHome(boundary) ? attempt(() => readdirSync(userHome, { withFileTypes: true })) : [];
  return (entries ?? [])
    .filter((entry) => entry.isDirectory() || entry.isFile())
    .map(({ name }) => join(userHome, name))
    .filter((path) => !isClosed(boundary, path));
}
