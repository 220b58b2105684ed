import { diffWordsWithSpace } from "diff";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const MAX_WORD_EDITS = 40;
const MAX_COMPARED_CHARS = 2000;

/** Lines that share less than this are different lines, and marking their words would only be noise. */
const MIN_SHARED = 0.3;

export interface Piece {
  text: string;
  changed: boolean;
}

export interface Line {
  /** Its place in the patch. */
  place: number;
  /** Nothing for a line that is about the patch. */
  sign: "+" | "-" | " " | "";
  before?: number;
  after?: number;
  text: string;
  /** Given when the line replaces, or is replaced by, a similar one. */
  pieces?: Piece[];
}

/** One row of a side-by-side diff. A line that did not change is on both sides. */
export interface Pair {
  place: number;
  left?: Line;
  right?: Line;
}

export function readPatch(patch: string): { lines: Line[]; pairs: Pair[] } {
  const lines = readLines(patch);
  const pairs = pairUp(lines);
  for (const { left, right } of pairs) {
    if (left?.sign === "-" && right) markWords(left, right);
  }
  return { lines, pairs };
}

function readLines(patch: string): Line[] {
  const lines: Line[] = [];
  let before = 0;
  let after = 0;

  // A carriage return is shown only where it is news: when some lines have one and others do not.
  const uniform = !/(^|\n)[ +-][^\n]*(?<!\r)\n(?!\\)/.test(`${patch.replace(/\n$/, "")}\n`);

  for (const [place, raw] of patch.split("\n").entries()) {
    const hunk = HUNK.exec(raw);
    const sign = raw.charAt(0);
    const text = uniform ? raw.slice(1).replace(/\r$/, "") : raw.slice(1);

    if (hunk) {
      before = Number(hunk[1]);
      after = Number(hunk[2]);
      if (place > 0) lines.push({ place, sign: "", text: "⋯" });
    } else if (sign === "-") {
      lines.push({ place, sign, before: before++, text });
    } else if (sign === "+") {
      lines.push({ place, sign, after: after++, text });
    } else if (sign === " ") {
      lines.push({ place, sign, before: before++, after: after++, text });
    } else if (raw) {
      lines.push({ place, sign: "", text: raw });
    }
  }
  return lines;
}

function pairUp(lines: Line[]): Pair[] {
  const pairs: Pair[] = [];
  let unmatched: Pair[] = [];

  for (const [index, line] of lines.entries()) {
    const { place, sign, text } = line;
    const partner = sign === "+" ? unmatched.shift() : undefined;
    // "\ No newline at end of file" belongs to the line above it, and may stand between that line and its partner.
    const side = text.startsWith("\\") && sign === "" ? lines[index - 1]?.sign : sign;

    if (partner) {
      partner.right = line;
    } else if (side === "+") {
      pairs.push({ place, right: line });
    } else if (side === "-") {
      const pair = { place, left: line };
      pairs.push(pair);
      if (sign === "-") unmatched.push(pair);
    } else {
      pairs.push({ place, left: line, right: line });
      unmatched = [];
    }
  }
  return pairs;
}

function markWords(removed: Line, added: Line): void {
  const longest = Math.max(removed.text.length, added.text.length);
  if (longest > MAX_COMPARED_CHARS) return;

  const parts = diffWordsWithSpace(removed.text, added.text, { maxEditLength: MAX_WORD_EDITS });
  const shared = parts?.reduce((sum, part) => sum + (part.added || part.removed ? 0 : part.value.trim().length), 0);
  if (!parts || !shared || shared < longest * MIN_SHARED) return;

  removed.pieces = parts.filter((part) => !part.added).map((part) => ({ text: part.value, changed: part.removed }));
  added.pieces = parts.filter((part) => !part.removed).map((part) => ({ text: part.value, changed: part.added }));
}
