import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { findLibreOffice } from "./libreoffice.ts";
import type { Answer, DocumentText, Job, Limits, Pictures, Problem } from "./parser/exchange.ts";
import type { Parse } from "./parsers.ts";

const MB = 2 ** 20;

export const MAX_FILE_BYTES = 100 * MB;
export const LIMITS: Limits = { timeMs: 60_000, memoryBytes: 1024 * MB, unpackedBytes: 256 * MB, characters: 16e6 };

export const START_BYTES = 1024;
const ZIP = "PK\x03\x04";
/** The container of the old Office formats, and of the new ones once they are encrypted. */
const COMPOUND = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

/** `message` goes on from the file's name: "is encrypted. …". */
type Refusal = { problem: Problem; message: string };
export type Source = FileHandle | Buffer<ArrayBuffer>;
type Reading = DocumentText | Refusal;

/**
 * Decodes files in a confined process. The caller decides whether a file may be read, and opens it. Each method rejects
 * once `signal` is aborted.
 */
export interface Documents {
  /** The text of a PDF, Office or OpenDocument file, or why there is none. Undefined if the content is something else. */
  text(file: Source, signal: AbortSignal): Promise<Reading | undefined>;
  convertImage(bytes: Buffer<ArrayBuffer>, signal: AbortSignal): Promise<Pictures | Refusal>;
  /** Pictures of a PDF's pages, which count from 1. */
  drawPages(pdf: Source, pages: number[], signal: AbortSignal): Promise<Pictures | Refusal>;
  /** Has LibreOffice make a PDF of an Office or OpenDocument file. */
  print(file: FileHandle, signal: AbortSignal): Promise<Buffer<ArrayBuffer> | Refusal>;
}

export function createDocuments(sandbox: Sandbox, distFolder: string, limits: Limits = LIMITS): Documents {
  const folder = join(distFolder, "documents");
  let parser: Promise<Parse> | undefined;
  const refuse = (problem: Problem): Refusal => ({ problem, message: explainProblem(problem, limits) });
  const problemOf = (answer: Answer): Problem => ("problem" in answer ? answer.problem : "broken");

  async function parse(job: Job, bytes: Buffer<ArrayBuffer>, signal: AbortSignal): Promise<Answer> {
    parser ??= import("./parsers.ts").then(({ createParser }) => createParser(sandbox, folder, limits));
    return (await parser)(job, bytes, signal);
  }

  async function text(file: Source, signal: AbortSignal): Promise<Reading | undefined> {
    if (!Buffer.isBuffer(file)) {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(START_BYTES), 0, START_BYTES, 0);
      if (!mayBeDocument(buffer.subarray(0, bytesRead))) return undefined;
      if ((await file.stat()).size > MAX_FILE_BYTES) return refuse("size");
    }

    const bytes = await readWhole(file);
    if (bytes.toString("latin1", 0, COMPOUND.length) === COMPOUND) {
      const has = (stream: string): boolean => bytes.includes(`${stream}\0`, 0, "utf16le");
      if (has("EncryptedPackage")) return refuse("encrypted");
      return ["WordDocument", "Workbook", "Book", "PowerPoint Document"].some(has)
        ? textOfOld(bytes, signal)
        : undefined;
    }

    const answer = await parse({ kind: "text" }, bytes, signal);
    if ("text" in answer) return answer;
    if (problemOf(answer) === "old") return textOfOld(bytes, signal);
    return problemOf(answer) === "other" ? undefined : refuse(problemOf(answer));
  }

  /** So large a program gets a stranger's file only where it is confined, and ends with the parser. */
  function confinedLibreOffice(): ReturnType<typeof findLibreOffice> {
    return sandbox.status.kind === "bubblewrap" ? findLibreOffice() : undefined;
  }

  async function textOfOld(bytes: Buffer<ArrayBuffer>, signal: AbortSignal): Promise<Reading> {
    const found = confinedLibreOffice();
    if (!found) return refuse("old");

    const answer = await parse({ kind: "text", libreOffice: found.program }, bytes, signal);
    return "text" in answer ? answer : refuse(problemOf(answer));
  }

  async function print(file: FileHandle, signal: AbortSignal): Promise<Buffer<ArrayBuffer> | Refusal> {
    // LibreOffice would take anything else for plain text, and print that.
    const reading = (await text(file, signal)) ?? refuse("other");
    if ("problem" in reading) return reading;

    const found = confinedLibreOffice();
    if (!found) return refuse("unprintable");

    const answer = await parse({ kind: "pdf", libreOffice: found.program }, await readWhole(file), signal);
    return "pdf" in answer ? Buffer.from(answer.pdf, "base64") : refuse(problemOf(answer));
  }

  async function draw(job: Job, bytes: Buffer<ArrayBuffer>, signal: AbortSignal): Promise<Pictures | Refusal> {
    const answer = await parse(job, bytes, signal);
    return "images" in answer ? answer : refuse(problemOf(answer));
  }

  return {
    text,
    print,
    convertImage: (bytes, signal) => draw({ kind: "image" }, bytes, signal),
    drawPages: async (file, pages, signal) => draw({ kind: "pages", pages }, await readWhole(file), signal),
  };
}

/** From its start, however often it has been read. */
export async function readWhole(file: Source): Promise<Buffer<ArrayBuffer>> {
  if (Buffer.isBuffer(file)) return file;

  const bytes = Buffer.alloc(Math.min((await file.stat()).size, MAX_FILE_BYTES));
  let length = 0;

  while (length < bytes.length) {
    const { bytesRead } = await file.read(bytes, length, bytes.length - length, length);
    if (bytesRead === 0) break;
    length += bytesRead;
  }
  return bytes.subarray(0, length);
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
  return `${describeProblem(problem, limits)}.`;
}

/** It goes on from the file's name, and has no full stop. */
export function describeProblem(problem: Problem, limits: Limits = LIMITS): Text {
  const { timeMs, memoryBytes, unpackedBytes, characters } = limits;
  const advice = say("conversations.splitDocument");
  const sizes = { file: MAX_FILE_BYTES / MB, unpacked: unpackedBytes / MB, characters };
  const texts: Record<Problem, Text> = {
    encrypted: say("conversations.encrypted"),
    old: say("conversations.oldFormat"),
    unconverted: say("conversations.unconverted"),
    unprintable: say("conversations.unprintable"),
    unprinted: say("conversations.unprinted"),
    other: say("conversations.notADocument"),
    broken: say("conversations.damagedDocument"),
    time: say("conversations.slowDocument", { seconds: timeMs / 1000, advice }),
    memory: say("conversations.heavyDocument", { megabytes: memoryBytes / MB, advice }),
    size: say("conversations.largeDocument", { ...sizes, advice }),
  };
  return texts[problem];
}
