import { isUtf8 } from "node:buffer";
import { fstatSync, readSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { z } from "zod";
import { say } from "../../../protocol/phrases/say.ts";
import { explainProblem, LIMITS, mayBeDocument } from "../documents/documents.ts";
import type { DocumentText } from "../documents/parser/exchange.ts";
import { MAX_BYTES, MAX_LINES, startOf } from "../output.ts";
import { type Outcome, type Tool, ToolError } from "../tool.ts";
import { IMAGE_TYPES, readImage, type Viewer } from "./image.ts";
import { FilePath, showName, showPath } from "./names.ts";
import { openFile } from "./open.ts";
import { choosePages, type OpenPdf, showPages, showPrinted } from "./pages.ts";
import { planRead, type ReadCall, withNotes } from "./reading.ts";
import type { Codec } from "./text.ts";
import {
  codecOf,
  EncodingName,
  flatten,
  lineAt,
  lineEndsIn,
  looksBinary,
  NAME_THE_ENCODING,
  sliceWhole,
} from "./text.ts";

const START_BYTES = 8192;
const SMALL_FILE_BYTES = 256 * 1024;
/** A larger file is not read to its end merely to count its lines. */
const MAX_COUNTED_BYTES = 16 * 1024 * 1024;

const MAX_LISTED = 40;
const UNITS = { pdf: "page", xlsx: "sheet", pptx: "slide", docx: "heading" };

const CHUNK_BYTES = 256 * 1024;

const Args = z.object({
  path: FilePath,
  offset: z.int().describe("First line, from 1").optional(),
  limit: z.int().min(1).optional(),
  page: z.int().min(0).describe("First page, sheet or slide").optional(),
  asImage: z.boolean().describe("See that page as a picture").optional(),
  column: z.int().min(0).optional(),
  encoding: EncodingName.optional(),
});
type Args = z.infer<typeof Args>;

type Call = ReadCall & Viewer;

/** Both count from 1. */
type Position = { line: number; column: number };
/** Where a page of the named file starts, and how much it may hold. */
type Wanted = Position & { name: string; maxLines: number; maxBytes: number };

type Pieces = AsyncIterable<string> | string[];

interface Page {
  text: string;
  /** Where the next page starts, if the file goes on. */
  next?: Position;
  /** Known if the file was read to its end. */
  totalLines?: number;
}

export const readTool: Tool<Args> = {
  name: "read",
  category: "info",
  description: "Read a text file, a document (PDF, Office) or an image.",
  parameters: Args,
  rare: ["column", "encoding"],
  short: { description: "Read a file, document or image, from the line offset.", parameters: ["path", "offset"] },
  describe: ({ path, offset, page }) => {
    if (offset && offset > 1) return say("approvals.fromLine", { path: showName(path), line: offset });
    return page ? say("approvals.fromPage", { path: showName(path), page }) : showName(path);
  },
  plan: (args, { boundary, images, documents }) =>
    planRead(args.path, boundary, (path, call) => readFile(path, args, { ...call, images, documents })),
};

export async function readFile(path: string, args: Args, call: Call): Promise<Outcome> {
  const { signal, maxBytes = MAX_BYTES } = call;
  const name = showPath(path, call.boundary);
  const maxLines = Math.min(args.limit ?? MAX_LINES, MAX_LINES);
  const wanted = { name, line: args.offset || 1, column: args.column || 1, maxLines, maxBytes };
  await using file = await openFile(path);

  // A small file is taken at once, which is quicker than a trip to another thread.
  const { size } = fstatSync(file.fd);
  const room = Math.max(size < SMALL_FILE_BYTES ? size + 1 : 0, START_BYTES);
  const buffer = Buffer.alloc(room);
  const bytesRead = readSync(file.fd, buffer, 0, room, 0);
  const whole = bytesRead === size && size < room ? buffer.subarray(0, size) : undefined;
  const start = buffer.subarray(0, Math.min(bytesRead, START_BYTES));

  const document = mayBeDocument(start) && (await call.documents.text(file, signal));
  if (document && "problem" in document) throw new ToolError(`${name} ${document.message}`);
  if (document && args.asImage && document.kind !== "pdf") return await showPrinted(file, name, args.page, call);
  if (document) return await showDocument(document, wanted, args, { ...call, file });

  const codec = await codecOf(start, args.encoding);
  const binary = looksBinary(start, codec);
  if (binary || (codec.mark.length === 0 && !isUtf8(start))) {
    const type = await typeOf(start);
    // Text in an old encoding may start as some rare type of image does.
    const isImage = type && (binary ? type.startsWith("image/") : IMAGE_TYPES.includes(type) && type !== "image/bmp");
    if (isImage) return await readImage(file, name, type, call);
    if (binary) {
      if (!type && /\.(pdf|xlsx|docx|pptx|od[tsp])$/i.test(path))
        throw new ToolError(`${name} ${explainProblem("broken", LIMITS)}`);

      const advice = type
        ? "Use a command that understands it."
        : 'If it is UTF-16 or UTF-32 text, pass "encoding", such as "utf-16le".';
      throw new ToolError(`${name} is a binary file (${type ?? "unknown type"}, ${size} bytes). ${advice}`);
    }
  }

  const pieces = (): Pieces => (whole ? [flatten(codec.decode(whole))] : streamText(file, codec, signal));
  if (wanted.line < 0) wanted.line = await lineFromEnd(pieces(), wanted);
  const page = await takePage(pieces(), wanted, size <= MAX_COUNTED_BYTES);
  if (page.totalLines === 0) return { state: "completed", text: "[The file is empty.]" };

  const notes = describePage(page, wanted, size);
  if (!page.next && (args.offset ?? 0) < 0) notes.push(`From line ${wanted.line} to the end.`);
  if (page.text.includes("\uFFFD") && !(whole && codec.preserves(whole))) {
    notes.push(`\uFFFD stands for bytes that are not valid ${codec.name}. ${NAME_THE_ENCODING}`);
  }
  return { state: "completed", text: withNotes(page.text, notes) };
}

async function showDocument(document: DocumentText, wanted: Wanted, args: Args, pdf: OpenPdf): Promise<Outcome> {
  const { kind, parts, text } = document;
  if (text === "") return { state: "completed", text: "[The document has no text.]" };

  if (wanted.line < 0)
    return await showDocument(document, { ...wanted, line: await lineFromEnd([text], wanted) }, args, pdf);

  // An offset past the first line comes from a note, so it wins over a page that was merely left in the call.
  const part = args.page ?? 0;
  const line = part > 0 && wanted.line === 1 ? parts[part - 1]?.line : wanted.line;
  if (line === undefined) throw new ToolError(`${wanted.name} has no ${UNITS[kind]} ${part}: it has ${parts.length}.`);

  const { pages, endLine } = choosePages(document, line, args.asImage, pdf);
  const from = { ...wanted, line, maxLines: Math.min(wanted.maxLines, endLine - line) };
  const page = await takePage([text], from, true);
  const shown = pages.filter((number) => (parts[number - 1]?.line ?? 0) < (page.next?.line ?? Infinity));
  const { images, notes } = await showPages(shown, pdf);

  notes.push(...describePage(page, from, text.length));
  if (page.next || line > 1) notes.push(...describeParts(document, line));
  return { state: "completed", text: withNotes(page.text, notes), ...(images.length > 0 && { images }) };
}

async function typeOf(start: Buffer): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import("file-type");
  // It throws when the structure that it follows runs past the bytes given.
  return (await fileTypeFromBuffer(start).catch(() => undefined))?.mime;
}

