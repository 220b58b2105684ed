import { chmod, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileResult } from "../../../protocol/changes.ts";
import { messageOf } from "../../../protocol/failure.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFolder } from "../../tools/files/open.ts";
import type { ChangeSet } from "./checkpoints.ts";
import { hashOf } from "./copies.ts";
import type { Change, Entry } from "./entry.ts";
import { ABSENT, isSame } from "./entry.ts";
import { showPath } from "./gaps.ts";
import type { Step } from "./plan.ts";
import { listed } from "./plan.ts";
import type { Reader } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import type { CheckpointStorage } from "./storage.ts";

const CONFLICTS = {
  changed_since: "It may have been changed by someone else since.",
  changed_between_calls: "Someone else changed it between the turn's calls.",
  other_run: "Another conversation changed it too.",
};
const OWNER_ACCESS = 0o700;

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  { sets, blobs }: CheckpointStorage,
  recorder: Recorder,
  rewind: ChangeSet,
  steps: Step[],
  overwrite: Set<string>,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = new Map<string, string>();
  for (const { path, conflict } of steps) {
    if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }
  const chosen = steps.filter(({ path }) => !left.has(path));

  sets.open(rewind, "rewind");
  const call = await recorder.open(
    rewind,
    { whole: false, paths: chosen.map(({ path }) => path) },
    { intended: chosen.map(({ path, after }) => [path, after]) },
  );

  try {
    blobs.flush();
    const copied = new Map(call.opening.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) left.set(path, "It changed while the rewind was starting.");
    }

    const safe = chosen.filter(({ path }) => !left.has(path));
    for (const [path, why] of await restore(recorder.reader(), safe)) left.set(path, why);
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  sets.end(rewind.id);

  return {
    restored: listed(steps).flatMap(({ path }) => (left.has(path) ? [] : [show(path)])),
    left: [...left].map(([path, why]) => ({ subject: show(path), why })),
  };
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(
  { sets }: CheckpointStorage,
  recorder: Recorder,
  conversationId: string,
  boundary: Boundary,
): Promise<void> {
  for (const { id } of sets.openRewinds(conversationId)) {
    for (const [path] of sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      await discardTemporary(path);
    }
    await recorder.settle(id, boundary);
    sets.end(id);
  }
}

/**
 * Carries out changes that are sorted by path, and says for each one that failed why it did. Every path is reached
 * through a folder that was checked for links, and is looked at once more just before it is touched.
 */
async function restore(reader: Reader, changes: Change[]): Promise<Map<string, string>> {
  const failures = new Map<string, string>();
  async function each(chosen: Change[], work: (change: Change) => Promise<void>): Promise<void> {
    for (const change of chosen) {
      if (!failures.has(change.path)) await work(change).catch((error) => failures.set(change.path, explain(error)));
    }
  }

  await each(changes, async ({ path, before }) => {
    const isLocked = before.kind === "folder" && (before.mode & OWNER_ACCESS) !== OWNER_ACCESS;
    if (isLocked) await setFolderMode(path, before.mode | OWNER_ACCESS);
  });
  await each(changes.filter(needsRemoval).reverse(), (change) => remove(reader, change));
  await each(changes, (change) => put(reader, needsRemoval(change) ? { ...change, before: ABSENT } : change));
  await each(changes.toReversed(), async ({ path, after }) => {
    if (after.kind === "folder") await setFolderMode(path, after.mode);
  });
  return failures;
}

/** Files and links replace each other in one step. */
function needsRemoval({ before, after }: Change): boolean {
  if (before.kind === "absent") return false;
  return after.kind === "absent" || (before.kind === "folder") !== (after.kind === "folder");
}

async function remove(reader: Reader, { path, before }: Change): Promise<void> {
  await using folder = await openFolder(dirname(path));
  const place = join(folder.anchor, basename(path));
  if (before.kind === "folder") return await rmdir(place);

  await requireUnchanged(reader, path, before);
  await unlink(place);
}

async function put(reader: Reader, { path, before, after }: Change): Promise<void> {
  if (after.kind === "absent" || (after.kind === "folder" && before.kind === "folder")) return;

  await using folder = await makeFolder(dirname(path));
  const place = join(folder.anchor, basename(path));
  if (after.kind === "folder") return await mkdir(place, OWNER_ACCESS);

  const temporary = join(folder.anchor, temporaryName(path));
  try {
    await rm(temporary, { force: true });
    if (after.kind === "link") await symlink(after.target, temporary);
    if (after.kind === "file") await writeNew(temporary, reader.copies.read(after.hash), after.mode);
    await requireUnchanged(reader, path, before);
    await rename(temporary, place);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/** Clears away what a kill left half written beside a path, if its folder is still there. */
async function discardTemporary(path: string): Promise<void> {
  await using folder = await openFolder(dirname(path)).catch(() => undefined);
  if (folder) await rm(join(folder.anchor, temporaryName(path)), { force: true });
}

function temporaryName(path: string): string {
  return `.belay-rewind-${hashOf(basename(path)).slice(0, 16)}.tmp`;
}

async function writeNew(path: string, bytes: Buffer, mode: number): Promise<void> {
  await using file = await open(path, "wx", 0o600);
  await file.writeFile(bytes);
  await file.chmod(mode);
}

async function setFolderMode(path: string, mode: number): Promise<void> {
  await using folder = await openFolder(path);
  await chmod(folder.anchor, mode);
}

async function requireUnchanged(reader: Reader, path: string, expected: Entry): Promise<void> {
  if (!isSame(await reader.look(path), expected)) throw new Error("It changed while the rewind was running.");
}

function explain(error: unknown): string {
  const code = codeOf(error);
  if (code === "ENOTEMPTY") return "It holds files that were left.";
  return code ? `It could not be written (${code}).` : messageOf(error);
}
