import { chmod, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileResult } from "../../../protocol/changes.ts";
import { messageOf } from "../../../protocol/failure.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFolder } from "../../tools/files/open.ts";
import type { ChangeSet, RewindTerms } from "./checkpoints.ts";
import { hashOf } from "./copies.ts";
import { ABSENT, type Change, type Entry, foldersAbove, isSame } from "./entry.ts";
import { listed, type Step } from "./plan.ts";
import type { Reader } from "./reader.ts";
import type { Recorder } from "./recorder.ts";
import { showPath } from "./summary.ts";

const CONFLICTS = {
  changed_since: "It may have been changed by someone else since.",
  changed_between_calls: "Someone else changed it during the turn.",
  other_run: "Another conversation changed it too.",
  later_turn: "A later turn changed it.",
};
const OWNER_ACCESS = 0o700;

/** Carries out a plan as one call of a new set, whose checkpoint holds everything that it replaces. */
export async function reverse(
  recorder: Recorder,
  rewind: ChangeSet,
  steps: Step[],
  terms: RewindTerms,
): Promise<FileResult> {
  const show = (path: string): string => showPath(path, rewind.boundary.workspace);
  const left = chooseLeft(steps, terms, show);
  const chosen = steps.filter(({ path }) => !left.has(path));
  const failures = new Map<string, string>();

  recorder.sets.open(rewind, "rewind");
  const intended = chosen.map(({ path, after }): [string, Entry] => [path, after]);
  const call = await recorder.open(
    rewind,
    { whole: false, paths: chosen.map(({ path }) => path) },
    undefined,
    intended,
  );

  try {
    recorder.sync();
    terms.onStart();
    const copied = new Map(call.opening?.before);
    for (const { path, before } of chosen) {
      if (!isSame(copied.get(path) ?? ABSENT, before)) failures.set(path, "It changed while the rewind was starting.");
    }

    const safe = chosen.filter(({ path }) => !failures.has(path));
    for (const [path, why] of await restore(recorder.reader(), safe)) failures.set(path, why);
  } finally {
    await recorder.close(rewind.id, rewind.boundary, call);
  }
  recorder.sets.end(rewind.id);

  const paths = listed(steps).map(({ path }) => path);
  const shown = new Set(paths);
  const told = [...[...left].filter(([path]) => shown.has(path)), ...failures];
  return {
    restored: paths.filter((path) => !left.has(path) && !failures.has(path)).map(show),
    left: told.map(([path, why]) => ({ subject: show(path), why })),
    failed: [...failures.keys()].map(show),
  };
}

/** The steps that are not to be taken, with why: by the person's choice, or because such a step is in their way. */
function chooseLeft(steps: Step[], terms: RewindTerms, show: (path: string) => string): Map<string, string> {
  const [overwrite, keep] = [new Set(terms.overwrite), new Set(terms.keep)];
  const left = new Map<string, string>();
  for (const { path, conflict } of steps) {
    if (keep.has(show(path))) left.set(path, "You chose to keep it.");
    else if (conflict && !overwrite.has(show(path))) left.set(path, CONFLICTS[conflict]);
  }

  const staying = steps.filter(({ path, before }) => left.has(path) && before.kind !== "absent");
  const holders = new Set(staying.flatMap(({ path }) => foldersAbove(path)));
  const noFolders = new Set(staying.flatMap(({ path, before }) => (before.kind === "folder" ? [] : [path])));
  for (const { path, after } of steps.filter((step) => !left.has(step.path))) {
    if (holders.has(path) && after.kind !== "folder") left.set(path, "It holds files that were left.");
    if (foldersAbove(path).some((folder) => noFolders.has(folder)))
      left.set(path, "A file that was left is in its way.");
  }
  return left;
}

/** Records how far the rewinds got that were cut short. Nothing else may be at work in the conversation. */
export async function settleRewinds(recorder: Recorder, conversationId: string, boundary: Boundary): Promise<void> {
  for (const { id } of recorder.sets.openRewinds(conversationId)) {
    for (const [path] of recorder.sets.openCalls(id).flatMap(({ opening }) => opening?.intended ?? [])) {
      // A kill may have left something half written beside it.
      await using folder = await openFolder(dirname(path)).catch(() => undefined);
      if (folder) await rm(join(folder.anchor, temporaryName(path)), { force: true });
    }
    await recorder.settle(id, boundary);
    recorder.sets.end(id);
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
