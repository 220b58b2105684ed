import { basename, dirname, join } from "node:path";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import type { Alert } from "../../../protocol/messages.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import { type Boundary, runsCodeLater } from "../boundary/boundary.ts";
import { GIT_FILES, gitFoldersOf, protectedPaths } from "../git.ts";
import { inspect } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { watchDeniedWrites } from "./denied-writes.ts";
import { addsRunnable, findGitsWork, followApprovals, isOlderThan, wasEverApproved } from "./editor-changes.ts";
import { projectOf, runsOnOpening } from "./editor-files.ts";
import { explainTaken, explainUndone, type Finding, type Found, makeOffer } from "./findings.ts";
import { findProjects, isPartOf, ownGitFolder, type Projects } from "./nested.ts";
import { takeAwayAgentSettings, takeAwayEditorChanges, takeAwayNewHooks } from "./new-hooks.ts";
import { type Watch, WatchRecord } from "./records.ts";
import { hasServer } from "./servers.ts";
import { SettingsGuard } from "./settings-guard.ts";
import type { Change, Survey } from "./survey.ts";
import {
  findChanges,
  linkTargets,
  MAX_COPY_MEGABYTES,
  MAX_ENTRIES_PER_ROOT,
  survey,
  TOO_MANY,
  watchedRoots,
  watchedTargets,
} from "./survey.ts";

/** The watches that stand round a call or a turn now, by the conversation's own folder. */
const standing = new Set<{ root: string }>();

/** Goes round one command, or one turn of another agent and the time until its next. It guards until it is disposed of. */
export interface ProtectedFiles extends Disposable {
  /** Fires if the command must be stopped. */
  overrun: AbortSignal;
  /** Reports what it or a job has changed. It takes the commands that are still running, and never rejects. */
  check(operationId: string, jobs: Command[], during?: (inherited: boolean) => Text): Promise<Finding>;
}

/**
 * Copies the files that can run code outside the sandbox, before a command starts, and guards git's settings. It is
 * overrun once it has undone `patience` changes to those. A change to an agent's own settings is undone if `isAtWork`.
 */
export async function watchProtectedFiles(
  command: Command,
  patience?: number,
  isAtWork = true,
): Promise<ProtectedFiles> {
  const { boundary, granted, guardsSettings } = command;
  const startedAt = Date.now();
  const isApprovedWrite = followApprovals();
  const projects = await findProjects(command);
  const { watch, inherited } = begin(command, projects);
  // Since an earlier look the person may have made a repository, and what that holds is theirs.
  const present = new Set(
    inherited ? [...projects.given, ...projects.nested].flatMap(protectedPaths).filter(inspect) : [],
  );
  // Another agent's turn is long, and has writes that the person approved.
  const isTurn = command.agentSettings !== undefined;
  const wasThere = (path: string): boolean =>
    command.outside === true || present.has(path) || (isTurn && needsTrust(path));
  const { hasFolder } = projects;
  function isCommands({ path, before }: Change, hasJobs: boolean): boolean {
    const isIdle = patience !== undefined;
    if (command.outside || (isIdle && !isAtWork) || isApprovedWrite(path)) return false;
    if (isOlderThan(path, startedAt)) return inherited && hasJobs && !isTurn && isJobs(projects, { path, before });
    // A project that is cloned or scaffolded stays whole, and no editor has it open yet.
    return hasFolder(projectOf(path));
  }
  // Between an agent's turns a new file is likely the person's, so it is left for the next turn to report.
  const checkDenied = patience === undefined ? await watchDeniedWrites(command) : undefined;
  const older = isAtWork ? lookAtAgentSettings(command)?.changes.map(({ path }) => path) : undefined;
  const isAgents = ({ path }: Change): boolean => older?.includes(path) === false;

  const gitFolders = guardsSettings ? [...projects.given, ...projects.nested].flatMap(gitFoldersOf) : [];
  const isApproved = (path: string): boolean =>
    granted.some((grant) => grant === path || (isWithin(grant, path) && runsCodeLater(boundary, grant)));
  const guard = new SettingsGuard(boundary, [...new Set(gitFolders)], isApproved, patience);
  const mark = { root: boundary.own.root };
  standing.add(mark);

  return {
    overrun: guard.overrun,
    [Symbol.dispose]() {
      standing.delete(mark);
      guard[Symbol.dispose]();
    },

    async check(operationId, jobs, during) {
      try {
        const denied = await checkDenied?.(jobs);
        const projects = await findProjects(command, { afresh: true });
        const isGits = projects.editorFiles.length > 0 ? await findGitsWork(command.script) : undefined;
        const undone = guard.takeUndone();
        const undoes = (change: Change): boolean => isCommands(change, jobs.length > 0) && !isGits?.(change.path);
        const inProjects = check(command, projects, watch, jobs, wasThere, undoes);
        const { changes, taken } = checkAgentSettings(command, jobs, isAgents, inProjects);

        const when = during?.(inherited) ?? say(inherited ? "sandbox.duringOrSince" : "sandbox.duringCommand");
        const notes = undone.map((change) => explainUndone(boundary, change));
        if (taken) notes.push(explainTaken(boundary, taken));
        if (guard.overrun.aborted) notes.push({ text: say("sandbox.stoppedChanging") });
        return { notes, alert: makeOffer(boundary, operationId, { changes, undone, denied, taken }, when) };
      } catch (error) {
        return { notes: [{ text: say("sandbox.notChecked", { cause: causeOf(error) }) }] };
      }
    },
  };
}

