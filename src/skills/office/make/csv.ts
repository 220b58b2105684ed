import Papa from "papaparse";
import { type Content, isDate } from "../change/cells.ts";
import { type DecimalMark, type Figure, formatOf, looksLikeFigure, readFigure } from "../figures.ts";
import { Mistake } from "../files.ts";

const MARKS = [".", ","] as const;

export interface Csv {
  rows: Content[][];
  /** Of the columns that hold money or percentages, by index. */
  formats: Map<number, string>;
}

/** A cell becomes a number or a date only if it has one meaning. */
export function readCsv(text: string): Csv {
  // Excel's way to name the delimiter.
  const [declaration = "", declared] = /^sep=(.)\n/i.exec(text) ?? [];
  const { data, errors, meta } = Papa.parse<string[]>(text.slice(declaration.length), {
    skipEmptyLines: "greedy",
    delimiter: declared,
    delimitersToGuess: [",", ";", "\t"],
  });
  const broken = errors.find(({ type }) => type === "Quotes");
  if (broken) throw new Mistake(`The CSV has a stray quote in row ${(broken.row ?? 0) + 1}.`);
  if (meta.delimiter === ",") refuseSplitNumbers(data);

  const [heading, ...body] = data;
  const usual = usualMark(body.flat(), meta.delimiter);
  const width = body.reduce((widest, row) => Math.max(widest, row.length), 0);
  const rows: Content[][] = body.map((row) => [...row]);
  const formats = new Map<number, string>();

  for (let column = 0; column < width; column++) {
    const cells = body.map((row) => row[column] ?? "");
    const figures = readColumn(cells, meta.delimiter === "," ? usual : (markIn(cells) ?? usual));
    const signed = figures.filter((figure): figure is Figure => Boolean(figure?.unit || figure?.after));
    if (signed.length > 0) formats.set(column, formatOf(signed));

    for (const [index, row] of rows.entries()) {
      const trimmed = cells[index]?.trim();
      if (column >= row.length) continue;
      if (!trimmed) row[column] = null;
      else row[column] = isDate(trimmed) ? { date: trimmed } : (figures[index]?.value ?? row[column] ?? null);
    }
  }
  return { rows: heading ? [heading, ...rows] : [], formats };
}

/** With no known mark, `1.200` may be either of two numbers. Euros among dollars, or percentages among counts, do not add up. */
function readColumn(cells: string[], mark: DecimalMark | undefined): (Figure | undefined)[] {
  const figures = cells.map((cell) => {
    if (mark) return readFigure(cell, mark);
    const readings = MARKS.flatMap((one) => readFigure(cell, one) ?? []);
    return new Set(readings.map(({ value }) => value)).size === 1 ? readings[0] : undefined;
  });

  const signs = new Set(figures.flatMap((figure) => (figure ? figure.unit + figure.after : [])));
  const hasOneSign = signs.size === 1 || (signs.size === 2 && signs.has("") && !signs.has("%"));
  // By itself, `(1)` is more often a footnote than a loss.
  const hasAmounts = figures.some((figure, index) => figure && !/^\s*\(\d+\)\s*$/.test(cells[index] ?? ""));
  return figures.map((figure) => (hasAmounts && (hasOneSign || !(figure?.unit || figure?.after)) ? figure : undefined));
}

/** If no figure decides it, a comma between semicolons is the decimal mark, since that is why they are used. */
function usualMark(cells: string[], delimiter: string): DecimalMark | undefined {
  if (delimiter !== ";") return (delimiter !== "," && markIn(cells)) || ".";
  return markIn(cells) ?? (cells.some((cell) => cell.includes(",") && readFigure(cell, ",")) ? "," : undefined);
}

/** The one decimal mark that some of these cells need. */
function markIn(cells: string[]): DecimalMark | undefined {
  const needed = MARKS.filter((mark) =>
    cells.some((cell) => readFigure(cell, mark) && !readFigure(cell, mark === "." ? "," : ".")),
  );
  return needed.length === 1 ? needed[0] : undefined;
}

/** Without quotes, `1,200` is two cells, and moves the rest of its row into the wrong columns. */
function refuseSplitNumbers(rows: string[][]): void {
  const [first = []] = rows;
  // The heading may stand under a title, but holds no amount, unless it is a year in the first row.
  const headings = [first, ...rows.filter((row) => !row.some(looksLikeFigure))];
  const width = headings.reduce((widest, row) => Math.max(widest, row.length), 0);
  const isSplit = (row: string[]): boolean =>
    row.some((cell, index) => /^\D{0,2}\d{1,3},\d{3}(\.\d+)?$/.test(`${cell},${row[index + 1]}`));

  const index = rows.findIndex((row) => row.slice(width).some(Boolean) && isSplit(row));
  if (index === -1) return;
  throw new Mistake(
    `Row ${index + 1} of the CSV has more cells than its heading. A number with a comma needs quotes, as in "1,200".`,
  );
}
