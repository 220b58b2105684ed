import { z } from "zod";
import { Entry } from "../../../../protocol/entries.ts";
import { type BelayError, usageError } from "../../../../protocol/failure.ts";
import { parseJson } from "../../../../protocol/json.ts";
import { MAX_IMPORT_BYTES, MAX_IMPORT_ENTRIES } from "../../../../protocol/library.ts";
import { isNestedTooDeeply, MAX_ENTRY_NESTING } from "../../../../protocol/nesting.ts";
import type { Text } from "../../../../protocol/phrases/fill.ts";
import { say } from "../../../../protocol/phrases/say.ts";

export const SESSION_VERSION = 3;

const Header = z.object({
  type: z.literal("session"),
  version: z.coerce.number().default(1),
  cwd: z.string().optional(),
});

const NamedEntry = Entry.extend({ id: z.string().min(1) });

const TextBlock = z.object({ type: z.literal("text"), text: z.string() });
const Image = z.object({ type: z.literal("image"), data: z.string(), mimeType: z.string() });
const Thinking = z.object({ type: z.literal("thinking"), thinking: z.string() });
const Call = z.object({ type: z.literal("toolCall"), id: z.string(), name: z.string(), arguments: z.unknown() });

const Content = z.union([z.string(), z.array(z.discriminatedUnion("type", [TextBlock, Image]))]);
export type Content = z.infer<typeof Content>;

const SessionMessage = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content: Content }),
  z.object({
    role: z.literal("assistant"),
    content: z.array(z.discriminatedUnion("type", [TextBlock, Thinking, Call])),
    provider: z.string(),
    model: z.string(),
    usage: z.object({}),
    stopReason: z.string(),
    errorMessage: z.string().optional(),
  }),
  z.object({
    role: z.literal("toolResult"),
    toolCallId: z.string(),
    content: Content,
    isError: z.boolean().optional(),
  }),
  z.object({
    role: z.literal("bashExecution"),
    command: z.string(),
    output: z.string(),
    exitCode: z.number().nullish(),
    cancelled: z.boolean().optional(),
  }),
  z.object({ role: z.literal("custom"), content: Content, display: z.boolean().optional() }),
  z.object({ role: z.enum(["system", "branchSummary", "compactionSummary"]) }),
]);
export type SessionMessage = z.infer<typeof SessionMessage>;

const ParsedEntry = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message"), message: SessionMessage }),
  z.object({ type: z.literal("compaction"), summary: z.string(), firstKeptEntryId: z.string() }),
  z.object({ type: z.literal("branch_summary"), summary: z.string() }),
  z.object({ type: z.literal("custom_message"), content: Content, display: z.boolean().optional() }),
  z.object({ type: z.literal("model_change"), provider: z.string(), modelId: z.string() }),
  z.object({ type: z.literal("thinking_level_change"), thinkingLevel: z.string() }),
  z.object({ type: z.literal("session_info"), name: z.string().optional() }),
]);
export type ParsedEntry = z.infer<typeof ParsedEntry>;

const KNOWN_TYPES = new Set<string>(ParsedEntry.options.map(({ shape }) => shape.type.value));

export interface SessionNode {
  /** As the file has it. */
  entry: Entry;
  /** The fields that Belay reads. Absent for the other kinds of entry, which are only kept. */
  parsed?: ParsedEntry;
  parent?: SessionNode;
  children: SessionNode[];
}

export interface Session {
  cwd?: string;
  /** In the file's order, so the last is the one that Pi would go on from. */
  nodes: SessionNode[];
  notices: Text[];
}

export function checkSessionSize(bytes: number): void {
  if (bytes > MAX_IMPORT_BYTES)
    throw usageError("TOO_LARGE", say("conversations.fileTooLarge", { limit: MAX_IMPORT_BYTES / 2 ** 20 }));
}

/** Only the last line may be broken, as a crash leaves it. */
export function readSession(content: string): Session {
  checkSessionSize(Buffer.byteLength(content));
  const [first, ...lines] = readLines(content);

  const { cwd } = readHeader(first?.text);
  const nodes = new Map<string, SessionNode>();
  const notices: Text[] = [];
  for (const line of lines) {
    const value = parseJson(line.text ?? "");
    if (value !== undefined) addNode(nodes, value, line.number);
    else if (line === lines.at(-1)) notices.push(say("conversations.lastLineCut", { line: line.number }));
    else throw damaged(line.number, say("conversations.notJson"));
  }
  return { cwd, nodes: [...nodes.values()], notices };
}

/** Those that are not blank. A byte-order mark counts as white space. */
function readLines(content: string): { text: string; number: number }[] {
  const lines = [];
  let number = 1;
  let position = 0;

  for (const { 0: text, index } of content.matchAll(/\S[^\r\n]*/g)) {
    if (lines.length > MAX_IMPORT_ENTRIES) {
      throw usageError(
        "TOO_LARGE",
        say("conversations.tooManyEntries", { limit: MAX_IMPORT_ENTRIES.toLocaleString("en") }),
      );
    }
    for (; position < index; position++) {
      if (content[position] === "\n" || (content[position] === "\r" && content[position + 1] !== "\n")) number++;
    }
    lines.push({ text: text.trimEnd(), number });
    position += text.length;
  }
  return lines;
}

function readHeader(text: string | undefined): z.infer<typeof Header> {
  if (text === undefined) throw usageError("BAD_SESSION", say("conversations.emptyFile"));

  const { data: header } = Header.safeParse(parseJson(text ?? ""));
  if (!header) throw usageError("BAD_SESSION", say("conversations.notASession"));
  if (header.version === SESSION_VERSION) return header;

  const hint = header.version < SESSION_VERSION ? say("conversations.openInPi") : say("conversations.update");
  throw usageError(
    "BAD_SESSION",
    say("conversations.sessionVersion", { version: header.version, known: SESSION_VERSION }),
    hint,
  );
}

function addNode(nodes: Map<string, SessionNode>, value: unknown, line: number): void {
  if (isNestedTooDeeply(value, MAX_ENTRY_NESTING)) {
    throw usageError("TOO_LARGE", say("conversations.lineTooDeep", { line, limit: MAX_ENTRY_NESTING }));
  }

  const entry = parse(NamedEntry, value, line);
  if (entry.type === "session") throw damaged(line, say("conversations.secondSession"));
  if (nodes.has(entry.id)) throw damaged(line, say("conversations.sameId"));

  const parent = entry.parentId === null ? undefined : nodes.get(entry.parentId);
  if (entry.parentId !== null && !parent) throw damaged(line, say("conversations.parentMissing"));

  // A message whose type is misspelt must not pass for an entry of some later kind, and vanish.
  const parsed = KNOWN_TYPES.has(entry.type) || "message" in entry ? parse(ParsedEntry, value, line) : undefined;
  const node = { entry, parsed, parent, children: [] };
  parent?.children.push(node);
  nodes.set(entry.id, node);
}

function parse<Value>(schema: z.ZodType<Value>, value: unknown, line: number): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;

  const path = result.error.issues[0]?.path.join(".");
  throw damaged(line, path ? say("conversations.badField", { path }) : say("conversations.notAnObject"));
}

function damaged(line: number, cause: Text): BelayError {
  return usageError(
    "BAD_SESSION",
    say("conversations.lineDamaged", { line, cause }),
    say("conversations.nothingImported"),
  );
}