/** Looks for what a conversation's jobs have changed, unless a call is running: that one will report it. */
export async function checkBetweenCalls(
  job: Command,
  operationId: string,
  jobs: { running(): Command[]; couldWrite(path: string): boolean },
): Promise<Alert | undefined> {
  const { boundary } = job;
  if (isWatched(boundary)) return undefined;

  const projects = await findProjects(job, { afresh: true });
  const isGits = await findGitsWork("");
  const record = new WatchRecord(boundary, "watch");
  const watch = !isWatched(boundary) && record.unchecked === "anything" && record.read();
  if (!watch) return undefined;

  const wasThere = (path: string): boolean => needsTrust(path) || !jobs.couldWrite(path);
  const undoes = (change: Change): boolean =>
    jobs.couldWrite(change.path) && isJobs(projects, change) && !isGits(change.path);
  const { changes: all, taken } = check(job, projects, watch, jobs.running(), wasThere, undoes);
  const changes = hasServer(boundary) ? all : all.filter(({ path }) => jobs.couldWrite(path));
  return makeOffer(boundary, operationId, { changes, undone: [], taken }, say("sandbox.duringJob"));
}

/** Looks for what was changed under a watch that its process never ended. The person may have been at work since, so nothing is taken away. */
export async function checkAfterCrash(boundary: Boundary, operationId: string): Promise<Alert | undefined> {
  const record = new WatchRecord(boundary, "watch");
  const watch = record.unchecked === "anything" && record.read();
  if (!watch) return undefined;

  const command: Command = { script: "", boundary, network: false, granted: [] };
  const projects = await findProjects(command, { afresh: true });
  if (isWatched(boundary) || new WatchRecord(boundary, "watch").unchecked !== "anything") return undefined;

  const { changes } = check(
    command,
    projects,
    watch,
    [],
    () => true,
    () => false,
  );
  return makeOffer(boundary, operationId, { changes, undone: [] }, say("sandbox.sinceCrash"));
}

function isWatched({ own }: Boundary): boolean {
  return [...standing].some(({ root }) => root === own.root);
}

/** Nothing in it loads until the person trusts it, so it can stay where it may well be theirs. */
function needsTrust(path: string): boolean {
  return basename(path) === ".belay";
}

/** A job finds the editor's files of its own folders read-only, so it can only add one. Direnv asks about a new one. */
function isJobs({ given }: Projects, { path, before }: Change): boolean {
  return !before && given.includes(projectOf(path)) && basename(path) !== ".envrc" && !wasEverApproved(path);
}

function begin(command: Command, { given, nested, editorFiles }: Projects): { watch: Watch; inherited: boolean } {
  const { boundary, granted } = command;
  try {
    const record = new WatchRecord(boundary, "watch");
    const earlier = record.read();
    // A repository that has appeared since an earlier look may be a job's work, so it is left for the check to find.
    const seen = nested.filter((folder) => !earlier || earlier.roots.includes(join(folder, ".git")));
    const start = earlier && record.unchecked === "servers" ? missingPart(earlier) : earlier;
    const watched = given.filter(
      (folder) => record.unchecked === "anything" && earlier?.roots.includes(join(folder, ".git")),
    );
    const seenFiles = editorFiles.filter((path) => !watched.some((folder) => isWithin(folder, path)));
    const known = widen(boundary, start ?? { roots: [], entries: {} }, [...given, ...seen], seenFiles);

    const [unwatched] = known.roots.filter((root) => known.entries[root] === TOO_MANY);
    if (unwatched)
      throw new PhrasedError(say("sandbox.tooManyEntries", { path: unwatched, limit: MAX_ENTRIES_PER_ROOT }));
    // An earlier look may have found one that the person has dealt with since.
    const [large] =
      Object.entries(known.entries).find(([path, entry]) => "bytes" in entry && entry.bytes === inspect(path)?.size) ??
      [];
    if (large) throw new PhrasedError(say("sandbox.tooLarge", { path: large, limit: MAX_COPY_MEGABYTES }));

    const watch = { ...known, granted: [...(earlier?.granted ?? []), ...granted] };
    record.write(watch, "anything");
    beginAgentSettings(command);
    return { watch, inherited: earlier !== undefined };
  } catch (error) {
    const message = say("sandbox.noCopyOfHooks", { cause: causeOf(error) });
    throw new BelayError({ layer: "sandbox", code: "COMMAND_NOT_STARTED", message });
  }
}

/** What exists is read-only for a server, so a change to that is the person's own. */
function missingPart({ roots, entries }: Survey): Survey {
  return { roots: roots.filter((root) => !entries[root]), entries: {} };
}

