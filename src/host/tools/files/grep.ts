import { type FileHandle, lstat } from "node:fs/promises";
import { join, relative } from "node:path";
import { z } from "zod";
import { say } from "../../../protocol/phrases/say.ts";
import { spellBytes } from "../../base/byte-paths.ts";
import type { Documents } from "../documents/documents.ts";
import type { DocumentText } from "../documents/parser/exchange.ts";
import { type Outcome, type Tool, ToolError } from "../tool.ts";
import {
  DOCUMENT_TYPE,
  describeScans,
  describeSkipped,
  type Named,
  placeOf,
  searchableText,
  searchDocuments,
} from "./grep-documents.ts";
import { isOffLimits, SystemText, showName, showPath } from "./names.ts";
import { openFile, openFolder } from "./open.ts";
import { listing, planRead, type ReadCall } from "./reading.ts";
import { globFilter, IGNORED_NOTE, IncludeIgnored, ripgrep, type Source, walkFlags, watchWalk } from "./ripgrep.ts";
import { EncodingName, sliceWhole } from "./text.ts";

const DEFAULT_LIMIT = 100;
const MAX_LIMIT = 5000;
const MAX_PRINTED_LINES = 20_000;
const MAX_LINE_LENGTH = 500;

const AS_ALTERNATIVES =
  'Nothing matched with \\| as the sign itself, so it was taken as "or", which here is a plain |.';
const AS_SIGN = 'Here \\| is the sign itself. For "or", write a plain |.';

const Args = z.object({
  pattern: SystemText.min(1),
  path: SystemText.optional(),
  glob: SystemText.describe("Such as *.ts").optional(),
  ignoreCase: z.boolean().optional(),
  literal: z.boolean().optional(),
  context: z.int().min(0).max(1000).optional(),
  limit: z.int().min(1).optional(),
  includeIgnored: IncludeIgnored.optional(),
  encoding: EncodingName.optional(),
});
type Args = z.infer<typeof Args>;

/** ripgrep gives text that is not UTF-8 as base64. */
type Data = { text: string } | { bytes: string };
type Line = { lines: Data; line_number: number; submatches: { start: number }[] };
type Message =
  | { type: "begin"; data: { path: Data } }
  | { type: "match" | "context"; data: Line }
  | { type: "end" }
  | { type: "summary" };

type Found = { lines: string[]; notes: string[] };

/** No name for a file that is to be left out. */
type NameOf = (path: string) => string | undefined;

export const grepTool: Tool<Args> = {
  name: "grep",
  category: "info",
  description: "Search files and documents for a regular expression. Skips what .gitignore names.",
  parameters: Args,
  rare: ["encoding"],
  short: { description: "Search in files for a regular expression.", parameters: ["pattern", "path"] },
  describe: ({ pattern, path }) =>
    path ? say("approvals.patternIn", { pattern: showName(pattern), path: showName(path) }) : showName(pattern),
  plan: (args, { boundary, documents }) =>
    planRead(args.path, boundary, (path, call) => grep(path, args, call, documents)),
};

async function grep(root: string, args: Args, call: ReadCall, documents: Documents): Promise<Outcome> {
  let { lines, notes } = await findLines(root, args, call, documents);

  if (lines.length === 0 && !args.literal && args.pattern.includes("\\|")) {
    const pattern = withAlternatives(args.pattern);
    if (pattern) ({ lines, notes } = await findLines(root, { ...args, pattern }, call, documents));
    notes.unshift(pattern ? AS_ALTERNATIVES : AS_SIGN);
  }
  return listing(lines.length > 0 ? lines : ["No matches."], [...new Set(notes)], call);
}

