import { tableRow } from "../draft.ts";
import { type Group, splitWhere } from "../spans.ts";
import { type Box, gapBetween, type Phrase, type Rules, spans } from "./geometry.ts";
import { writePhrase } from "./phrases.ts";

/** More lines than this between two rules are rows of their own, not one row that wraps. */
const MAX_WRAPPED_LINES = 10;
/** In points. */
const ALIGNED = 0.3;
const NUMBER = /^[^\p{L}]*\d[^\p{L}]*$/u;

export interface Line {
  cells: Phrase[];
  /** The upright rules that cross it, from left to right. */
  walls: Box[];
  baseline: number;
  size: number;
}

type Column = Pick<Box, "left" | "right">;
type Row = { line: Line; texts: string[] };

/** Whether these lines go on with an earlier table, as after empty rows or on the next page. A footer may be among them. */
export function continues(earlier: Line[], lines: Line[]): boolean {
  const known = earlier.flatMap(({ cells }) => cells);
  const isNear = (one: number, other: number): boolean => Math.abs(one - other) < ALIGNED;
  const linesUp = ({ left, right }: Phrase): boolean =>
    known.some(
      (cell) => isNear(cell.left, left) || isNear(cell.right, right) || isNear(cell.left + cell.right, left + right),
    );

  const [first, ...rest] = lines.map(({ cells }) => cells.some((cell) => NUMBER.test(writePhrase(cell))));
  const hasHeadings = !first && rest.includes(true);
  const cells = lines.flatMap((line) => line.cells);
  return cells.length > 1 && !hasHeadings && cells.filter(linesUp).length >= 0.9 * cells.length;
}

/**
 * Each value goes under the column in which it stands, so an empty cell moves nothing. Nor does a column that is filled
 * only in the table's `earlier` lines, which are not written again.
 */
export function writeTable(lines: Line[], rules: Rules, earlier: Line[]): string {
  const columns = findColumns([...earlier, ...lines]);
  const walls = [...new Set(lines.flatMap((line) => line.walls.map(({ left }) => Math.round(left))))];
  const rows = lines.map((line) => ({ line, texts: fillRow(line, columns, walls) }));

  // The text of a cell that spans two rows may stand at the very height of the rule between them.
  const bands = splitWhere(rows, (_, next, band) =>
    band.slice(-2).some(({ line }) => isRuledOff(line, next.line, rules)),
  );
  const texts = bands.flatMap((band) =>
    bands.length > 2 && isWrapped(band) ? [unwrap(band)] : band.map((row) => row.texts),
  );
  const above = earlier.map((line) => fillRow(line, columns, walls));
  const paired = pairHeadings([...above, ...texts]).slice(above.length);
  const width = paired.reduce((most, row) => Math.max(most, row.findLastIndex(Boolean) + 1), 0);
  return paired.map((row) => tableRow(row.slice(0, width))).join("\n");
}

/** The narrow cells come first, so that one which spans columns does not melt them into one. */
function findColumns(lines: Line[]): Column[] {
  const rows = lines.map((line) => line.cells.map((cell) => extentOf(cell, line)));
  const extents = rows.flat();
  const columns: Column[] = [];

  for (const extent of extents.sort((one, other) => one.right - one.left - (other.right - other.left))) {
    const [column, another] = columns.filter((known) => gapBetween(known, extent) < 0);
    if (!column) {
      columns.push({ ...extent });
    } else if (!another) {
      column.left = Math.min(column.left, extent.left);
      column.right = Math.max(column.right, extent.right);
    }
  }
  columns.sort((one, other) => one.left - other.left);

  // A heading at the left and short numbers at the right are one column, as a long number shows that reaches both.
  const isOne = (one: Column, other: Column): boolean => {
    const touching = (column: Column, row: Column[]): Column[] => row.filter((cell) => gapBetween(cell, column) < 0);
    const pairs = rows.map((row) => [touching(one, row), touching(other, row)] as const);
    const filled = pairs.filter(([left, right]) => left.length > 0 && right.length > 0);
    const isNarrow = (cell: Column): boolean => columns.filter((column) => gapBetween(cell, column) < 0).length < 4;
    return filled.every((pair) => new Set(pair.flat()).size === 1) && filled.some(([[cell]]) => cell && isNarrow(cell));
  };
  const reach = (group: Group<Column>): Column => ({ left: group[0].left, right: (group.at(-1) ?? group[0]).right });
  return splitWhere(columns, (_, next, group) => !isOne(reach(group), next)).map(reach);
}

