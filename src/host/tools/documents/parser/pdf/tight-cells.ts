import { splitWhere } from "../spans.ts";
import { type Glyph, gapBetween, type Phrase } from "./geometry.ts";
import type { Line } from "./table.ts";

// In a sheet, a number at the right of its cell stands closer to the next cell's text than two words do. But each cell
// is drawn as a piece of its own. So is a word in another font, and only the lines around tell the two apart.

/** How many lines above and below are looked at. */
const REACH = 12;
/** In points. */
const ALIGNED = 0.1;
/** Gaps, in multiples of the font's size. */
const TOUCHING = 0.01;
const VISIBLE = 0.12;
const MAX_ROW_DISTANCE = 4;

interface Row {
  line: Line;
  /** Those of each cell. */
  pieces: Phrase[][];
}

export function splitTightCells(lines: Line[]): Line[] {
  const blocks = splitWhere(lines, (last, next) => last.baseline - next.baseline > MAX_ROW_DISTANCE * next.size);

  const hasTypedSpaces = lines.some(({ cells }) =>
    cells.some(({ glyphs }) => glyphs.slice(1).some((glyph) => glyph.afterTypedSpace)),
  );

  return blocks.flatMap((block) => {
    const rows = block.map((line) => ({ line, pieces: line.cells.map((cell) => piecesOf(cell, hasTypedSpaces)) }));

    return rows.map((row, index) => {
      const around = rows.slice(Math.max(index - REACH, 0), index + REACH + 1).filter((other) => other !== row);
      const cells = row.pieces.flatMap((pieces, at) => {
        const groups = splitWhere(pieces, (last, next) => isBorder(last, next, row, around, hasTypedSpaces));
        return groups.length > 1
          ? groups.map((group) => phraseOf(group.flatMap(({ glyphs }) => glyphs)))
          : (row.line.cells[at] ?? []);
      });
      return { ...row.line, cells };
    });
  });
}

function piecesOf(cell: Phrase, hasTypedSpaces: boolean): Phrase[] {
  function isSeam(last: Glyph, next: Glyph): boolean {
    const gap = gapBetween(last, next) / next.size;
    const isScript = Math.abs(last.baseline - next.baseline) > next.size / 8;
    if (isScript || Math.abs(gap) < TOUCHING || last.text === "," || next.text === ".") return false;

    // A format for money ends its numbers with a space, and a text may be cut after one.
    if (next.afterTypedSpace) return next.seam === "same font";
    // A whole row may be one piece, with jumps between its cells. Some programs set every space so.
    return next.seam !== undefined || (gap > VISIBLE && (hasTypedSpaces || /\d/.test(last.text)));
  }

  return splitWhere(cell.glyphs, isSeam).map(phraseOf);
}

function phraseOf(glyphs: Glyph[]): Phrase {
  const { baseline, size } = glyphs.reduce((largest, glyph) => (glyph.size > largest.size ? glyph : largest));
  const left = glyphs.reduce((least, glyph) => Math.min(least, glyph.left), Infinity);
  const right = glyphs.reduce((most, glyph) => Math.max(most, glyph.right), -Infinity);
  return { left, right, baseline, size, glyphs };
}

function isBorder(last: Phrase, next: Phrase, { line, pieces }: Row, around: Row[], hasTypedSpaces: boolean): boolean {
  const isBullet = line.cells[0]?.left === last.left && last.glyphs.every(({ text }) => /[^\p{L}\p{N}]/u.test(text));
  if (next.left <= last.left || (isBullet && line.walls.length < 3)) return false;
  // Text that was cut at its cell's border may reach a little past it.
  if (line.walls.length > 2 && line.walls.some(({ left }) => left <= next.left && next.left - left < next.size / 4))
    return true;

  const isRow = line.cells.length > 1;
  const isApart = standsApart(last, next);
  const count = (test: (row: Row) => boolean): number => around.filter(test).length;
  const isNear = (one: number, other: number): boolean => Math.abs(one - other) < ALIGNED;
  // The lines of justified prose all end alike.
  const [first] = next.glyphs;
  const isValue = isApart && first?.seam === "same font" && isFigure(next) && /\d/.test(next.glyphs.at(-1)?.text ?? "");
  const isShort = (isRow || isValue) && isApart && next.glyphs.filter(({ afterSpace }) => afterSpace).length <= 2;
  const linesUp = ({ left, right }: Phrase): boolean =>
    isNear(left, next.left) ||
    (isShort && ((isFigure(next) && isNear(right, next.right)) || isNear(left + right, next.left + next.right)));

  const cells = count((row) => row.line.cells.slice(1).some(linesUp));
  const seams = count((row) => row.line.cells.length > 1 && row.pieces.some((cell) => cell.slice(1).some(linesUp)));
  if (first?.afterTypedSpace) return isRow && cells > 0 && cells + seams > 1;

  const hasFewSeams = pieces.flatMap((cell) => splitWhere(cell, standsApart)).length <= line.cells.length + 2;
  if (cells > 0 && (isRow || isValue || (hasFewSeams && (isApart || pieces.flat().length < 4)) || cells + seams > 2))
    return true;
  if (isRow && isApart && seams > 1 && (first?.seam || isFigure(last))) return true;

  // A heading at the left of its cell lines up with none of the numbers at the right of theirs, but stands over them.
  const isStart = first?.seam === "same font" && (isApart || !/\p{Ll}/u.test(first.text));
  const isOver = (row: Row): boolean =>
    row.pieces.some(([piece], at) => {
      const before = row.line.cells[at - 1];
      return piece && before && gapBetween(before, last) < 0 && gapBetween(piece, next) < 0 && piece.left > last.right;
    });
  return isRow && (hasFewSeams || (isApart && hasTypedSpaces)) && isStart && around.some(isOver);
}

function standsApart(last: Phrase, next: Phrase): boolean {
  return gapBetween(last, next) > VISIBLE * next.size;
}

/** A number, a date or a code. */
function isFigure({ glyphs }: Phrase): boolean {
  return glyphs.every(({ text }) => !/\p{Ll}/u.test(text));
}