function describePage({ next, totalLines }: Page, from: Position, size: number): string[] {
  if (!next) return [];

  const whole = totalLines === undefined ? `a file of ${size} bytes` : totalLines;
  return next.column > 1
    ? [`Part of line ${next.line} of ${whole}. Go on with offset=${next.line} column=${next.column}.`]
    : [`Lines ${from.line}-${next.line - 1} of ${whole}. Go on with offset=${next.line}.`];
}

/** Tells a reader who has seen only some of a document, from `line` on, how to reach the rest. */
function describeParts({ kind, parts }: DocumentText, line: number): string[] {
  if (parts.length < 2) return [];

  const unit = UNITS[kind];
  const current = parts.findLastIndex((part) => part.line <= line) + 1 || 1;
  const notes = [`This starts at ${unit} ${current} of ${parts.length}; page=N starts at ${unit} N.`];

  if (kind !== "pdf" && line === 1) {
    const listed = parts.slice(0, MAX_LISTED).map((part) => `${JSON.stringify(part.title)} offset=${part.line}`);
    notes.push(`Contents: ${listed.join(", ")}${parts.length > MAX_LISTED ? " and more" : ""}.`);
  }
  return notes;
}

/** A file's text in pieces, without its byte-order mark and with every line end as LF. */
async function* streamText(file: FileHandle, codec: Codec, signal: AbortSignal): AsyncGenerator<string> {
  const decoder = codec.decoder();
  let position = codec.mark.length;
  let lineEnds: RegExp | undefined;
  let held = "";

  for (let ended = false; !ended; ) {
    signal.throwIfAborted();
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
    position += bytesRead;
    ended = bytesRead === 0;

    const decoded = held + (ended ? (decoder.end() ?? "") : decoder.write(buffer.subarray(0, bytesRead)));
    // A last CR waits for the next piece, which may begin with its LF.
    held = !ended && decoded.endsWith("\r") ? "\r" : "";
    const text = held ? decoded.slice(0, -1) : decoded;

    lineEnds ??= lineEndsIn(text);
    yield text.includes("\r") ? text.replace(lineEnds, "\n") : text;
  }
}

