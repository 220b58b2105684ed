import type { FileHandle } from "node:fs/promises";
import { startOf } from "../output.ts";
import type { Codec } from "./encoding.ts";
import { lineAt, lineEndsIn, sliceWhole } from "./lines.ts";

const CHUNK_BYTES = 256 * 1024;

/** Both count from 1. */
export interface Position {
  line: number;
  column: number;
}

export interface PageSize {
  maxLines: number;
  maxBytes: number;
}

export interface Page {
  text: string;
  /** Where the next page starts, if the file goes on. */
  next?: Position;
  /** Known if the file was read to its end. */
  totalLines?: number;
}

/** A file's text in pieces, without its byte-order mark and with every line end as LF. */
export async function* streamText(file: FileHandle, codec: Codec, signal: AbortSignal): AsyncGenerator<string> {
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

/** Takes one page in bounded memory. With `countAll` it reads on to the end, to count the lines. */
export async function takePage(
  pieces: AsyncIterable<string> | string[],
  from: Position,
  size: PageSize,
  countAll: boolean,
): Promise<Page> {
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

    if (taken.length <= size.maxBytes) taken += rest;
    else if (!countAll) return cutPage(taken, from, size);
    line += lineAt(rest, rest.length) - 1;
    if (piece !== "") open = !piece.endsWith("\n");
  }
  return { ...cutPage(taken, from, size), totalLines: open ? line : line - 1 };
}

function cutPage(taken: string, from: Position, { maxLines, maxBytes }: PageSize): Page {
  const fitting = startOf(Buffer.from(sliceWhole(taken, 0, maxBytes + 2)), maxBytes, maxLines).toString();
  if (fitting.length === taken.length) return { text: fitting };

  // A line is split over pages only if it is too long for a page of its own.
  const text = fitting.slice(0, fitting.lastIndexOf("\n") + 1);
  if (text === "") return { text: fitting, next: { line: from.line, column: from.column + fitting.length } };
  return { text, next: { line: from.line + lineAt(text, text.length) - 1, column: 1 } };
}