/** From wall to wall, if the cell has that room to itself. */
function extentOf(cell: Phrase, { cells, walls }: Line): Column {
  const left = walls.findLast((wall) => wall.left <= cell.left + 1)?.right ?? -Infinity;
  const right = walls.find((wall) => wall.right >= cell.right - 1)?.left ?? Infinity;
  const room = { left: left + 1, right: right - 1 };

  // Neighbouring cells may touch.
  const margin = Math.min(cell.size / 8, (cell.right - cell.left) / 4);
  const isAlone = cells.every((other) => other === cell || gapBetween(other, room) >= 0);
  return isAlone && Number.isFinite(right - left) && right - left > 2
    ? room
    : { left: cell.left + margin, right: cell.right - margin };
}

/** `walls` are those of all the table's lines. */
function fillRow(line: Line, columns: Column[], walls: number[]): string[] {
  const placed = new Map<Phrase, number>();

  // A long text may run on, unseen, under its neighbours, so they choose first.
  const isCovered = (cell: Phrase): number =>
    Number(line.cells.some((other) => other !== cell && cell.left < other.left && other.right < cell.right));
  for (const cell of line.cells.toSorted((one, other) => isCovered(one) - isCovered(other))) {
    // A merged cell's text goes into the first of its columns, wherever in them it stands.
    const room = extentOf(cell, line);
    const isMerged = room.left < cell.left && walls.some((wall) => wall > room.left + 2 && wall < room.right - 2);
    // A cell that merely grazes a column is not in it.
    const gaps = columns.map((column) => gapBetween(column, isMerged ? room : cell));
    const within = gaps.findIndex((gap, index) => gap < -cell.size && ![...placed.values()].includes(index));
    placed.set(cell, within === -1 ? gaps.indexOf(Math.min(...gaps)) : within);
  }

  const cellsIn = Map.groupBy(line.cells, (cell) => placed.get(cell));
  return columns.map((_, index) => (cellsIn.get(index) ?? []).map(writePhrase).join(" "));
}

function isRuledOff(upper: Line, lower: Line, { level }: Rules): boolean {
  const cells = [...upper.cells, ...lower.cells];

  return level.some((rule) => {
    const isBetween = rule.top < upper.baseline && rule.bottom > lower.baseline + lower.size / 2;
    // One that merely underlines a word ends where the word does.
    const isBorder = (x: number): boolean => upper.walls.some((wall) => Math.abs(wall.left - x) < 3);
    return isBetween && (isBorder(rule.left) || isBorder(rule.right)) && cells.some((cell) => spans(rule, cell));
  });
}

/** Whether the lines between two rules are one row. They are not if numbers stand under each other. */
function isWrapped(band: Group<Row>): boolean {
  if (band.length > MAX_WRAPPED_LINES || band.some(({ line }) => line.walls.length < 3)) return false;
  return band[0].texts.every((_, column) => band.filter(({ texts }) => NUMBER.test(texts[column] ?? "")).length < 2);
}

function unwrap(band: Group<Row>): string[] {
  return band[0].texts.map((_, column) => band.flatMap(({ texts }) => texts[column] || []).join(" "));
}

/** A heading at the left of its cell and the numbers at the right of theirs do not overlap, yet are one column. */
function pairHeadings(rows: string[][]): string[][] {
  const countWords = (row: string[]): number => row.filter((text) => text && !NUMBER.test(text)).length;
  const first = rows[0] ?? [];
  // A title and a date may stand above the headings.
  const isTitle = (row: string[]): boolean => row.filter(Boolean).length <= 2;
  const headings = isTitle(first) ? (rows.slice(0, 3).find((row) => countWords(row) > 2) ?? first) : first;
  const body = rows.slice(rows.indexOf(headings) + 1);

  const isBare = (column: number): boolean => Boolean(headings[column]) && body.every((row) => !row[column]);
  const isHeadless = (column: number): boolean => column > 0 && headings[column] === "";
  const isNumbers = (column: number): boolean => body.every((row) => !row[column] || /\d/.test(row[column]));

  const columns = splitWhere([...headings.keys()], (last, next, group) => {
    if (!isHeadless(next)) return group.length > 1 || !(isHeadless(last) && isBare(next));

    // Numbers stand at the right of their cell, also among words such as "n/a". Words stand at its left.
    const isFree = body.every((row) => !row[next] || group.every((column) => !row[column]));
    const isUnderHeading = group.some((column) => headings[column]) && isFree && isNumbers(next);
    return !(isUnderHeading || (group.length === 1 && isBare(last)));
  });
  return rows.map((row) => columns.map((group) => group.flatMap((column) => row[column] || []).join(" ")));
}
