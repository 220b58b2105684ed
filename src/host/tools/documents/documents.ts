import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { DocumentText, Limits, Problem } from "./parser/exchange.ts";
import type { Parse } from "./parsers.ts";

const MB = 2 ** 20;

const MAX_FILE_BYTES = 100 * MB;
export const LIMITS: Limits = { timeMs: 60_000, memoryBytes: 1024 * MB, unpackedBytes: 256 * MB, characters: 16e6 };

const SPLIT = "Split it, or take out the part that is needed with a command.";

const START_BYTES = 1024;
const ZIP = "PK\x03\x04";
/** The container of the old Office formats, and of the new ones once they are encrypted. */
const COMPOUND = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

/** `message` goes on from the file's name: "is encrypted. …". */
export type Reading = DocumentText | { problem: Problem; message: string };

/**
 * The text of a PDF, XLSX, DOCX or PPTX file, or why there is none. Undefined if the content is something else.
 * The caller decides whether the file may be read, and opens it. Rejects once `signal` is aborted.
 */
export type ReadDocument = (file: FileHandle, signal: AbortSignal) => Promise<Reading | undefined>;

export function createDocumentReader(sandbox: Sandbox, distFolder: string, limits: Limits = LIMITS): ReadDocument {
  const folder = join(distFolder, "documents");
  let parser: Promise<Parse> | undefined;
  const refuse = (problem: Problem): Reading => ({ problem, message: explainProblem(problem, limits) });

  return async (file, signal) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(START_BYTES), 0, START_BYTES, 0);
    if (!mayBeDocument(buffer.subarray(0, bytesRead))) return undefined;
    if ((await file.stat()).size > MAX_FILE_BYTES) return refuse("size");

    const bytes = await file.readFile({ signal });
    if (bytes.toString("latin1", 0, COMPOUND.length) === COMPOUND) {
      const has = (stream: string): boolean => bytes.includes(`${stream}\0`, 0, "utf16le");
      if (has("EncryptedPackage")) return refuse("encrypted");
      return ["WordDocument", "Workbook", "Book", "PowerPoint Document"].some(has) ? refuse("old") : undefined;
    }

    parser ??= import("./parsers.ts").then(({ createParser }) => createParser(sandbox, folder, limits));
    const answer = await (await parser)(bytes, signal);

    if (!("problem" in answer)) return answer;
    return answer.problem === "other" ? undefined : refuse(answer.problem);
  };
}

export function mayBeDocument(firstBytes: Buffer): boolean {
  const start = firstBytes.toString("latin1", 0, START_BYTES);
  return start.startsWith(ZIP) || start.startsWith(COMPOUND) || isPdf(start);
}

/** Other bytes may come before the header, but text that merely mentions one is not a PDF. */
function isPdf(start: string): boolean {
  return /^(\xef\xbb\xbf)?\s*%PDF-\d|%PDF-\d\.\d\s+%[\x80-\xff]{4}/.test(start);
}

export function explainProblem(problem: Problem, limits: Limits): string {
  const messages: Record<Problem, string> = {
    scanned:
      "is a PDF with no text: its pages are scans, pictures or blank. Run OCR on it (such as ocrmypdf), or save its pages as images and read those.",
    encrypted: "is encrypted. It needs a copy that was saved without the password.",
    old: "is in an old binary Office format (.doc, .xls, .xlsb or .ppt). Save it as DOCX, XLSX or PPTX, for example with `soffice --convert-to`.",
    open_document: "is an OpenDocument file. Save it as DOCX, XLSX or PPTX, for example with `soffice --convert-to`.",
    other: "is not a PDF, XLSX, DOCX or PPTX file.",
    broken: "is damaged or incomplete. Get a new copy, or open and save it in the program that made it.",
    time: `took more than ${limits.timeMs / 1000} s to read. ${SPLIT}`,
    memory: `needs more than ${limits.memoryBytes / MB} MB of memory to read. ${SPLIT}`,
    size: `is too large to read: the limits are ${MAX_FILE_BYTES / MB} MB, ${limits.unpackedBytes / MB} MB unpacked and ${limits.characters} characters of text. ${SPLIT}`,
  };
  return messages[problem];
}
