import type { FileHandle } from "node:fs/promises";
import type { Documents } from "../documents/documents.ts";
import type { DocumentText, Problem } from "../documents/parser/exchange.ts";
import { codeOf } from "./names.ts";
import { openFile } from "./open.ts";

/** For all of a folder's documents. Their text is remembered, so the next search gets further. */
const TIME_MS = 15_000;
const AT_ONCE = 2;
const MAX_NAMED = 10;
const START_BYTES = 8192;

/** Also of formats that cannot be read, so that the search can say that it left them out. */
const EXTENSIONS =
  "pdf docx docm dotx xlsx xlsm xltx pptx pptm ppsx doc xls xlsb ppt odt ods odp epub pages numbers msg";
const anyCase = (word: string): string => word.replace(/./g, (letter) => `[${letter}${letter.toUpperCase()}]`);

/** Defines ripgrep's file type `document`. Unlike a glob, a type brings back nothing that is ignored. */
export const DOCUMENT_TYPE = EXTENSIONS.split(" ").map((extension) => `--type-add=document:*.${anyCase(extension)}`);

const REASONS: Record<Problem, string> = {
  encrypted: "encrypted",
  old: "an old Office format",
  unprintable: "not drawn",
  unprinted: "not drawn",
  unconverted: "encrypted or damaged",
  other: "a format that cannot be read",
  broken: "damaged",
  time: "too slow to read",
  memory: "too large",
  size: "too large",
};

/** A file's path, and the name under which the model knows it. */
export type Named = { path: string; name: string };

export interface DocumentSearch {
  documents: Documents;
  signal: AbortSignal;
  /** Searches a document's text, or else a file that only has a document's name. Returns whether it wants more. */
  search(name: string, source: DocumentText | FileHandle): Promise<boolean>;
}

/** Returns notes on what it did not search. */
export async function searchDocuments(
  files: Named[],
  { documents, signal, search }: DocumentSearch,
): Promise<string[]> {
  const timeout = AbortSignal.timeout(TIME_MS);
  const skipped: string[] = [];
  const late: string[] = [];

  async function load({ path, name }: Named): Promise<DocumentText | "text" | undefined> {
    try {
      timeout.throwIfAborted();
      await using file = await openFile(path);
      const reading = await documents.text(file, AbortSignal.any([signal, timeout]));
      if (reading && "text" in reading) return reading;
      if (!reading && !(await isBinary(file))) return "text";
      skipped.push(`${name} (${REASONS[reading?.problem ?? "other"]})`);
    } catch (error) {
      signal.throwIfAborted();
      if (timeout.aborted) late.push(name);
      else skipped.push(`${name} (${codeOf(error) ?? (error as Error).message})`);
    }
    return undefined;
  }

  for (let start = 0, wantsMore = true; wantsMore && start < files.length; start += AT_ONCE) {
    const batch = await Promise.all(
      files.slice(start, start + AT_ONCE).map(async (file) => ({ ...file, content: await load(file) })),
    );

    for (const { path, name, content } of batch) {
      if (!content || !wantsMore) continue;
      if (content === "text") {
        await using file = await openFile(path);
        wantsMore = await search(name, file);
      } else {
        skipped.push(...describeScans(name, content));
        wantsMore = await search(name, content);
      }
    }
  }

  const advice = "Search again to go further, or give one of them as path.";
  return [
    ...describeSkipped(skipped.sort()),
    ...(late.length > 0 ? [`Not searched within ${TIME_MS / 1000} seconds: ${list(late)}. ${advice}`] : []),
  ];
}

export function describeScans(name: string, { parts }: DocumentText): string[] {
  const pages = parts.flatMap(({ scanned }, index) => (scanned ? String(index + 1) : []));
  if (pages.length === 0) return [];
  return [`${name} (${pages.length === parts.length ? "a scan" : `scanned pages: ${list(pages)}`})`];
}

export function describeSkipped(skipped: string[]): string[] {
  return skipped.length > 0 ? [`Not searched: ${list(skipped)}.`] : [];
}

/** With the same lines. "CO2" finds it however it is set, and a highlight does not cut a phrase. */
export function searchableText({ text }: DocumentText): Buffer {
  return Buffer.from(text.replace(/<\/?(sub|mark)>/g, "").replace(/[\u00a0\u202f]/g, " "));
}

/** The page, sheet or slide on which a line lies, to go before its text. */
export function placeOf({ kind, parts }: DocumentText, line: number): string {
  const part = kind === "docx" ? undefined : parts.findLast((candidate) => candidate.line <= line);
  return part ? `[${part.title}] ` : "";
}

async function isBinary(file: FileHandle): Promise<boolean> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(START_BYTES), 0, START_BYTES, 0);
  return buffer.subarray(0, bytesRead).includes(0);
}

function list(items: string[]): string {
  const more = items.length - MAX_NAMED;
  return items.slice(0, MAX_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
