import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from "jsonc-parser";
import type { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import { MAX_NESTING } from "../../../protocol/nesting.ts";
import { explainIssues } from "./mistakes.ts";

const MAX_CHARS = 2_000_000;

const SYNTAX_MISTAKES: Record<string, string> = {
  InvalidSymbol: 'expected JSON; names and text go in straight double quotes (")',
  PropertyNameExpected: "expected a name in double quotes",
  ValueExpected: "expected a value",
  ColonExpected: "expected a colon",
  CommaExpected: "expected a comma before this",
  CloseBraceExpected: "expected a closing }",
  CloseBracketExpected: "expected a closing ]",
  EndOfFileExpected: "expected the end of the file",
  UnexpectedEndOfComment: "expected */ to end the comment",
  UnexpectedEndOfString: "expected a closing double quote",
  InvalidEscapeCharacter: "expected each backslash in this text to be doubled (\\\\)",
  InvalidUnicode: "expected each backslash in this text to be doubled (\\\\)",
  InvalidCharacter: "expected text with no tab or control character",
};

/** Reads JSON as people write it, with comments and trailing commas. An empty file is an empty object. */
export function parseDocument<Value>(file: string, text: string, schema: z.ZodType<Value>): Value {
  function refuse(offset: number, message: string, hint?: string): never {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    const place = `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
    throw new BelayError({ layer: "config", code: "BAD_CONFIG", message: `${file}, ${place}: ${message}.`, hint });
  }

  if (text.length > MAX_CHARS) refuse(MAX_CHARS, `it goes on past ${MAX_CHARS.toLocaleString("en")} characters`);

  // The parser recurses, so it gets nothing that would overflow its stack.
  let depth = 0;
  const enter = (offset: number): void => {
    if (++depth > MAX_NESTING) refuse(offset, `this is nested more than ${MAX_NESTING} levels deep`);
  };
  const leave = (): void => void depth--;
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave });

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) refuse(errors[0].offset, SYNTAX_MISTAKES[printParseErrorCode(errors[0].error)] ?? "expected JSON");
  if (!tree) return schema.parse({});

  // Letting the later one win would silently drop the earlier, which may be a list of deny rules.
  const repeated = findRepeatedKey(tree);
  if (repeated) refuse(repeated.offset, `the key ${JSON.stringify(repeated.value)} appears twice`, "Merge the two.");

  const result = schema.safeParse(getNodeValue(tree), { reportInput: true });
  if (result.success) return result.data;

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