/** GNU grep's `a\|b` and `\(a\|b\)` in ripgrep's syntax. Nothing where the sign itself is meant, as in `a \|\| b`. */
function withAlternatives(pattern: string): string | undefined {
  const choices = pattern.split("\\|");
  const isChoice = (choice: string): boolean => !/^[*+?{]|\||\\$/.test(choice) && !/^(?:[\s^$.*+?]|\\s)*$/.test(choice);
  if (!choices.every(isChoice) || pattern.includes(" \\| ")) return undefined;
  return choices.join("|").replace(/\\\(([^()|]+(?:\|[^()|]+)+)\\\)/g, "($1)");
}

async function findLines(root: string, args: Args, call: ReadCall, documents: Documents): Promise<Found> {
  const { boundary, signal } = call;
  const limit = Math.min(args.limit ?? DEFAULT_LIMIT, MAX_LIMIT);
  const lines: string[] = [];
  const notes: string[] = [];
  let matches = 0;
  let isFull = false;

  async function run(source: Source, flags: string[], nameOf: NameOf, document?: DocumentText): Promise<void> {
    let name: string | undefined;

    function take(record: string | undefined): boolean {
      const message = record === undefined ? undefined : (JSON.parse(record) as Message);
      if (message?.type === "begin") {
        name = nameOf(spellBytes(bytesOf(message.data.path)));
        return true;
      }
      if (name === undefined || message?.type === "end" || message?.type === "summary") return true;

      if (message?.type !== "context") matches++;
      isFull = matches > limit || lines.length >= MAX_PRINTED_LINES;
      if (isFull) return false;

      const mark = message?.type === "context" ? "-" : ":";
      const place = message && document ? placeOf(document, message.data.line_number) : "";
      const found = message
        ? `${message.data.line_number}${mark} ${place}${excerpt(message.data)}`
        : " (a line too long to show)";
      lines.push(`${name}${mark}${found}`);
      return true;
    }

    notes.push(
      ...(await ripgrep({ flags: [...searchFlags(args, limit), ...flags], source, separator: "\n", signal, take })),
    );
  }

  async function search(name: string, source: DocumentText | FileHandle): Promise<boolean> {
    if ("fd" in source) await run(source.fd, [], () => name);
    else await run(searchableText(source), ["--encoding=utf-8", "--text"], () => name, source);
    return !isFull;
  }

  if ((await lstat(root)).isDirectory()) {
    await using folder = await openFolder(root);
    const wanted = args.glob ? await globFilter(args.glob, root) : () => true;
    const walk = [...walkFlags(root, boundary, args.includeIgnored), ...DOCUMENT_TYPE];
    const nameOf: NameOf = (found) => {
      const path = join(root, found);
      return isOffLimits(boundary, path, "grep") || !wanted(relative(root, path))
        ? undefined
        : showPath(path, boundary);
    };

    // A file in a folder that has just changed is opened safely and searched again. So are all after it, for the order.
    const isSteady = watchWalk(root, folder);
    const again: Named[] = [];
    await run(folder.anchor, [...walk, "--type-not=document"], (found) => {
      const [name, path] = [nameOf(found), join(root, found)];
      if (name === undefined || (again.length === 0 && isSteady(path))) return name;
      again.push({ path, name });
      return undefined;
    });
    for (const { path, name } of again) {
      await using file = await openFile(path).catch(() => undefined);
      if (file && !(await search(name, file))) break;
    }

    if (!isFull) {
      const files: Named[] = [];
      const take = (found = ""): boolean => {
        const name = nameOf(found);
        if (name !== undefined) files.push({ path: join(root, found), name });
        return true;
      };
      const flags = ["--files", "--null", ...walk, "--type=document"];
      notes.push(...(await ripgrep({ flags, source: folder.anchor, separator: "\0", signal, take })));
      notes.push(...(await searchDocuments(files, { documents, signal, search })));
    }
    if (lines.length === 0 && !args.includeIgnored) notes.push(IGNORED_NOTE);
  } else if (!isOffLimits(boundary, root, "grep")) {
    await using file = await openFile(root);
    const name = showPath(root, boundary);
    const document = await documents.text(file, signal);
    if (document && "problem" in document) throw new ToolError(`Not searched: ${name} ${document.message}`);

    await search(name, document ?? file);
    if (document) notes.push(...describeSkipped(describeScans(name, document)));
  }

  if (isFull)
    notes.push(`There is more than these ${Math.min(matches, limit)} matches. Narrow the search or raise limit.`);
  return { lines, notes };
}

function searchFlags({ pattern, literal, ignoreCase, context, encoding }: Args, limit: number): string[] {
  return [
    "--json",
    "--crlf",
    `--max-count=${limit + 1}`,
    `--context=${context ?? 0}`,
    `--encoding=${encoding || "auto"}`,
    ...(literal ? ["--fixed-strings"] : []),
    ...(ignoreCase ? ["--ignore-case"] : []),
    `--regexp=${pattern}`,
  ];
}

function bytesOf(data: Data): Buffer {
  return "text" in data ? Buffer.from(data.text) : Buffer.from(data.bytes, "base64");
}

/** Of a long line, the part around its first match. */
function excerpt({ lines, submatches }: Line): string {
  const bytes = bytesOf(lines);
  const text = bytes.toString().replace(/\r?\n$/, "");
  if (text.length <= MAX_LINE_LENGTH) return text;

  const matchStart = bytes.toString("utf8", 0, submatches[0]?.start ?? 0).length;
  const start = Math.max(0, matchStart - MAX_LINE_LENGTH / 4);
  const part = sliceWhole(text, start, MAX_LINE_LENGTH);
  return `${start > 0 ? "…" : ""}${part}${start + MAX_LINE_LENGTH < text.length ? "…" : ""}`;
}