/** A negative line counts from the end, as with `tail`. */
async function lineFromEnd(pieces: Pieces, wanted: Wanted): Promise<number> {
  const { totalLines = 0 } = await takePage(pieces, { ...wanted, line: 1, column: 1 }, true);
  return Math.max(totalLines + wanted.line + 1, 1);
}

/** Takes one page in bounded memory. With `countAll` it reads on to the end, to count the lines. */
async function takePage(pieces: Pieces, from: Wanted, countAll: boolean): Promise<Page> {
  let line = 1;
  let open = false;
  let columnsToSkip = from.column - 1;
  let taken = "";

  for await (const piece of pieces) {
    let start = 0;
    while (line < from.line && start < piece.length) {
      const end = piece.indexOf("\n", start);
      start = end === -1 ? piece.length : end + 1;
      if (end !== -1) line++;
    }

    let rest = piece.slice(start);
    if (columnsToSkip > 0) {
      const lineEnd = rest.indexOf("\n");
      const skipped = Math.min(columnsToSkip, lineEnd === -1 ? rest.length : lineEnd);
      columnsToSkip = lineEnd === -1 ? columnsToSkip - skipped : 0;
      rest = sliceWhole(rest, skipped, rest.length);
    }

    if (taken.length <= from.maxBytes) taken += rest;
    else if (!countAll) return cutPage(taken, from);
    line += lineAt(rest, rest.length) - 1;
    if (piece !== "") open = !piece.endsWith("\n");
  }

  const totalLines = open ? line : line - 1;
  if (totalLines > 0 && from.line > totalLines) {
    throw new ToolError(`${from.name} ends at line ${totalLines}, before offset ${from.line}.`);
  }
  return { ...cutPage(taken, from), totalLines };
}

function cutPage(taken: string, { maxLines, maxBytes, ...from }: Wanted): Page {
  const fitting = startOf(Buffer.from(sliceWhole(taken, 0, maxBytes + 2)), maxBytes, maxLines).toString();
  if (fitting.length === taken.length) return { text: fitting };

  // A line is split over pages only if it is too long for a page of its own.
  const text = fitting.slice(0, fitting.lastIndexOf("\n") + 1);
  if (text === "") return { text: fitting, next: { line: from.line, column: from.column + fitting.length } };
  return { text, next: { line: from.line + lineAt(text, text.length) - 1, column: 1 } };
}
