import { diffWordsWithSpace } from "diff";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const MAX_WORD_EDITS = 40;
const MAX_COMPARED_CHARS = 2000;

/** Lines that share less than this are different lines, and marking their words would only be noise. */
const MIN_SHARED = 0.3;

interface Piece {
  text: string;
  changed: boolean;
}

export interface Line {
  /** Its place in the patch. */
  place: number;
  /** Counted from 0. */
  hunk: number;
  opensHunk?: boolean;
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

/** Compares words only in the first `limit` rows, as that takes most of the time. */
export function readPatch(patch: string, limit = Infinity): { lines: Line[]; pairs: Pair[] } {
  const lines = readLines(patch);
  const pairs = pairUp(lines);
  for (const { left, right } of pairs.slice(0, limit)) {
    if (left?.sign === "-" && right) markWords(left, right);
  }
  return { lines, pairs };
}

export function readLines(patch: string): Line[] {
  const lines: Line[] = [];
  let before = 0;
  let after = 0;
  let hunk = -1;

  // A carriage return is shown only where it is news: when some lines have one and others do not.
  const uniform = !/(^|\n)[ +-][^\n]*(?<!\r)\n(?!\\)/.test(`${patch.replace(/\n$/, "")}\n`);

  for (const [place, raw] of patch.split("\n").entries()) {
    const header = HUNK.exec(raw);
    const sign = raw.charAt(0);
    const text = uniform ? raw.slice(1).replace(/\r$/, "") : raw.slice(1);

    if (header) {
      before = Number(header[1]);
      after = Number(header[2]);
      lines.push({ place, hunk: ++hunk, opensHunk: true, sign: "", text: "⋯" });
    } else if (sign === "-") {
      lines.push({ place, hunk, sign, before: before++, text });
    } else if (sign === "+") {
      lines.push({ place, hunk, sign, after: after++, text });
    } else if (sign === " ") {
      lines.push({ place, hunk, sign, before: before++, after: after++, text });
    } else if (raw) {
      lines.push({ place, hunk, sign: "", text: raw });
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
