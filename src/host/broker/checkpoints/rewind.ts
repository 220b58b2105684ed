import { chmod, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileResult } from "../../../protocol/changes.ts";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { locksBeside } from "../../base/home.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { attempt, inspect, readSmallFile } from "../../sandbox/inspect.ts";
import { copyAttributes } from "../../tools/files/attributes.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFile, openFolder, syncFolder } from "../../tools/files/open.ts";
import { copyOwner, whileSaving } from "../../tools/files/save.ts";
import type { ChangeSet, RewindTerms } from "./checkpoints.ts";
import { type Copies, hashOf } from "./copies.ts";
import { ABSENT, type Change, type Entry, foldersAbove, isSame } from "./entry.ts";
import type { Recovery } from "./git/recovery.ts";
import { TABLE_LIST } from "./git/reftable.ts";
import { setMetadata } from "./metadata.ts";
import { listed, type Plan, type Step } from "./plan.ts";
import { stampOf } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import { showPath } from "./summary.ts";

const CONFLICTS = {
  changed_since: say("changes.changedSince"),
  changed_between_calls: say("changes.changedBetweenCalls"),
  other_run: say("changes.otherRun"),
  background: say("changes.background"),
  interrupted: say("changes.interrupted"),
  later_turn: say("changes.laterTurn"),
};
const KEPT = say("changes.kept");
/** Keeping attributes and flushing mostly wait, so several files are written at once. */
const FILES_AT_ONCE = 16;
const OWNER_ACCESS = 0o700;

/** What changing files takes. */
interface Means {
  copies: Copies;
  locks: string;
  isAsPlanned(path: string, before: Entry): Promise<boolean>;
}

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  recorder: Recorder,
  rewind: ChangeSet,
  { steps, recoveries }: Plan,
  terms: RewindTerms,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = chooseLeft(steps, terms, show);
  const chosen = steps.filter(({ path }) => !left.has(path));
  for (const { path } of recoveries) if (terms.keep?.includes(show(path))) left.set(path, KEPT);
  const failures = new Map<string, Text>();

  recorder.sets.open(rewind, "rewind");
  const intended = chosen.map(({ path, after }): [string, Entry] => [path, after]);
  const call = await recorder.open(rewind, { whole: false, paths: chosen.map(({ path }) => path) }, { intended });

  try {
    recorder.sync();
    terms.onStart();
    const copied = new Map(call.opening?.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) failures.set(path, say("changes.changedAtStart"));
    }

    const safe = chosen.filter(({ path }) => !failures.has(path));
    const means = { copies: recorder.copies, locks: locksBeside(rewind.boundary.own) };
    const reader = recorder.reader();
    const isAsPlanned = async (path: string, before: Entry): Promise<boolean> =>
      isSame(await reader.look(path), before);
    for (const [path, why] of await restore({ ...means, isAsPlanned }, safe)) failures.set(path, why);

    for (const recovery of recoveries.filter(({ path }) => !left.has(path))) {
      const why = await recover(means, recovery);
      if (why) failures.set(recovery.path, why);
    }
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  recorder.sets.end(rewind.id);

  const paths = [...recoveries, ...listed(steps)].map(({ path }) => path);
  const shown = new Set(paths);
  const told = [...[...left].filter(([path]) => shown.has(path)), ...failures];
  return {
    restored: paths.filter((path) => !left.has(path) && !failures.has(path)).map(show),
    left: told.map(([path, why]) => worded({ subject: show(path), why })),
    failed: [...failures.keys()].map(show),
  };
}

/** Says why, if it failed. */
async function recover(means: Omit<Means, "isAsPlanned">, { stages }: Recovery): Promise<Text | undefined> {
  const isAsPlanned = async (path: string, before: Entry): Promise<boolean> =>
    // A list that is out of date would name tables that git has since removed.
    path.endsWith(TABLE_LIST) && before.kind === "file"
      ? hashOf(readSmallFile(path)) === before.hash
      : !inspect(path) === (before.kind === "absent");
  for (const changes of stages) {
    const [why] = (await restore({ ...means, isAsPlanned }, changes)).values();
    if (why) return why;
  }
  return undefined;
}

