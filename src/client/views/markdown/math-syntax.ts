import type { Code, Construct, Effects, State, TokenizeContext } from "micromark-util-types";
import type {} from "remark-parse";
import type { Processor } from "unified";

declare module "micromark-util-types" {
  interface TokenTypeMap {
    formula: "formula";
  }
}

/** Bounds the search from a sign that nothing closes. */
const MAX_FORMULA_CHARS = 2000;
const CLOSERS: Record<string, string> = { $: "$", $$: "$$", "\\(": "\\)", "\\[": "\\]" };

/** Reads formulas within a paragraph, in the four ways that models mark them, as `<data>` with the TeX as its value. */
export function formulas(this: Processor): void {
  const construct: Construct = { name: "formula", tokenize };
  const text = Object.fromEntries(["$", "\\"].map((sign) => [sign.charCodeAt(0), construct]));
  const data = this.data();
  data.micromarkExtensions = [...(data.micromarkExtensions ?? []), { text }];
  data.fromMarkdownExtensions = [
    ...(data.fromMarkdownExtensions ?? []),
    {
      enter: {
        formula(token) {
          const source = this.sliceSerialize(token);
          const opener = openerOf(source);
          const value = source.slice(opener.length, -opener.length);
          const hProperties = { value, className: opener === "$$" || opener === "\\[" ? ["display"] : undefined };
          this.enter({ type: "inlineCode", value: source, data: { hName: "data", hProperties } }, token);
          this.buffer();
        },
      },
      exit: {
        formula(token) {
          this.resume();
          this.exit(token);
        },
      },
    },
  ];
}

function openerOf(source: string): string {
  return /^(\$\$?|\\[([])/.exec(source)?.[0] ?? "";
}

/** Not if a backslash escapes it. */
function endsWithSign(source: string, sign: string): boolean {
  if (!source.endsWith(sign)) return false;
  let backslashes = 0;
  while (source.at(-sign.length - backslashes - 1) === "\\") backslashes++;
  return backslashes % 2 === 0;
}

function tokenize(this: TokenizeContext, effects: Effects, ok: State, nok: State): State {
  const before = this.previous;
  let source = "";

  function take(code: Code): ReturnType<State> {
    const opener = openerOf(source);
    const closer = CLOSERS[opener] ?? "";
    const tex = source.slice(opener.length, -opener.length);
    const isClosed = source.length > 2 * opener.length && endsWithSign(source, closer);

    if (opener && isClosed) {
      if (!isFormula(opener, tex, charOf(before), charOf(code))) return nok(code);
      effects.exit("formula");
      return ok(code);
    }
    // Code binds tighter, and a lone dollar sign does not reach into the next line.
    const next = charOf(code);
    const isOver = code === null || next === "`" || (opener === "$" && next === "\n");
    const isReopened = opener.startsWith("\\") && source.length > 2 && endsWithSign(source, opener);
    if (isOver || isReopened || source.length > MAX_FORMULA_CHARS || (source.length >= 2 && !opener)) return nok(code);

    const type = next === "\n" ? "lineEnding" : "data";
    source += next;
    effects.enter(type);
    effects.consume(code);
    effects.exit(type);
    return take;
  }

  return (code) => {
    effects.enter("formula");
    return take(code);
  };
}

/** Micromark has negative codes for line ends, and above those for tabs. */
export function charOf(code: Code): string {
  if (code === null) return "";
  return code >= 0 ? String.fromCharCode(code) : code < -2 ? "\n" : " ";
}

/** Tells a formula from prices ($5 to $10), variables ($HOME/$USER) and escaped brackets (\[1\]). */
function isFormula(opener: string, tex: string, before: string, after: string): boolean {
  if (opener === "\\[") return /^\s|[\\^_=]/.test(tex);
  if (opener === "\\(") return true;
  if (/[\w$]/.test(before) || /[\w${(]/.test(after)) return false;
  return opener === "$$" || !/^\s|\s$/.test(tex);
}
