import { chmod, link, lutimes, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { causeOf } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { copyAttributes } from "../../tools/files/attributes.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFile, openFolder, syncFolder } from "../../tools/files/open.ts";
import { copyOwner, whileSaving } from "../../tools/files/save.ts";
import { type Copies, hashOf } from "./copies.ts";
import { ABSENT, type Change, type Entry, isSame } from "./entry.ts";
import { setMetadata } from "./metadata.ts";
import { stampOf } from "./reader.ts";

/** Keeping attributes and flushing mostly wait, so several files are written at once. */
const FILES_AT_ONCE = 16;
const OWNER_ACCESS = 0o700;

/** What changing files takes. */
export interface Means {
  copies: Copies;
  locks: string;
  isAsPlanned(path: string, before: Entry): Promise<boolean>;
  /** Goes round the last check of a file and its replacing, to hold another program's lock. */
  around?(path: string, replace: () => Promise<void>): Promise<void>;
}

export interface Restoring extends Change {
  /** Without one, what is written has the present time. */
  modifiedMs?: number;
  /** It becomes one file with the first of these that has the content which it is to get. */
  names?: string[];
  /** It is replaced even if it has that content. */
  relinks?: true;
}

/**
 * Carries out changes that are sorted by path, and says for each one that failed why it did. Every path is reached
 * through a folder that was checked for links, and is looked at once more just before it is touched.
 */
export async function restore(means: Means, changes: Restoring[]): Promise<Map<string, Text>> {
  const failures = new Map<string, Text>();
  async function each(chosen: Restoring[], work: (change: Restoring) => Promise<void>): Promise<void> {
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
    ({ before, after, relinks }) => ["file", "link"].includes(after.kind) && (relinks || !isSame(before, after)),
  );
  const single = files.filter(({ names }) => !names?.length);
  for (let start = 0; start < single.length; start += FILES_AT_ONCE) {
    const some = single.slice(start, start + FILES_AT_ONCE);
    await Promise.all(some.map((change) => each([change], () => writeBeside(means.copies, change))));
    await each(some, (change) => putInPlace(means, change));
    for (const { path } of some) if (failures.has(path)) await removeTemporary(path).catch(() => {});
  }

  const shared = files.filter(({ names }) => names?.length);
  const sources = new Map(shared.map(({ path }): [string, string | undefined] => [path, undefined]));
  const linked = new Set<string>();
  await each(shared, async (change) => {
    if (await restoreName(means, change, sources)) linked.add(change.path);
  });

  // The rewind is about to be recorded as done, which a power cut must not make untrue.
  for (const path of new Set(changes.map((change) => dirname(change.path)))) {
    await using folder = await openFolder(path).catch(() => undefined);
    if (folder) await syncFolder(folder).catch(() => {});
  }
  await each(changes.toReversed(), async (change) => {
    const { path, after, modifiedMs } = change;
    if (after.kind === "folder") await setFolderMode(path, after.mode);
    if (after.kind === "folder") await setTime(path, modifiedMs);
    if (!linked.has(path)) restoreMetadata(change);
  });
  return failures;
}

/**
 * Says whether it became a name of a file that was there. `sources` has the names that are still to be restored, each with
 * the path of its file once that exists.
 */
async function restoreName(
  means: Means,
  change: Restoring,
  sources: Map<string, string | undefined>,
): Promise<boolean> {
  const { path, names = [] } = change;
  const candidates = [path, ...names].flatMap((name) => (sources.has(name) ? (sources.get(name) ?? []) : name));
  let isLinked = false;
  try {
    for (const source of new Set(candidates)) isLinked ||= await linkBeside(means, source, change).catch(() => false);
    if (!isLinked) await writeBeside(means.copies, change);
    await putInPlace(means, change);
  } finally {
    // A rename does nothing if both names are one file's.
    await removeTemporary(path).catch(() => {});
  }
  // The file that it has joined may be older than what was built from this name's other content.
  if (isLinked && change.modifiedMs === undefined) await setTime(path, Date.now());

  for (const name of [path, ...names]) if (sources.has(name) && !sources.get(name)) sources.set(name, path);
  return isLinked;
}

async function linkBeside({ isAsPlanned }: Means, source: string, { path, after }: Change): Promise<boolean> {
  if (!(await isAsPlanned(source, after))) return false;

  await using from = await openFolder(dirname(source));
  await using folder = await makeFolder(dirname(path));
  await removeTemporary(path);
  await link(onDisk(join(from.anchor, basename(source))), join(folder.anchor, temporaryName(path)));
  // The source may have been swapped meanwhile.
  return await isAsPlanned(join(dirname(path), temporaryName(path)), after);
}

/** A file system that refuses must not fail a rewind that has restored the content. */
async function setTime(path: string, modifiedMs: number | undefined): Promise<void> {
  if (modifiedMs === undefined) return;

  await using folder = await openFolder(dirname(path));
  // As a text, because Node takes a negative number for the present.
  await lutimes(onDisk(join(folder.anchor, basename(path))), new Date(), String(modifiedMs / 1000)).catch(() => {});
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

async function writeBeside(copies: Copies, { path, before, after, modifiedMs }: Restoring): Promise<void> {
  await using folder = await makeFolder(dirname(path));
  const temporary = join(folder.anchor, temporaryName(path));
  await rm(temporary, { force: true });
  if (after.kind === "link") await symlink(onDisk(after.target), temporary);
  if (after.kind === "file") await writeNew(temporary, copies, after, before.kind === "file" && path);
  await setTime(join(dirname(path), temporaryName(path)), modifiedMs);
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
  async function replace(): Promise<void> {
    if (!isAsPlanned || stamp() !== checked) throw new PhrasedError(say("changes.changedInWriting"));
    await work();
  }
  await whileSaving(means.locks, path, () => means.around?.(path, replace) ?? replace());
}

function explain(error: unknown): Text {
  const code = codeOf(error);
  if (code === "ENOTEMPTY") return say("changes.holdsLeft");
  return code ? say("changes.notWritten", { code }) : causeOf(error);
}
