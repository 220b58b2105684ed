import { createHash } from "node:crypto";
import { constants, lstatSync, renameSync, type Stats } from "node:fs";
import { access, type FileHandle, open, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import type { Evidence } from "../../../protocol/effects.ts";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { Text as Note } from "../../../protocol/phrases/fill.ts";
import { say, sentences, worded } from "../../../protocol/phrases/say.ts";
import { locksBeside } from "../../base/home.ts";
import { KeyedLock, whileLocked } from "../../base/locks.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { type Execution, type Outcome, type Plan, type Prepared, ToolError } from "../tool.ts";
import { copyAttributes } from "./attributes.ts";
import { diffTexts } from "./diff.ts";
import { codeOf, explain, locate, pathMeant, showName, showPath } from "./names.ts";
import { refuseDocument } from "./not-text.ts";
import { makeFolder, openFile, openFolder, syncFolder } from "./open.ts";
import { flatten } from "./text.ts";

/** A file is held in memory while it is changed. */
export const MAX_FILE_BYTES = 32 * 1024 * 1024;

export const Text = z.string().refine((text) => text.isWellFormed(), "Must not contain half of a surrogate pair");

/** What a file is to become. */
export interface Change {
  bytes: Buffer;
  /** The text, for the preview. */
  before: string;
  after: string;
  /** What a diff of the text does not show, for the person and the model. */
  notes: Note[];
}

/** Works out the change from the file's bytes, which are undefined if it does not exist. */
type Changer = (bytes: Buffer | undefined, name: string) => Promise<Change>;
type Verb = "Edited" | "Wrote";
type Recovered = "completed" | "not_started" | "indeterminate";

interface Existing {
  bytes: Buffer;
  stats: Stats;
}

interface Original {
  path: string;
  handle: FileHandle;
  stats: Stats;
}

/** Within this process, one save at a time for each path. */
const saves = new KeyedLock<string>();

/** The part that `write` and `edit` share. */
export function planChange(typed: string, boundary: Boundary, verb: Verb, changer: Changer): Plan {
  if (typed.endsWith("/")) throw new ToolError(`${showName(typed)} names a folder. Give the path of a file.`);

  const path = locate(pathMeant(typed, boundary, verb === "Wrote"), boundary);
  for (const name of [typed, path]) refuseDocument(name, boundary);
  return {
    target: path,
    needs: [{ kind: "write", path }],
    prepare: () => prepareChange(path, boundary, verb, changer).catch(explainFor(path)),
  };
}

async function prepareChange(path: string, boundary: Boundary, verb: Verb, changer: Changer): Promise<Prepared> {
  const name = showPath(path, boundary);
  const existing = await loadFile(path);
  if (existing) await requireWritable(path, existing);

  const { bytes, before, after, notes } = await changer(existing?.bytes, name);
  if (bytes.length > MAX_FILE_BYTES) {
    throw new ToolError(`${name} would be over ${MAX_FILE_BYTES / 2 ** 20} MB, the limit for write and edit.`);
  }

  const same = existing?.bytes.equals(bytes);
  if (existing && existing.stats.nlink > 1 && !same) notes.push(say("changes.hardLinks"));

  const done = same
    ? `${name} already has this content.`
    : `${existing ? verb : "Created"} ${name} (${bytes.length} bytes).`;
  const evidence = { path, before: hashOf(existing), after: sha256(bytes), summary: [done, ...notes].join(" ") };

  const diff = await diffTexts(flatten(before), flatten(after));
  const note = sentences(...notes, ...diff.notes);
  return {
    preview: worded({ kind: "diff", path, patch: diff.patch, created: !existing, ...(note && { note }) }),
    evidence,
    // An edit names the text that it replaces. A write replaces whatever is there, so that is part of what is approved.
    basis: verb === "Edited" ? undefined : (evidence.before ?? "absent"),
    run: (execution) => saveFile(bytes, evidence, execution, locksBeside(boundary.own)).catch(explainFor(path)),
  };
}

function explainFor(path: string): (error: unknown) => Promise<never> {
  return (error) => Promise.reject(explain(error, path));
}

export function sha256(bytes: Buffer | string): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** The target's name is hashed, because it may already be as long as a name can be. */
export function temporaryName(path: string, id: string): string {
  return `.belay-${sha256(basename(path)).slice(0, 12)}-${id}.tmp`;
}

/** Undefined if there is no such file. */
export async function loadFile(path: string): Promise<Existing | undefined> {
  try {
    await using file = await openFile(path);
    const stats = await file.stat();
    if (stats.size > MAX_FILE_BYTES) {
      throw new ToolError(`${showName(path)} is over ${MAX_FILE_BYTES / 2 ** 20} MB, the limit for write and edit.`);
    }
    return { bytes: await file.readFile(), stats };
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

/** Replaces the file as a whole or not at all, provided that it still is as the evidence says. */
export function saveFile(bytes: Buffer, evidence: Evidence, execution: Execution, locks: string): Promise<Outcome> {
  return saves.run(evidence.path, () => replaceFile(bytes, evidence, execution, locks));
}

async function replaceFile(
  bytes: Buffer,
  evidence: Evidence,
  { id, signal }: Execution,
  locks: string,
): Promise<Outcome> {
  const { path, summary } = evidence;
  if (signal.aborted) return { state: "canceled", text: "Stopped before anything was written." };

  const existing = await loadUnchanged(evidence);
  if (evidence.before === evidence.after) return { state: "completed", text: summary };

  await using folder = await makeFolder(dirname(path));
  const temporary = join(folder.anchor, temporaryName(path, id));
  const target = join(folder.anchor, basename(path));
  // While it is open, no other file can get its inode's number.
  await using handle = existing && (await openFile(path));
  const original = handle && { path, handle, stats: await handle.stat() };
  try {
    await writeTemporary(temporary, bytes, original);
    // Flushing can take a while, and an editor may have saved meanwhile.
    await loadUnchanged(evidence);
    await whileSaving(locks, path, () => {
      if (stampOf(lstatSync(target, { throwIfNoEntry: false })) !== stampOf(original?.stats)) throw changed(path);
      renameSync(temporary, target);
    });
  } catch (error) {
    await rm(temporary, { force: true });
    throw error instanceof BelayError ? new ToolError(`${error.message} Nothing was changed.`) : error;
  }

  const warning = await syncFolder(folder).then(
    () => "",
    (error: unknown) => ` It may not survive a power cut: ${messageOf(error)}.`,
  );
  return { state: "completed", text: summary + warning };
}

/** Under a lock that other Belay processes respect, so that two cannot both find a file unchanged and replace it. */
export function whileSaving(locks: string, path: string, work: () => void | Promise<void>): Promise<void> {
  return whileLocked(join(locks, `save-${sha256(path)[0]}.lock`), work);
}

async function loadUnchanged({ path, before }: Evidence): Promise<Existing | undefined> {
  const existing = await loadFile(path);
  if (hashOf(existing) !== before) throw changed(path);
  if (existing) await requireWritable(path, existing);
  return existing;
}

function changed(path: string): ToolError {
  return new ToolError(`${showName(path)} changed after this call was prepared, and was left alone. Read it again.`);
}

function stampOf(stats: Stats | undefined): string | undefined {
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
}

/** A rename would replace a read-only file without complaint, and root may write anything. */
async function requireWritable(path: string, { stats }: Existing): Promise<void> {
  if ((stats.mode & 0o222) === 0) throw new ToolError(`${showName(path)} is read-only. Nothing was changed.`);
  await access(path, constants.W_OK);
}

function hashOf(file: Existing | undefined): string | null {
  return file ? sha256(file.bytes) : null;
}

async function writeTemporary(temporary: string, bytes: Buffer, original?: Original): Promise<void> {
  await using file = await open(temporary, "wx", original ? 0o600 : 0o666);
  if (original) {
    await copyOwner(original, file);
    // Before the content, since writing takes away what gives a program privileges, as it would from the original.
    await copyAttributes(original.path, { path: temporary, handle: file });
  }
  await file.writeFile(bytes);

  // Last, since a change of owner and a write both clear the set-user-ID bit.
  if (original && (await file.stat()).mode !== original.stats.mode) await file.chmod(original.stats.mode & 0o7777);
  await file.sync();
}

export async function copyOwner({ path, stats: { uid, gid } }: Original, file: FileHandle): Promise<void> {
  const made = await file.stat();
  if (made.uid === uid && made.gid === gid) return;

  await file.chown(uid, gid).catch(() => {
    throw new ToolError(`${showName(path)} has an owner or group that could not be kept. Nothing was changed.`);
  });
}

/** After a crash, clears what a write left behind and tells whether it happened. `id` is its `execution.id`. */
export async function recoverWrite({ path, before, after }: Evidence, id: string): Promise<Recovered> {
  try {
    await using folder = await openFolder(dirname(path));
    await rm(join(folder.anchor, temporaryName(path, id)), { force: true });
    const now = hashOf(await loadFile(path));

    if (now === after) return "completed";
    return now === before ? "not_started" : "indeterminate";
  } catch (error) {
    // With no folder there is no file. Otherwise the path is now a link, a folder or unreadable, and tells nothing.
    return codeOf(error) === "ENOENT" && before === null ? "not_started" : "indeterminate";
  }
}
