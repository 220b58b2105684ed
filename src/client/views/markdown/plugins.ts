import type { Nodes, Root } from "mdast";
import type { Code, Construct, Effects, State, TokenizeContext } from "micromark-util-types";
import remarkCjkFriendly from "remark-cjk-friendly/parseOnly";
import remarkGfm from "remark-gfm";
import type { PluggableList, Processor } from "unified";
import { charOf, formulas } from "./math-syntax.ts";

// The tokens that remark-gfm makes a link of.
declare module "micromark-util-types" {
  interface TokenTypeMap {
    literalAutolink: "literalAutolink";
    literalAutolinkHttp: "literalAutolinkHttp";
    literalAutolinkWww: "literalAutolinkWww";
  }
}

const SCHEMES = ["http://", "https://", "www."];
const ADDRESS = /^(?:https?:\/\/|www\.)[\w.:-]+(\/.*)?$/;
const CHINESE_PUNCTUATION = /[\u2014\u2018-\u201d\u2026\u3001-\u303f\uff00-\uffef]/;
const MAX_ADDRESS_CHARS = 300;

/** Markdown as models write it. One tilde is a range, as in 3~5. */
export const PLUGINS: PluggableList = [
  [remarkGfm, { singleTilde: false }],
  remarkCjkFriendly,
  formulas,
  addresses,
  () => mend,
];

/** Chinese puts no space after an address, so GitHub's rule would take the rest of the sentence into the link. */
function addresses(this: Processor): void {
  const construct: Construct = { name: "addressInChinese", tokenize: tokenizeAddress };
  const text = Object.fromEntries(["h", "w"].map((letter) => [letter.charCodeAt(0), construct]));
  this.data().micromarkExtensions?.push({ text });
}

/** Ends one at Chinese punctuation, at emphasis, and at a letter that no host has. Any other is left to that rule. */
function tokenizeAddress(this: TokenizeContext, effects: Effects, ok: State, nok: State): State {
  const isWordStart = !/[\w./]/.test(charOf(this.previous));
  let type: "literalAutolinkWww" | "literalAutolinkHttp";
  let source = "";

  function take(code: Code): ReturnType<State> {
    const next = charOf(code);
    const isLetter = /\p{sc=Han}/u.test(next);
    const [address, path] =
      ((isLetter || next === "*" || CHINESE_PUNCTUATION.test(next)) && ADDRESS.exec(source)) || [];
    if (address && !(isLetter && path)) {
      effects.exit(type);
      effects.exit("literalAutolink");
      return ok(code);
    }

    source += next;
    const mayBe = SCHEMES.some((scheme) => source.startsWith(scheme) || scheme.startsWith(source));
    if (!isWordStart || !mayBe || !/[^\s<\]()]/.test(next) || source.length > MAX_ADDRESS_CHARS) return nok(code);
    effects.consume(code);
    return take;
  }

  return (code) => {
    type = charOf(code) === "w" ? "literalAutolinkWww" : "literalAutolinkHttp";
    effects.enter("literalAutolink");
    effects.enter(type);
    return take(code);
  };
}

function mend(tree: Root): void {
  mendNode(tree, []);
}

function mendNode(node: Nodes, around: Nodes["type"][]): Nodes[] {
  if (node.type === "html") {
    if (/^<br\s*\/?>$/i.test(node.value)) return [{ type: "break" }];
    // Other HTML is shown as text in any case. In a paragraph it also keeps its lines.
    return [around.length === 1 ? { type: "paragraph", children: [node] } : node];
  }
  if (!("children" in node)) return [node];

  const children = node.children.flatMap((child) => mendNode(child, [...around, node.type]));
  const isInLink = around.includes("link") || around.includes("linkReference");
  return node.type === "link" && isInLink ? children : [Object.assign(node, { children })];
}
