import { chmod, mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import { codeOf } from "../../tools/files/names.ts";
import { makeFolder, openFolder } from "../../tools/files/open.ts";
import { hashOf } from "./copies.ts";
import { ABSENT, type Change, type Entry, isSame } from "./entry.ts";
import type { Reader } from "./reader.ts";

const OWNER_ACCESS = 0o700;

/**
 * Carries out changes that are sorted by path, and says for each one that failed why it did. Every path is reached
 * through a folder that was checked for links, and is looked at once more just before it is touched.
 */
export async function restore(reader: Reader, changes: Change[]): Promise<Map<string, string>> {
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
export async function discardTemporary(path: string): Promise<void> {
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
