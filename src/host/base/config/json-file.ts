import { readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Node, ParseError } from "jsonc-parser";
import {
  applyEdits,
  findNodeAtLocation,
  getNodeValue,
  modify,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import writeFileAtomic from "write-file-atomic";
import type { z } from "zod";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import { MAX_NESTING } from "../../../protocol/nesting.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../home.ts";
import { tryLock } from "../locks.ts";
import { decodeText, NotTextError } from "../text.ts";
import { invalidInput } from "./invalid-input.ts";
import { explainIssues } from "./mistakes.ts";

const LOCK_WAIT_MS = 5000;
const COARSEST_TICK_MS = 2100;
const MAX_CHARS = 2_000_000;

const SYNTAX_MISTAKES: Record<string, Text> = {
  InvalidSymbol: say("system.jsonSymbol"),
  PropertyNameExpected: say("system.jsonName"),
  ValueExpected: say("system.jsonValue"),
  ColonExpected: say("system.jsonColon"),
  CommaExpected: say("system.jsonComma"),
  CloseBraceExpected: say("system.jsonBrace"),
  CloseBracketExpected: say("system.jsonBracket"),
  EndOfFileExpected: say("system.jsonEnd"),
  UnexpectedEndOfComment: say("system.jsonComment"),
  UnexpectedEndOfString: say("system.jsonQuote"),
  InvalidEscapeCharacter: say("system.jsonBackslash"),
  InvalidUnicode: say("system.jsonBackslash"),
  InvalidCharacter: say("system.jsonControl"),
};

/** Sets the value at a path, making the objects on the way. `undefined` removes it. */
export interface Change {
  /** jsonc-parser 3.3 spoils a list whose last item it removes, so a list that shrinks is replaced whole. */
  path: (string | number)[];
  value?: unknown;
  /** In place of a value: its key gets this name, and keeps its place and its comments. */
  rename?: string;
}

/** A file that both the person and Belay write. Both methods throw a `BelayError` of layer `config`. */
export interface JsonFile<Value> {
  /** What the file says now. The object stays the same until the file changes; do not alter it. */
  current(): Value;
  /**
   * Applies the changes atomically, keeping the rest as it was written. `plan` runs under a lock that other processes
   * respect. Nothing is written if the file has a mistake, or would have one afterwards.
   */
  update(plan: (current: Value) => Change[]): Value;
}

export function openJsonFile<Value>(
  home: Home,
  file: string,
  schema: z.ZodType<Value>,
  mode?: number,
): JsonFile<Value> {
  let last: { text: string; value: Value; stamp?: string } | undefined;

  function load(): { text: string; value: Value } {
    const stamp = stampOf(file);
    if (stamp && stamp === last?.stamp) return last;

    const text = readText(file);
    last = { text, stamp, value: last?.text === text ? last.value : parseDocument(file, text, schema) };
    return last;
  }

  function update(plan: (current: Value) => Change[]): Value {
    // A stand-in home shares the person's keys, and so must share their lock.
    const locks = dirname(file) === home.standsInFor ? join(home.standsInFor, "locks") : home.locks;
    using lock = tryLock(join(locks, `${basename(file)}.lock`), "exclusive", LOCK_WAIT_MS);
    if (!lock) {
      const message = say("system.fileBusy", { file });
      throw new BelayError({ layer: "config", code: "BUSY", message, hint: say("system.tryAgain") });
    }

    const before = load();
    const text = plan(before.value).reduce(applyChange, before.text.trim() ? before.text : "{}\n");
    const value = parseDocument(file, text, schema, invalidInput);
    writeText(file, text, mode);
    return value;
  }

  return { current: () => load().value, update };
}

function applyChange(text: string, { path, value, rename }: Change): string {
  if (rename !== undefined) {
    const tree = parseTree(text);
    const key = tree && findNodeAtLocation(tree, path)?.parent?.children?.[0];
    return key ? applyEdits(text, [{ offset: key.offset, length: key.length, content: JSON.stringify(rename) }]) : text;
  }

  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: !indent.includes("\t"), tabSize: indent.length };
  return applyEdits(text, modify(text, path, value, { formattingOptions }));
}

/** Nothing while the file is so new that another edit, within one tick of its clock, could leave its status as it is. */
function stampOf(file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return "absent";
    return Date.now() - stats.ctimeMs > COARSEST_TICK_MS ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
  } catch {
    // Reading it says why.
    return undefined;
  }
}

function readText(file: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return "";

    const message =
      error instanceof NotTextError
        ? say("system.statement", { subject: file, what: error.text })
        : say("system.cannotRead", { path: file, cause: causeOf(error) });
    throw new BelayError({ layer: "config", code: "BAD_CONFIG", message });
  }
}

function writeText(file: string, text: string, mode: number | undefined): void {
  try {
    writeFileAtomic.sync(file, text, { mode });
  } catch (error) {
    throw new BelayError({
      layer: "config",
      code: "NOT_SAVED",
      message: say("system.cannotSave", { path: file, cause: causeOf(error) }),
    });
  }
}

/**
 * Reads JSON as people write it, with comments and trailing commas. An empty file is an empty object. A wrong value is
 * reported by its line, unless there is `explain`.
 */
export function parseDocument<Value>(
  file: Text,
  text: string,
  schema: z.ZodType<Value>,
  explain?: (issues: z.core.$ZodIssue[]) => Error,
): Value {
  function refuse(offset: number, message: Text, hint?: Text): never {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    const place = say("system.lineAndColumn", { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 });
    throw new BelayError({
      layer: "config",
      code: "BAD_CONFIG",
      message: say("system.mistakeIn", { file, place, what: message }),
      hint,
    });
  }

  if (text.length > MAX_CHARS) refuse(MAX_CHARS, say("system.jsonTooLong", { limit: MAX_CHARS.toLocaleString("en") }));

  // The parser recurses, so it gets nothing that would overflow its stack.
  let depth = 0;
  const enter = (offset: number): void => {
    if (++depth > MAX_NESTING) refuse(offset, say("system.jsonTooDeep", { limit: MAX_NESTING }));
  };
  const leave = (): void => void depth--;
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave });

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0])
    refuse(errors[0].offset, SYNTAX_MISTAKES[printParseErrorCode(errors[0].error)] ?? say("system.jsonExpected"));
  if (!tree) return schema.parse({});

  // Letting the later one win would silently drop the earlier, which may be a list of deny rules.
  const repeated = findRepeatedKey(tree);
  if (repeated)
    refuse(repeated.offset, say("system.keyTwice", { key: JSON.stringify(repeated.value) }), say("system.mergeKeys"));

  const result = schema.safeParse(getNodeValue(tree), { reportInput: true });
  if (result.success) return result.data;
  if (explain) throw explain(result.error.issues);

  const { path, message, hint } = explainIssues(schema, result.error.issues);
  const node = findNodeAtLocation(tree, path) ?? findNodeAtLocation(tree, path.slice(0, -1)) ?? tree;
  return refuse((node.parent?.type === "property" ? node.parent : node).offset, message, hint);
}

function findRepeatedKey(node: Node): Node | undefined {
  const seen = new Set<string>();
  for (const child of node.children ?? []) {
    const key = child.type === "property" ? child.children?.[0] : undefined;
    if (key && seen.has(key.value)) return key;
    if (key) seen.add(key.value);

    const inner = findRepeatedKey(child);
    if (inner) return inner;
  }
  return undefined;
}
