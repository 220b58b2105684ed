import { z } from "zod";
import { type Tool, ToolError } from "../tool.ts";
import { FilePath, showName } from "./names.ts";
import { type Change, planChange, Text } from "./save.ts";
import type { Codec } from "./text.ts";
import { codecNamed, codecOf, EncodingName, isAscii, looksBinary, NAME_THE_ENCODING, NOT_TEXT } from "./text.ts";

const BYTE_ORDER_MARK = "\uFEFF";

const Args = z.strictObject({
  path: FilePath,
  content: Text,
  encoding: EncodingName.optional(),
  lineEnds: z.enum(["lf", "crlf"]).optional(),
});
type Args = z.infer<typeof Args>;

export const writeTool: Tool<Args> = {
  name: "write",
  category: "edit",
  description: "Create a file and its folders, or replace all of it. To change a part, use edit.",
  parameters: Args,
  short: { description: "Create a file, or replace all of it.", parameters: ["path", "content"] },
  describe: ({ path }) => showName(path),
  plan: (args, { boundary }) => planChange(args.path, boundary, "Wrote", (bytes, name) => write(bytes, name, args)),
};

async function write(existing: Buffer | undefined, name: string, args: Args): Promise<Change> {
  const old = existing ?? Buffer.alloc(0);
  const oldCodec = await codecOf(old, args.encoding);
  if (!args.encoding) requireKnownEncoding(old, oldCodec, name, args.content);

  const named = args.encoding ? await codecNamed(args.encoding) : oldCodec;
  const codec = old.length > 0 && named.name === oldCodec.name ? oldCodec : named;

  const before = oldCodec.decode(old);
  const content =
    codec.mark.length > 0 && args.content.startsWith(BYTE_ORDER_MARK) ? args.content.slice(1) : args.content;
  const after = args.lineEnds
    ? content.replace(/\r?\n/g, args.lineEnds === "lf" ? "\n" : "\r\n")
    : withLineEndsOf(before, content);

  const notes = describeLineEndChange(before, after);
  if (args.encoding || codec.mark.length > 0) {
    notes.push(`Stored as ${codec.name}${codec.mark.length > 0 ? " with a byte-order mark" : ""}.`);
  }
  return { bytes: codec.encode(after), before, after, notes };
}

function requireKnownEncoding(old: Buffer, codec: Codec, name: string, content: string): void {
  if (looksBinary(old, codec)) throw new ToolError(`${name} ${NOT_TEXT} To replace it, pass "encoding".`);
  if (codec.mark.length === 0 && !isAscii(content) && !codec.preserves(old)) {
    throw new ToolError(`${name} is not valid UTF-8. ${NAME_THE_ENCODING} Pass utf-8 to convert it.`);
  }
}

function describeLineEndChange(before: string, after: string): string[] {
  const was = describeLineEnds(before);
  const is = describeLineEnds(after);
  if (!was || !is) return [];
  if (was !== is) return [`Line ends change from ${was} to ${is}.`];
  return is === "LF" ? [] : [`Its ${is} line ends are kept.`];
}

/** Gives `content` the line ends of `old`. Where those are mixed, a known line keeps its own, and a new one gets the usual. */
function withLineEndsOf(old: string, content: string): string {
  const kind = describeLineEnds(old);
  if (kind === undefined || kind === "LF") return content;
  if (kind !== "mixed") return content.replace(/\r?\n/g, kind === "CR" ? "\r" : "\r\n");

  const oldLines = old.split("\n").slice(0, -1);
  const usual = oldLines.filter((line) => line.endsWith("\r")).length * 2 > oldLines.length ? "\r" : "";
  const known = Map.groupBy(oldLines.toReversed(), (line) => line.replace(/\r$/, ""));

  const lines = content.split(/\r?\n/);
  const last = lines.pop();
  return [...lines.map((line) => known.get(line)?.pop() ?? line + usual), last].join("\n");
}

function describeLineEnds(text: string): "LF" | "CRLF" | "CR" | "mixed" | undefined {
  if (!text.includes("\n")) return text.includes("\r") ? "CR" : undefined;
  if (!text.includes("\r\n")) return "LF";
  return /(?<!\r)\n/.test(text) ? "mixed" : "CRLF";
}
