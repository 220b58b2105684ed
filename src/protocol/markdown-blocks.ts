export type Block =
  | { kind: "prose"; start: number; text: string }
  | { kind: "code"; start: number; text: string; language: string; closed: boolean };

const FENCE = /^(\s*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)/;
const MAX_FORMULA_LINES = 100;
const FORMULA_ENDS = new Map([
  ["$$", "$$"],
  ["\\[", "\\]"],
]);
const MAY_CONTINUE = /^(\s|[-*+](\s|$)|\d+[.)](\s|$))/;
const DEFINITION = /^ {0,3}\[[^\]\n]+\]:/m;

/**
 * Cuts Markdown where the parts read the same alone as together, so that a growing reply parses only its last block.
 * A top-level fence needs no parser at all.
 */
export function splitBlocks(markdown: string): Block[] {
  const lines = markdown.split(/\r?\n/);
  const blocks: Block[] = [];
  let start = 0;

  function endProse(end: number): void {
    const text = lines.slice(start, end).join("\n");
    if (text.trim()) blocks.push({ kind: "prose", start, text });
    start = end;
  }

  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] ?? "";
    const [, lead, fence, language = ""] = FENCE.exec(line) ?? [];
    const closer = FORMULA_ENDS.get(line.trimEnd());
    const ahead = closer ? lines.slice(index + 1, index + MAX_FORMULA_LINES) : [];
    const formulaEnd = index + 1 + ahead.findIndex((other) => other.trimEnd() === closer);

    if (formulaEnd > index) {
      // Its lines may look like a list or a heading, so no parser must see them.
      endProse(index);
      const text = lines.slice(index + 1, formulaEnd).join("\n");
      blocks.push({ kind: "code", start, text, language: "math", closed: true });
      start = formulaEnd + 1;
      index = formulaEnd;
    } else if (fence) {
      const end = findClosing(lines, index, fence, lead?.length ?? 0);
      if (!lead) {
        endProse(index);
        const text = lines.slice(index + 1, end).join("\n");
        blocks.push({ kind: "code", start, text, language, closed: end < lines.length });
        start = end + 1;
      }
      index = end;
    } else if (line && lines[index - 1] === "" && !MAY_CONTINUE.test(line)) {
      endProse(index);
    }
  }

  endProse(lines.length);
  return blocks;
}

/** Link definitions and footnotes reach across blocks, so such a text reads right only as a whole. */
export function hasDefinitions(blocks: Block[]): boolean {
  return blocks.some(({ kind, text }) => kind === "prose" && DEFINITION.test(text));
}

function findClosing(lines: string[], opening: number, fence: string, indent: number): number {
  const closing = new RegExp(`^\\s{0,${indent + 3}}${fence}+\\s*$`);
  let index = opening + 1;
  while (index < lines.length && !closing.test(lines[index] ?? "")) index++;
  return index;
}
