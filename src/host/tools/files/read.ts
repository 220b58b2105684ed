import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { MAX_BYTES, MAX_LINES } from "../output.ts";
import { type Outcome, type Tool, type ToolContext, ToolError } from "../tool.ts";
import { codecOf, EncodingName, looksBinary, NAME_THE_ENCODING } from "./encoding.ts";
import { IMAGE_TYPES, readImage } from "./image.ts";
import { planLook, withNotes } from "./look.ts";
import { FilePath, showName, showPath } from "./names.ts";
import { openFile } from "./open.ts";
import { type Page, type Position, streamText, takePage } from "./page.ts";

const START_BYTES = 8192;
/** A larger file is not read to its end merely to count its lines. */
const MAX_COUNTED_BYTES = 16 * 1024 * 1024;

const Args = z.object({
  path: FilePath,
  offset: z.int().min(0).describe("The first line to read, counting from 1").optional(),
  limit: z.int().min(1).describe("How many lines to read").optional(),
  column: z.int().min(0).describe("Only to go on within a very long line").optional(),
  encoding: EncodingName.optional(),
});
type Args = z.infer<typeof Args>;

export const readTool: Tool<Args> = {
  name: "read",
  category: "info",
  description: `Read a text file or look at an image (PNG, JPEG, GIF, WebP). Text comes in pages of at most ${MAX_LINES} lines or ${MAX_BYTES / 1024} KB; a note in brackets at the end says how to go on.`,
  parameters: Args,
  describe: ({ path, offset }) => `${showName(path)}${offset && offset > 1 ? ` from line ${offset}` : ""}`,
  plan: (args, context) =>
    planLook(args.path, context.boundary, (path, { signal }) => read(path, args, context, signal)),
};

async function read(path: string, args: Args, context: ToolContext, signal: AbortSignal): Promise<Outcome> {
  const name = showPath(path, context.boundary);
  await using file = await openFile(path);
  const { size } = await file.stat();
  const { buffer, bytesRead } = await file.read(Buffer.alloc(START_BYTES), 0, START_BYTES, 0);
  const start = buffer.subarray(0, bytesRead);

  const codec = await codecOf(start, args.encoding);
  const binary = looksBinary(start, codec);
  if (binary || (codec.mark.length === 0 && !isUtf8(start))) {
    const type = await typeOf(start);
    if (type && IMAGE_TYPES.includes(type)) return await readImage(file, name, type, context.images);
    if (binary || type === "application/pdf") {
      const advice = type ? "Use a command that understands it." : 'If it is UTF-16 text, pass "encoding": "utf-16le".';
      throw new ToolError(`${name} is a binary file (${type ?? "unknown type"}, ${size} bytes). ${advice}`);
    }
  }

  const from = { line: args.offset || 1, column: args.column || 1 };
  const maxLines = Math.min(args.limit ?? MAX_LINES, MAX_LINES);
  const page = await takePage(streamText(file, codec, signal), from, maxLines, size <= MAX_COUNTED_BYTES);
  if (page.totalLines === 0) return { state: "completed", text: "[The file is empty.]" };
  if (page.totalLines !== undefined && from.line > page.totalLines) {
    throw new ToolError(`${name} ends at line ${page.totalLines}, before offset ${from.line}.`);
  }

  const notes = describePage(page, from, size);
  if (page.text.includes("\uFFFD") && !(size === bytesRead && codec.preserves(start))) {
    notes.push(`\uFFFD stands for bytes that are not valid ${codec.name}. ${NAME_THE_ENCODING}`);
  }
  return { state: "completed", text: withNotes(page.text, notes) };
}

async function typeOf(start: Buffer): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import("file-type");
  // It throws when the structure that it follows runs past the bytes given.
  const type = await fileTypeFromBuffer(start).catch(() => undefined);
  return type?.mime === "image/apng" ? "image/png" : type?.mime;
}

function describePage({ next, totalLines }: Page, from: Position, size: number): string[] {
  if (!next) return [];

  const whole = totalLines === undefined ? `a file of ${size} bytes` : totalLines;
  return next.column > 1
    ? [`Part of line ${next.line} of ${whole}. Go on with offset=${next.line} column=${next.column}.`]
    : [`Lines ${from.line}-${next.line - 1} of ${whole}. Go on with offset=${next.line}.`];
}