function check(
  command: Command,
  projects: Projects,
  begun: Watch,
  jobs: Command[],
  wasThere: (path: string) => boolean,
  undoesEditorChange: (change: Change) => boolean,
): Pick<Found, "changes" | "taken"> {
  const { boundary } = command;
  // The person may have had something put back meanwhile.
  const record = new WatchRecord(boundary, "watch");
  const watch = (record.unchecked === "anything" && record.read()) || begun;

  // Not a folder that has only now been named for hooks: what it holds may be old, and must never be taken away.
  const folders = [...projects.given, ...projects.nested];
  const submodules = submoduleHomes(watch.roots).some(inspect)
    ? watchedRoots(boundary, folders).filter((path) => isInSubmodule(watch.roots, path))
    : [];
  const repositories = projects.nested.flatMap((folder) => {
    const gitFolder = ownGitFolder(folder);
    return [join(folder, ".git"), ...GIT_FILES.map((name) => join(gitFolder, name))];
  });
  let now = survey(boundary, [...new Set([...watch.roots, ...submodules, ...repositories, ...projects.editorFiles])]);

  const approved = watch.granted.filter(
    (grant) =>
      runsCodeLater(boundary, grant) || runsOnOpening(grant) || watch.roots.some((root) => isWithin(root, grant)),
  );
  const gitFolders = watch.roots.filter((root) => basename(root) === "config").map(dirname);
  const isNewWorktree = ({ path, before }: Change): boolean =>
    !before && basename(path) === ".git" && isPartOf(boundary, gitFolders, dirname(path));
  const changes = findChanges(watch, now)
    .filter((change) => !approved.some((grant) => isWithin(grant, change.path)) && !isNewWorktree(change))
    .filter((change) => !runsOnOpening(change.path) || addsRunnable(boundary, change));

  const ofEditors = changes.filter(({ path }) => runsOnOpening(path));
  const others = changes.filter(({ path }) => !runsOnOpening(path));
  const hooks = others.length > 0 ? takeAwayNewHooks(boundary, watch, others, wasThere) : undefined;
  const taken = takeAwayEditorChanges(boundary, ofEditors.filter(undoesEditorChange), hooks);
  if (taken) now = survey(boundary, now.roots);

  const granted = jobs.flatMap((job) => job.granted);
  if (jobs.length > 0) record.write({ ...widen(boundary, now, folders), granted }, "anything");
  else if (hasServer(boundary)) record.write({ ...now, granted }, "servers");
  else record.close();
  return { changes: changes.filter((change) => !taken?.changes.includes(change)), taken };
}

/** They are hidden from commands, so they have a record of their own. A folder cannot lose its mount, and may be large. */
function beginAgentSettings({ boundary, agentSettings }: Command): void {
  if (!agentSettings?.length) return;

  const record = new WatchRecord(boundary, "watch-agent");
  const { roots = [], entries = {} } = record.read() ?? {};
  const isNew = (path: string): boolean => !roots.includes(path) && !inspect(path)?.isDirectory();
  const added = survey({ ...boundary, hidden: [] }, [...agentSettings, ...linkTargets(agentSettings)].filter(isNew));
  record.write(
    { roots: [...roots, ...added.roots], entries: { ...entries, ...added.entries }, granted: [] },
    "anything",
  );
}

function lookAtAgentSettings({ boundary, agentSettings }: Command): { now: Survey; changes: Change[] } | undefined {
  const watch = agentSettings?.length ? new WatchRecord(boundary, "watch-agent").read() : undefined;
  if (!watch) return undefined;

  const now = survey({ ...boundary, hidden: [] }, watch.roots);
  return { now, changes: findChanges(watch, now) };
}

/** Adds its own findings to those `sofar`. */
function checkAgentSettings(
  command: Command,
  jobs: Command[],
  isAgents: (change: Change) => boolean,
  sofar: Pick<Found, "changes" | "taken">,
): Pick<Found, "changes" | "taken"> {
  const { boundary } = command;
  const found = lookAtAgentSettings(command);
  if (!found) return sofar;

  const taken = takeAwayAgentSettings(boundary, found.changes.filter(isAgents), sofar.taken);
  const { now, changes } = (taken !== sofar.taken && lookAtAgentSettings(command)) || found;
  new WatchRecord(boundary, "watch-agent").write({ ...now, granted: [] }, jobs.length > 0 ? "anything" : "nothing");
  return { changes: [...sofar.changes, ...changes], taken };
}

/** Adds what has become protected since a survey, as it stands now. */
function widen(boundary: Boundary, earlier: Survey, folders: string[], editorFiles: string[] = []): Survey {
  const wider = add(boundary, earlier, [...watchedRoots(boundary, folders), ...editorFiles]);
  return add(boundary, wider, watchedTargets(boundary, folders, wider));
}

function add(boundary: Boundary, { roots, entries }: Survey, paths: string[]): Survey {
  const isNew = (path: string): boolean => !roots.some((root) => covers(root, path)) && !isInSubmodule(roots, path);
  const fresh = paths.filter(isNew);
  if (fresh.length === 0) return { roots, entries };

  const added = survey(boundary, fresh);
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
