import { Markdown, type MarkdownTheme, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import highlighter from "highlight.js/lib/common";
import { type Block, splitBlocks } from "../../../protocol/markdown-blocks.ts";
import { paint, type Style } from "../../terminal/output.ts";
import { prose } from "../../terminal/text.ts";

/** Past this, colours would hold up the keyboard. */
const MAX_COLOURED_CHARS = 20_000;
/** How much of a growing block of code is read again, to colour its newest lines. */
const CONTEXT_LINES = 100;

/** The parser's time for a paragraph grows with the square of its marks of emphasis. */
const MOST_MARKS = 400;
const NEXT_PARAGRAPH = /\n\s*(?:\n|\||(?:[-*+]|\d+[.)]) )/;

const ink = (style: Style) => (text: string) => paint(style, text);

/** Only the terminal's own sixteen colours, which suit its background. */
const THEME: MarkdownTheme = {
  heading: ink("bold"),
  link: ink("cyan"),
  linkUrl: ink("dim"),
  code: ink("cyan"),
  codeBlock: (text) => text,
  codeBlockBorder: ink("dim"),
  codeBlockIndent: "",
  quote: (text) => text,
  quoteBorder: ink("dim"),
  hr: ink("dim"),
  listBullet: ink("cyan"),
  bold: ink("bold"),
  italic: ink("italic"),
  strikethrough: ink("strikethrough"),
  underline: ink("underline"),
  highlightCode: highlight,
};

const SCOPES: [RegExp, Style][] = [
  [/^(keyword|doctag|selector-tag|name)/, "magenta"],
  [/^(string|regexp|addition)/, "green"],
  [/^(number|literal|symbol|bullet)/, "yellow"],
  [/^(title|section|selector)/, "blue"],
  [/^(type|built_in|attr|variable|meta)/, "cyan"],
  [/^(comment|quote)/, "dim"],
  [/^deletion/, "red"],
];
const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

/** Takes safe text. A language that is not known stays plain. */
export function highlight(code: string, language = ""): string[] {
  if (code.length > MAX_COLOURED_CHARS || !highlighter.getLanguage(language)) return code.split("\n");

  const open: (Style | undefined)[] = [];
  const html = highlighter.highlight(code, { language, ignoreIllegals: true }).value;
  const coloured = html.replace(/<span class="(?:hljs-)?([^"]*)">|<\/span>|([^<\n]+)/g, (_, scope, text) => {
    if (text !== undefined) {
      const plain = text.replace(/&[#\w]+;/g, (entity: string) => ENTITIES[entity] ?? entity);
      const style = open.at(-1);
      return style ? paint(style, plain) : plain;
    }
    if (scope === undefined) open.pop();
    else open.push(SCOPES.find(([pattern]) => pattern.test(scope))?.[1]);
    return "";
  });
  return coloured.split("\n");
}

export function drawMarkdown(text: string, width: number): string[] {
  return new GrowingReply().advance(text, width, true).final;
}

/** Draws a reply as it comes. A block, or a line of code, is final once nothing that follows can change it. */
export class GrowingReply {
  /** Where the first block begins that is not final. */
  #offset = 0;
  /** How many of that block's drawn lines are final, if it is code. */
  #linesOfCode = 0;

  advance(text: string, width: number, isWhole: boolean): { final: string[]; live: string[] } {
    const final: string[] = [];
    const rest = text.slice(this.#offset);

    // A line that has only begun may yet turn out to belong to the block before it.
    const settled = isWhole ? rest : rest.slice(0, rest.lastIndexOf("\n") + 1);
    const blocks = splitBlocks(settled);
    const open = isWhole ? undefined : blocks.pop();
    for (const block of blocks) {
      for (const line of this.#draw(block, width, true)) final.push(line);
      this.#linesOfCode = 0;
    }
    if (isWhole) return { final, live: [] };

    for (let line = 0; line < (open?.start ?? 0); line++) this.#offset = text.indexOf("\n", this.#offset) + 1;
    const [first, ...others] = splitBlocks(text.slice(this.#offset));
    const live = first ? this.#draw(first, width, false) : [];

    if (open?.kind === "code" && open.language !== "math" && first?.kind === "code") {
      // All but its last line, which is unfinished or the closing fence.
      const complete = live.splice(0, live.length - 1);
      this.#linesOfCode += complete.length;
      for (const line of complete) final.push(line);
    }
    return { final, live: [...live, ...others.flatMap((block) => new GrowingReply().#draw(block, width, false))] };
  }

  /** Code is neither indented nor wrapped, so that it can be copied. */
  #draw(block: Block, width: number, isWhole: boolean): string[] {
    const text = prose(block.text);
    if (block.kind === "prose") return ["", ...drawProse(text, width)];
    if (block.language === "math") return ["", ...drawProse(`$$\n${text}\n$$`, width)];

    const heading = ["", paint("dim", `\`\`\`${prose(block.language)}`)];
    const skipped = Math.max(this.#linesOfCode - heading.length, 0);
    const from = Math.max(skipped - CONTEXT_LINES, 0);
    const code = highlight(text.split("\n").slice(from).join("\n"), block.language).slice(skipped - from);
    const closing = block.closed || isWhole ? [paint("dim", "```")] : [];
    return [...heading.slice(this.#linesOfCode), ...code, ...closing];
  }
}

/** A link's definition is shown as it is written, since the block that uses it may be printed already. */
function drawProse(text: string, width: number): string[] {
  const asWritten = (): string[] => wrapTextWithAnsi(text.trimEnd(), width);
  if (text.split(NEXT_PARAGRAPH).some((part) => part.replace(/[^*_]/g, "").length > MOST_MARKS)) return asWritten();

  const source = text.replace(/^( {0,3})\[(?=[^\]\n]+\]:)/gm, "$1\\[").trimEnd();
  try {
    const lines = new Markdown(source, 0, 0, THEME).render(width).map((line) => line.trimEnd());
    return lines.slice(Math.max(lines.findIndex(Boolean), 0));
  } catch {
    // The parser runs out of stack on deep nesting, as from a model that repeats one mark.
    return asWritten();
  }
}
