import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { BelayError, conflict, messageOf, notFound } from "../../../protocol/failure.ts";
import type { Alert } from "../../../protocol/messages.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, runsCodeLater } from "../boundary/boundary.ts";
import { GIT_FILES, gitFoldersOf } from "../git.ts";
import { type Handle, inspect, openReal } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { readConfig, textOf } from "./git-config.ts";
import { findProjects, isPartOf, type Projects } from "./nested.ts";
import { SettingsGuard } from "./settings-guard.ts";
import type { Change, Survey } from "./survey.ts";
import {
  copyPath,
  findChanges,
  MAX_ENTRIES_PER_ROOT,
  outermostChanges,
  recordsFolder,
  saveRecord,
  survey,
  TOO_MANY,
  watchedRoots,
} from "./survey.ts";

const MAX_NAMED_PATHS = 10;
const WATCH = "watch";

/** How things stood at the last look. It is on disk for as long as anything may have run unchecked since. */
interface Watch extends Survey {
  granted: string[];
}

/** What a look at the protected files found, if anything. */
export interface Finding {
  alert?: Alert;
  /** What has been undone already, and why the look failed, if it did. */
  notes: string[];
}

/** Goes round one command, or one turn of another agent. */
export interface ProtectedFiles extends Disposable {
  /** Fires if the command must be stopped. */
  overrun: AbortSignal;
  /** Reports what it or a job has changed. It takes the commands that are still running, and never rejects. */
  check(operationId: string, jobs: Command[]): Promise<Finding>;
}

/** Copies the files that can run code outside the sandbox, before a command starts, and guards git's settings. */
export async function watchProtectedFiles(command: Command): Promise<ProtectedFiles> {
  const { boundary, granted, guardsSettings } = command;
  const projects = await findProjects(command);
  const { watch, inherited } = begin(command, projects);

  const gitFolders = guardsSettings ? [...projects.given, ...projects.nested].flatMap(gitFoldersOf) : [];
  const isApproved = (path: string): boolean =>
    granted.some((grant) => isWithin(grant, path) && runsCodeLater(boundary, grant));
  const guard = new SettingsGuard(boundary, [...new Set(gitFolders)], isApproved);

  return {
    overrun: guard.overrun,
    [Symbol.dispose]: () => guard[Symbol.dispose](),

    async check(operationId, jobs) {
      try {
        guard[Symbol.dispose]();
        const changes = check(command, await findProjects(command, { afresh: true }), watch, operationId, jobs);
        const notes = describeUndone(boundary, guard);
        return changes.length === 0
          ? { notes }
          : { notes, alert: describeChanges(boundary, outermostChanges(changes), inherited) };
      } catch (error) {
        const cause = messageOf(error);
        return { notes: [`Git's hooks and configuration and .belay/ could not be checked for changes: ${cause}`] };
      }
    },
  };
}

/** Undoes the changes that a call's alert reported. Gives the folder in which what it took away is kept. */
export async function restoreProtected(boundary: Boundary, operationId: string): Promise<string> {
  const changes = readRecord<Change[]>(boundary, operationId);
  if (!changes) throw notFound("The copies for that call are gone.");

  const aside = mkdtempSync(join(recordsFolder(boundary), "removed-"));
  const watch = readRecord<Watch>(boundary, WATCH);
  const faults: string[] = [];

  for (const [index, change] of changes.entries()) {
    try {
      putBack(boundary, change, join(aside, `${index}-${basename(change.path)}`));
      if (watch && change.before) watch.entries[change.path] = change.before;
      else delete watch?.entries[change.path];
    } catch (error) {
      faults.push(`${change.path} (${messageOf(error)})`);
    }
  }

  if (watch) writeRecord(boundary, WATCH, watch);
  if (faults.length === 0) return aside;
  throw conflict(`Could not put back ${faults.slice(0, MAX_NAMED_PATHS).join(", ")}. Look at that yourself.`);
}

function begin(command: Command, { given, nested }: Projects): { watch: Watch; inherited: boolean } {
  const { boundary, granted } = command;
  try {
    const earlier = readRecord<Watch>(boundary, WATCH);
    // A repository that has appeared since an earlier look may be a job's work, so it is left for the check to find.
    const known = widen(boundary, earlier ?? { roots: [], entries: {} }, earlier ? given : [...given, ...nested]);

    const [unwatched] = known.roots.filter((root) => known.entries[root] === TOO_MANY);
    if (unwatched)
      throw new Error(`${unwatched} has over ${MAX_ENTRIES_PER_ROOT} entries. The person must thin it out.`);

    const watch = { ...known, granted: [...(earlier?.granted ?? []), ...granted] };
    writeRecord(boundary, WATCH, watch);
    return { watch, inherited: earlier !== undefined };
  } catch (error) {
    const message = `Cannot keep a copy of git's hooks and configuration, so nothing ran: ${messageOf(error)}`;
    throw new BelayError({ layer: "sandbox", code: "COMMAND_NOT_STARTED", message });
  }
}

