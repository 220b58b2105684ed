import { parseJsonWithRepair } from "@earendil-works/pi-ai/utils/json-parse";
import { isNestedTooDeeply } from "../../../protocol/nesting.ts";
import { attempt } from "../../sandbox/inspect.ts";

/** A server's empty first piece, and the end marks of a call that its parser has left in. */
const ROUND_A_VALUE = /^\{\}(?=\s*\{)|(?:\s{0,9}(?:<\/[\w:]{1,30}>|<\|\w{1,30}\|>)){1,4}$/g;
/** A string may lack its end, so that none is searched for twice. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|'([^'\\]*(?:\\.[^'\\]*)*)'?|\b(?:True|False|None)\b|,(?=\s*[}\]])/gs;
const WORDS: Record<string, string> = { True: "true", False: "false", None: "null", ",": "" };

/** The code of a text that is one Markdown block. Any other text is returned as it is. */
export function unfence(text: string): string {
  const code = /^```\w*\n(.*)\n```$/s.exec(text.trim())?.[1];
  return code === undefined || /^```/m.test(code) ? text : code;
}

/**
 * A value in JSON or as Python prints it, also encoded twice, sent twice or closed once too often. Nothing that is
 * missing is ever supplied, so what was cut off gives undefined.
 */
export function parseLoosely(text: string): unknown {
  const value = parseOnce(text);
  const inner = typeof value === "string" ? parseOnce(value) : value;
  return isNestedTooDeeply(inner) ? undefined : inner;
}

function parseOnce(text: string): unknown {
  const core = unfence(text).trim().replace(ROUND_A_VALUE, "");
  const half = core.slice(0, core.length / 2);
  const readings = [core];
  if (/[}\]]$/.test(core)) readings.push(core === half + half ? half : core.slice(0, -1));

  for (const reading of readings) {
    const value = attempt(() => JSON.parse(reading)) ?? attempt(() => parseJsonWithRepair(asJson(reading)));
    if (value !== undefined) return value;
  }
  return undefined;
}

function asJson(text: string): string {
  const requote = (piece: string): string =>
    piece === '"' ? '\\"' : piece === "\\'" ? "'" : piece.replace(/^\\x(?=..)/, "\\u00");

  return text.replace(TOKEN, (token, inner?: string) =>
    inner === undefined ? (WORDS[token] ?? token) : `"${inner.replace(/"|\\x[\da-f]{2}|\\./gs, requote)}"`,
  );
}