/** The steps that are not to be taken, with why: by the person's choice, or because such a step is in their way. */
function chooseLeft(steps: Step[], terms: RewindTerms, show: (path: string) => string): Map<string, Text> {
  const [overwrite, keep] = [new Set(terms.overwrite), new Set(terms.keep)];
  const left = new Map<string, Text>();
  for (const { path, conflict } of steps) {
    if (keep.has(show(path))) left.set(path, KEPT);
    else if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }

  const staying = steps.filter(({ path, before }) => left.has(path) && before.kind !== "absent");
  const holders = new Set(staying.flatMap(({ path }) => foldersAbove(path)));
  const noFolders = new Set(staying.flatMap(({ path, before }) => (before.kind === "folder" ? [] : [path])));
  for (const { path, after } of steps.filter((step) => !left.has(step.path))) {
    if (holders.has(path) && after.kind !== "folder") left.set(path, say("changes.holdsLeft"));
    if (foldersAbove(path).some((folder) => noFolders.has(folder))) left.set(path, say("changes.inTheWay"));
  }
  return left;
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(recorder: Recorder, conversationId: string, boundary: Boundary): Promise<void> {
  for (const { id } of recorder.sets.openRewinds(conversationId)) {
    for (const [path] of recorder.sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      // A kill may have left something half written beside it.
      await removeTemporary(path);
    }
    await recorder.settle(id, boundary);
    recorder.sets.end(id);
  }
}

/**
 * Carries out changes that are sorted by path, and says for each one that failed why it did. Every path is reached
 * through a folder that was checked for links, and is looked at once more just before it is touched.
 */
export async function restore(means: Means, changes: Change[]): Promise<Map<string, Text>> {
  const failures = new Map<string, Text>();
  async function each(chosen: Change[], work: (change: Change) => Promise<void>): Promise<void> {
    for (const change of chosen) {
      if (!failures.has(change.path)) await work(change).catch((error) => failures.set(change.path, explain(error)));
    }
  }

  await each(changes, async ({ path, before }) => {
    const isLocked = before.kind === "folder" && (before.mode & OWNER_ACCESS) !== OWNER_ACCESS;
    if (isLocked) await setFolderMode(path, before.mode | OWNER_ACCESS);
  });
  await each(changes.filter(needsRemoval).reverse(), (change) => remove(means, change));

  const remaining = changes.map((change) => (needsRemoval(change) ? { ...change, before: ABSENT } : change));
  await each(
    remaining.filter(({ before, after }) => after.kind === "folder" && before.kind !== "folder"),
    addFolder,
  );
  const files = remaining.filter(
    ({ before, after }) => ["file", "link"].includes(after.kind) && !isSame(before, after),
  );
  for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
    const some = files.slice(start, start + FILES_AT_ONCE);
    await Promise.all(some.map((change) => each([change], () => writeBeside(means.copies, change))));
    await each(some, (change) => putInPlace(means, change));
    for (const { path } of some) if (failures.has(path)) await removeTemporary(path).catch(() => {});
  }

  // The rewind is about to be recorded as done, which a power cut must not make untrue.
  for (const path of new Set(changes.map((change) => dirname(change.path)))) {
    await using folder = await openFolder(path).catch(() => undefined);
    if (folder) await syncFolder(folder).catch(() => {});
  }
  await each(changes.toReversed(), async (change) => {
    if (change.after.kind === "folder") await setFolderMode(change.path, change.after.mode);
    restoreMetadata(change);
  });
  return failures;
}

/** Something new with none on record keeps what it inherits from its folder. */
function restoreMetadata({ path, before, after }: Change): void {
  if (!("mode" in after) || !(after.metadata || (before.kind === after.kind && before.metadata))) return;

  // What the system refuses, as it does another user for an owner, must not fail a rewind that has restored the content.
  if (isSame(before, after)) setMetadata(path, after);
  else attempt(() => setMetadata(path, after));
}

/** Files and links replace each other in one step. */
function needsRemoval({ before, after }: Change): boolean {
  if (before.kind === "absent") return false;
  return after.kind === "absent" || (before.kind === "folder") !== (after.kind === "folder");
}

async function remove(means: Means, { path, before }: Change): Promise<void> {
  await using folder = await openFolder(dirname(path));
  const place = onDisk(join(folder.anchor, basename(path)));
  if (before.kind === "folder") return await rmdir(place);

  await ifUnchanged(means, path, before, () => unlink(place));
}

async function addFolder({ path }: Change): Promise<void> {
  await using folder = await makeFolder(dirname(path));
  const place = join(folder.anchor, basename(path));
  // A git folder's objects go first, and have made the folders that they need.
  if (inspect(place)?.isDirectory()) return;

  await mkdir(onDisk(place), OWNER_ACCESS);
}

async function writeBeside(copies: Copies, { path, before, after }: Change): Promise<void> {
  await using folder = await makeFolder(dirname(path));
  const temporary = join(folder.anchor, temporaryName(path));
  await rm(temporary, { force: true });
  if (after.kind === "link") await symlink(onDisk(after.target), temporary);
  if (after.kind === "file") await writeNew(temporary, copies, after, before.kind === "file" && path);
}

async function putInPlace(means: Means, { path, before }: Change): Promise<void> {
  await using folder = await openFolder(dirname(path));
  const [temporary, place] = [join(folder.anchor, temporaryName(path)), join(folder.anchor, basename(path))];
  await ifUnchanged(means, path, before, () => rename(temporary, onDisk(place)));
}

export async function removeTemporary(path: string): Promise<void> {
  await using folder = await openFolder(dirname(path)).catch(() => undefined);
  if (folder) await rm(join(folder.anchor, temporaryName(path)), { force: true });
}

function temporaryName(path: string): string {
  return `.belay-rewind-${hashOf(basename(path)).slice(0, 16)}.tmp`;
}

/** It gets the owner and the attributes of the file that it `replaces`. */
async function writeNew(
  path: string,
  copies: Copies,
  { hash, mode }: Extract<Entry, { kind: "file" }>,
  replaces: string | false,
): Promise<void> {
  await using file = await open(path, "wx", 0o600);
  if (replaces) {
    await using handle = await openFile(replaces);
    const original = { path: replaces, handle, stats: await handle.stat() };
    await copyOwner(original, file);
    await copyAttributes(replaces, { path, handle: file });
  }

  if (copies.large.has(hash)) await copies.large.copyTo(hash, file);
  else await file.writeFile(copies.read(hash));
  await file.chmod(mode);
  await file.sync();
}

async function setFolderMode(path: string, mode: number): Promise<void> {
  await using folder = await openFolder(path);
  await chmod(folder.anchor, mode);
}

async function ifUnchanged(means: Means, path: string, expected: Entry, work: () => Promise<void>): Promise<void> {
  const stamp = (): string | undefined => {
    const stats = inspect(path);
    return stats && stampOf(stats);
  };
  const checked = stamp();
  const isAsPlanned = await means.isAsPlanned(path, expected);
  await whileSaving(means.locks, path, () => {
    if (!isAsPlanned || stamp() !== checked) throw new PhrasedError(say("changes.changedInWriting"));
    return work();
  });
}

function explain(error: unknown): Text {
  const code = codeOf(error);
  if (code === "ENOTEMPTY") return say("changes.holdsLeft");
  return code ? say("changes.notWritten", { code }) : causeOf(error);
}