function check(command: Command, projects: Projects, begun: Watch, operationId: string, jobs: Command[]): Change[] {
  const { boundary } = command;
  // The person may have had something put back meanwhile.
  const watch = readRecord<Watch>(boundary, WATCH) ?? begun;

  // Not a folder that has only now been named for hooks: what it holds may be old, and must never be taken away.
  const folders = [...projects.given, ...projects.nested];
  const submodules = submoduleHomes(watch.roots).some(inspect)
    ? watchedRoots(boundary, folders).filter((path) => isInSubmodule(watch.roots, path))
    : [];
  const repositories = projects.nested.flatMap((folder) =>
    ["", ...GIT_FILES].map((name) => join(folder, ".git", name)),
  );
  const now = survey(boundary, [...new Set([...watch.roots, ...submodules, ...repositories])]);

  const approved = watch.granted.filter(
    (grant) => runsCodeLater(boundary, grant) || watch.roots.some((root) => isWithin(root, grant)),
  );
  const gitFolders = watch.roots.filter((root) => basename(root) === "config").map(dirname);
  const isNewWorktree = ({ path, before }: Change): boolean =>
    !before && basename(path) === ".git" && isPartOf(boundary, gitFolders, dirname(path));
  const changes = findChanges(watch, now).filter(
    (change) => !approved.some((grant) => isWithin(grant, change.path)) && !isNewWorktree(change),
  );
  if (changes.length > 0) writeRecord(boundary, operationId, changes);

  if (jobs.length === 0) rmSync(recordPath(boundary, WATCH), { force: true });
  else
    writeRecord(boundary, WATCH, { ...widen(boundary, now, folders), granted: jobs.flatMap(({ granted }) => granted) });
  return changes;
}

/** Adds what has become protected since a survey, as it stands now. */
function widen(boundary: Boundary, { roots, entries }: Survey, folders: string[]): Survey {
  const isNew = (path: string): boolean => !roots.some((root) => covers(root, path)) && !isInSubmodule(roots, path);
  const added = survey(boundary, watchedRoots(boundary, folders).filter(isNew));
  const addedEntries = Object.entries(added.entries).filter(([path]) => isNew(path));
  return { roots: [...roots, ...added.roots], entries: { ...entries, ...Object.fromEntries(addedEntries) } };
}

function covers(root: string, path: string): boolean {
  return basename(root) === ".git" ? root === path : isWithin(root, path);
}

/** All submodules of a watched repository are watched, so one that is not among the roots is new. */
function isInSubmodule(roots: string[], path: string): boolean {
  return submoduleHomes(roots).some((folder) => isWithin(folder, path));
}

function submoduleHomes(roots: string[]): string[] {
  return roots.filter((root) => basename(root) === "config").map((root) => join(dirname(root), "modules"));
}

function describeUndone(boundary: Boundary, { undone, overrun }: SettingsGuard): string[] {
  const notes = Array.from(undone, ([path, settings]) => {
    const name = nameOf(boundary, path);
    const which = settings.size > 0 ? ` (${[...settings].slice(0, MAX_NAMED_PATHS).join("; ")})` : "";
    return (
      `A change to ${name} was undone${which}: such a setting can make git run code outside the sandbox, so it needs ` +
      `approval. To ask, call bash again with writable: ${JSON.stringify(name)} and a reason.`
    );
  });
  return overrun.aborted ? [...notes, "It was stopped, because it went on changing git's settings."] : notes;
}

function nameOf({ workspace, folders }: Boundary, path: string): string {
  return folders.some((folder) => isWithin(folder, path)) ? relative(workspace, path) : path;
}

function describeChanges(boundary: Boundary, changes: Change[], inherited: boolean): Alert {
  const named = changes.slice(0, MAX_NAMED_PATHS).map(({ path, before, after }) => {
    const name = nameOf(boundary, path);
    return `${name} (${before ? (after ? "changed" : "removed") : "new"})`;
  });
  if (changes.length > named.length) named.push(`${changes.length - named.length} more`);

  const when = inherited
    ? "during this command or since an earlier one, such as a background job"
    : "during this command";
  return {
    text: `Files that can run code outside the sandbox changed ${when}: ${named.join(", ")}.`,
    paths: changes.map(({ path }) => path),
  };
}

function recordPath(boundary: Boundary, name: string): string {
  return join(recordsFolder(boundary), `${name}.json`);
}

function readRecord<Content>(boundary: Boundary, name: string): Content | undefined {
  const path = recordPath(boundary, name);
  return inspect(path) && JSON.parse(readFileSync(path, "utf8"));
}

function writeRecord(boundary: Boundary, name: string, content: Watch | Change[]): void {
  saveRecord(recordPath(boundary, name), JSON.stringify(content));
}

/** Undoes one change. What is in the way is moved to `aside`, never opened or deleted. */
function putBack(boundary: Boundary, { path, before, after }: Change, aside: string): void {
  if (before?.kind === "other") throw new Error("there is no copy of it");
  if (!before && !inspect(path)) return;

  using folder = openFolder(dirname(path));
  const place = join(folder.path, basename(path));
  const present = inspect(place);
  if (before?.kind === "folder" && present?.isDirectory() && after?.kind !== "other") return;

  const content = before?.kind === "file" ? readFileSync(copyPath(boundary, before.hash)) : undefined;
  if (present) move(place, aside);

  if (before?.kind === "folder") mkdirSync(place);
  if (before?.kind === "link") symlinkSync(before.target, place);
  if (before?.kind === "file" && content) writeFileSync(place, content, { flag: "wx", mode: before.mode });

  // A new repository keeps the settings that it needs.
  if (!before && after?.kind === "file" && after.notable) {
    const lines = readConfig(boundary, path, readFileSync(copyPath(boundary, after.hash), "utf8"));
    writeFileSync(place, textOf(lines.filter(({ notable }) => !notable)), { flag: "wx" });
  }
}

function openFolder(path: string): Handle {
  if (!inspect(path)) {
    using parent = openFolder(dirname(path));
    mkdirSync(join(parent.path, basename(path)));
  }
  return openReal(path);
}

function move(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EXDEV") throw error;
    cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    rmSync(from, { recursive: true });
  }
}
