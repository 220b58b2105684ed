import { hash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Extra } from "../../../protocol/conversations.ts";
import { BelayError, causeOf, conflict, usageError } from "../../../protocol/failure.ts";
import { MAX_MEMORY_CHARS, type Memory, type MemoryPlace, type MemoryText } from "../../../protocol/memory.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { whileLocked } from "../../base/locks.ts";
import { decodeText, NotTextError } from "../../base/text.ts";

const MAX_FILE_BYTES = 2 ** 20;
const LIST_MARK = /^(?:[-*+•]|\d{1,3}[.)])(?:\s+|$)/;
const HEADING = /^#{1,6}(?:\s|$)/;

/** A memory as it is on the disk. With no `bytes` and no `problem`, it has no file yet. */
export type StoredMemory = Memory & { bytes?: Buffer };

/** The person's folder, also where a draft is a copy of it that lies elsewhere. A folder that Belay made is no project. */
export function projectOf({ workspace, ownWorkspace, draft }: Extra): string | undefined {
  if (draft?.copy) return join(draft.folder, relative(draft.copy, workspace));
  return ownWorkspace ? undefined : workspace;
}

/** The person's, and that of the folder if there is one. `folder` is a real path. */
export function listMemories(home: Home, folder: string | undefined): Memory[] {
  const places: MemoryPlace[] = [{ target: "user" }, ...(folder ? [{ target: "project", folder } as const] : [])];
  return places.map((place) => withoutBytes(readMemory(home, place)));
}

/** What is wrong with the file is told in `problem`, and never thrown. */
export function readMemory(home: Home, place: MemoryPlace): StoredMemory {
  const path = pathOf(home, place);
  const folder = place.target === "project" ? place.folder : undefined;
  const empty = { target: place.target, folder, path, text: "", entries: [], maxChars: MAX_MEMORY_CHARS };

  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return empty;
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES)
      return worded({ ...empty, problem: say("conversations.memoryNotText", { path }) });

    const bytes = readFileSync(path);
    const text = tidy(decodeText(bytes));
    const problem =
      text.length > MAX_MEMORY_CHARS
        ? say("conversations.memoryCut", { path, count: text.length, limit: MAX_MEMORY_CHARS })
        : undefined;
    return worded({ ...empty, bytes, text, entries: text.split("\n").flatMap((line) => entryIn(line) ?? []), problem });
  } catch (error) {
    const problem =
      error instanceof NotTextError
        ? say("system.statement", { subject: path, what: error.text })
        : say("system.cannotRead", { path, cause: causeOf(error) });
    return worded({ ...empty, problem });
  }
}

/** `change` gives the new text. It runs under a lock that other processes respect. */
export function changeMemory(home: Home, place: MemoryPlace, change: (text: string) => string): Promise<Memory> {
  return whileLocked(join(home.locks, "memory.lock"), () => {
    const before = readMemory(home, place);
    const content = contentAfter(before, change);
    try {
      mkdirSync(dirname(before.path), { recursive: true, mode: 0o700 });
      writeFileAtomic.sync(before.path, content, before.bytes ? {} : { mode: 0o600 });
    } catch (error) {
      const message = say("system.cannotSave", { path: before.path, cause: causeOf(error) });
      throw new BelayError({ layer: "config", code: "NOT_SAVED", message });
    }
    return withoutBytes(readMemory(home, place));
  });
}

/** For a folder that has moved. A memory that the new place has already stays, and so does the old file. */
export function carryMemory(home: Home, from: string, to: string): void {
  const [old, now] = [from, to].map((folder) => pathOf(home, { target: "project", folder })) as [string, string];
  if (existsSync(old) && !existsSync(from) && !existsSync(now)) copyFileSync(old, now);
}

/** As the person has edited it. */
export function saveMemory(home: Home, { text, base, ...place }: MemoryText): Promise<Memory> {
  return changeMemory(home, place, (current) => {
    if (base === undefined || tidy(base) === current) return text;
    throw conflict(say("conversations.memoryChanged"), say("conversations.openAgain"));
  });
}

/** What the file would hold. One that is too long may still shrink, and one that cannot be read is left alone. */
export function contentAfter({ text, bytes, problem }: StoredMemory, change: (text: string) => string): string {
  if (problem && !bytes) throw new BelayError({ layer: "config", code: "BAD_MEMORY", message: problem });

  const changed = tidy(change(text).toWellFormed());
  if (changed.includes("\0")) throw usageError("INVALID_INPUT", say("conversations.memoryNul"));
  if (changed.length > MAX_MEMORY_CHARS && changed.length >= text.length) {
    const message = say("conversations.memoryFull", { count: changed.length, limit: MAX_MEMORY_CHARS });
    throw usageError("INVALID_INPUT", say("conversations.shortenMemory", { message }));
  }
  return changed && `${changed}\n`.replaceAll("\n", bytes?.includes("\r\n") ? "\r\n" : "\n");
}

/** A line without its list mark. A heading or a blank line is no entry. */
export function entryIn(line: string): string | undefined {
  const text = line.trim();
  return (!HEADING.test(text) && text.replace(LIST_MARK, "")) || undefined;
}

/** The places of the lines whose entry is these words or, if there are none, holds them. Case and spacing do not count. */
export function findEntries(lines: string[], words: string): number[] {
  const wanted = plain(entryIn(words) ?? words);
  const entries = lines.map((line) => plain(entryIn(line) ?? ""));
  const where = (fits: (entry: string) => boolean): number[] => entries.flatMap((entry, at) => (fits(entry) ? at : []));
  if (!wanted) return [];

  const whole = where((entry) => entry === wanted);
  return whole.length > 0 ? whole : where((entry) => entry.includes(wanted));
}

export function plain(text: string): string {
  return text.normalize().replace(/\s+/g, " ").trim().toLowerCase();
}

function pathOf({ root }: Home, { target, folder }: MemoryPlace): string {
  if (target === "user") return join(root, "memory", "user.md");
  if (!folder) throw usageError("INVALID_INPUT", say("conversations.memoryNeedsFolder"));

  const name = basename(folder)
    .replace(/[^\p{L}\p{N}_-]+/gu, "-")
    .slice(0, 40)
    .toWellFormed();
  return join(root, "memory", "projects", `${name}-${hash("sha256", folder).slice(0, 16)}.md`);
}

function tidy(text: string): string {
  const lines = text.replace(/^\uFEFF/, "").split(/\r\n?|\n/);
  return lines
    .map((line) => line.trimEnd())
    .join("\n")
    .trim();
}

function withoutBytes({ bytes, ...memory }: StoredMemory): Memory {
  return memory;
}
