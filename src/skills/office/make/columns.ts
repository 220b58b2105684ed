import { plainText, type Table, widthOf } from "./markdown.ts";

/** A letter's width, as a share of the font's size. It leaves room for bold digits in a wider font. */
const LETTER = 0.66;
/** In letters, as are the next two. */
const PADDING = 3;
const LONGEST_LINE = 40;
/** What is longer, such as an address, may break. */
const LONGEST_WORD = 22;
const SMALLEST_POINTS = 6;

/** The size nearest to `points` at which no word or figure breaks over two lines. `width` is in points too. */
export function fittingPoints(table: Table, width: number, points: number): number {
  const largest = width / LETTER / sum(leastWidths(table));
  return Math.max(Math.min(points, Math.floor(largest * 2) / 2), SMALLEST_POINTS);
}

/** The share of a table's width that each column gets: room for its longest word, and of the rest as its lines need. */
export function columnShares(table: Table, width: number, points: number): number[] {
  const least = leastWidths(table);
  const wanted = widest(table, (text) => Math.min(widthOf(text), LONGEST_LINE) + PADDING + 1);
  const spare = Math.max(width / LETTER / points - sum(least), 0);
  const given = Math.min(spare / (sum(wanted) - sum(least)), 1);

  const widths = least.map((own, column) => own + given * ((wanted[column] ?? own) - own));
  return widths.map((own) => own / sum(widths));
}

/** A line may break at a space, or between Chinese characters. */
function leastWidths(table: Table): number[] {
  const longestWord = (text: string): number =>
    text.split(/[\s\u2E80-\uD7A3\uFF00-\uFF60]+/).reduce((most, word) => Math.max(most, word.length), 0);
  return widest(
    table,
    (text) => Math.min(Math.max(longestWord(text), Math.min(widthOf(text), 4)), LONGEST_WORD) + PADDING,
  );
}

function widest({ rows, alignments }: Table, measure: (text: string) => number): number[] {
  return alignments.map((_, column) =>
    rows.reduce((most, row) => Math.max(most, measure(plainText(row[column] ?? []))), 0),
  );
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
