import { formulaCells, isOneCell } from "./change/calculate.ts";
import { workOutUnsaved } from "./change/cells.ts";
import { addressOf, areaOf, holds, tokenize } from "./change/formulas.ts";
import {
  type Cell,
  dateOf,
  labelOf,
  readStyles,
  requireSheet,
  type Sheet,
  showsDate,
  showsPercentage,
  showValue,
  type Workbook,
} from "./change/workbook.ts";
import { descendants } from "./change/xml.ts";
import { looksLikeFigure } from "./figures.ts";
import { Mistake, someOf } from "./files.ts";
import { findColumn } from "./make/sheets.ts";

const TOTAL_WORD =
  "(?:\\b(?:(?:grand |sub[- ]?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt)\\b|[合总總小]\\s*[计計]|汇总)";
const SAYS_TOTAL = new RegExp(TOTAL_WORD, "i");
const IS_TOTAL = new RegExp(`^(?:${TOTAL_WORD}|average|平均值?)\\s*[:：]?$`, "i");
/** In which a title may stand above the heading. */
const TOP_ROWS = 20;

/** The cells of a row that are not empty. */
type Row = Cell[];

/** A Markdown table of each numeric column's sum, for each value of the column `by`. */
export async function describeTotals(book: Workbook, sheetName?: string, by?: string): Promise<string> {
  const sheet = requireSheet(book, sheetName ?? book.sheets[0]?.name ?? "");
  const styles = await readStyles(book);
  workOutUnsaved(book);
  const unsaved = formulaCells(book).filter((cell) => cell.sheet === sheet && cell.value === undefined);
  if (unsaved.length > 0) {
    const cells = someOf(unsaved.map(labelOf), 5);
    throw new Mistake(`No value is saved for ${cells}, and none can be worked out. Save it in Excel or LibreOffice.`);
  }

  const [heading = [], ...below] = tableOn(sheet, by);
  const { rows, totals } = separateTotals(below, book);
  if (rows.length === 0) throw new Mistake(`The sheet ${sheet.name} has no rows under a heading.`);

  const titleOf = ({ value }: Cell): string => showValue(value);
  const key = by === undefined ? undefined : heading[findColumn(heading.map(titleOf), by)];
  const under = (title: Cell, within: Row[]): Cell[] =>
    within.flatMap((cells) => cells.find(({ column }) => column === title.column) ?? []);
  const isDate = (cell: Cell): boolean => isNumber(cell) && showsDate(styles, cell.element?.attributes.s);
  const isRate = (cell: Cell): boolean => isNumber(cell) && showsPercentage(styles, cell.element?.attributes.s);
  const having = (test: (cell: Cell) => boolean): Cell[] =>
    heading.filter((title) => title !== key && under(title, rows).some(test));
  const summed = having((cell) => isNumber(cell) && !isDate(cell) && !isRate(cell));

  // Dates are grouped by month. Letter case does not count, as in SUMIFS and pivot tables.
  const merged = mergedInto(sheet);
  const nameOf = (cells: Row): string => {
    const cell = key && (under(key, [cells])[0] ?? merged(cells[0]?.row ?? 0, key.column));
    return cell && isDate(cell)
      ? dateOf(Number(cell.value), book).slice(0, 7)
      : showValue(cell?.value).trim() || "(empty)";
  };
  const groups = key ? [...Map.groupBy(rows, (cells) => nameOf(cells).toLowerCase()).values()] : [];
  const table = [...groups, rows].map((own) => {
    const sums = summed.map((title) => sum(under(title, own).filter(isNumber)));
    return [own === rows ? "Total" : nameOf(own[0] ?? []), own.length, ...sums.map(showValue)];
  });
  const titles = [showValue(key?.value), "Rows", ...summed.map(titleOf)];
  const line = (cells: unknown[]): string =>
    `| ${cells.map((cell) => String(cell).replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;

  const numeric = new Set([...summed, ...having(({ value }) => looksLikeFigure(value))]);
  const passed = [...numeric].flatMap((title) => under(title, rows).filter((cell) => !isNumber(cell)));
  const isAmount = (cell: Cell): boolean => isNumber(cell) && !isDate(cell) && !/^(19|20)\d\d$/.test(titleOf(cell));
  const rowOf = ([first]: Row): string => String(first?.row);
  const notes: [string, string[]][] = [
    ["Taken as the heading, and so not added: row", heading.some(isAmount) ? [rowOf(heading)] : []],
    ["Left out, as totals themselves: row", totals.map(rowOf)],
    ["Added, but check that it is no total itself: row", rows.filter(mayBeTotal).map(rowOf)],
    ["Percentages, so not added:", having(isRate).flatMap((title) => (summed.includes(title) ? [] : titleOf(title)))],
    ["Not numbers, so not added:", passed.map((cell) => `${labelOf(cell)} "${showValue(cell.value)}"`)],
  ];
  return [
    ...(book.sheets.length > 1 ? [`The sheet ${sheet.name}:\n`] : []),
    ...[titles, titles.map(() => "---"), ...table].map(line),
    ...notes.flatMap(([cause, items]) => (items.length > 0 ? `\n${cause} ${someOf(items)}.` : [])),
  ].join("\n");
}

/** From the heading on, which is the row that names the column `by`, or else the first of about the table's width. */
function tableOn(sheet: Sheet, by: string | undefined): Row[] {
  const filled = [...sheet.cells.values()].filter(({ value }) => value !== undefined && value !== "");
  const rows = [...Map.groupBy(filled, ({ row }) => row).values()];
  const top = rows.slice(0, TOP_ROWS);
  const widest = Math.max(...top.map(({ length }) => length));

  const isWide = ({ length }: Row): boolean => length > widest / 2;
  const isKey = ({ value }: Cell): boolean => showValue(value).trim().toLowerCase() === by?.trim().toLowerCase();
  const named = top.findIndex((cells) => isWide(cells) && cells.some(isKey));
  return rows.slice(named === -1 ? top.findIndex(isWide) : named);
}

/** A firm may be called Total. So a row whose name only holds that word, or that has none, must also add up. */
function separateTotals(all: Row[], { tables }: Workbook): { rows: Row[]; totals: Row[] } {
  const rows: Row[] = [];
  const totals: Row[] = [];
  // By column: the sums since the heading, and since the last total.
  const [whole, section] = [new Map<number, number>(), new Map<number, number>()];

  const endsTable = ({ sheet, row }: Cell): boolean =>
    tables.some((table) => table.sheet === sheet && table.totalRows > 0 && table.area.last.row === row);
  const addsUp = ({ column, value }: Cell): boolean =>
    value !== 0 && [whole, section].some((sums) => Math.abs((sums.get(column) ?? 0) / Number(value) - 1) < 1e-9);

  for (const cells of all) {
    const numbers = cells.filter(isNumber);
    const isNameless = cells === all.at(-1) && cells.every(isNumber) && cells.length < (rows[0]?.length ?? 0);
    const isTotal =
      IS_TOTAL.test(showValue(cells[0]?.value).trim()) ||
      cells.some((cell) => endsTable(cell) || addsOwnColumn(cell)) ||
      ((isNameless || mayBeTotal(cells)) && numbers.filter(addsUp).length > numbers.length / 2);

    (isTotal ? totals : rows).push(cells);
    if (isTotal) section.clear();
    for (const { column, value } of isTotal ? [] : numbers) {
      for (const sums of [whole, section]) sums.set(column, (sums.get(column) ?? 0) + Number(value));
    }
  }
  return { rows, totals };
}

function mayBeTotal(cells: Row): boolean {
  return cells.some(({ value }) => typeof value === "string" && SAYS_TOTAL.test(value));
}

/** As `SUM(C2:C9)`, `SUBTOTAL(9,C2:C9)` and `C5+C9` do in column C. A running balance also reads its own row. */
function addsOwnColumn({ formula = "", column }: Cell): boolean {
  if (!/^\s*(?:(?:SUM|SUBTOTAL|AVERAGE)\([^()]*\)|[$\w]+(?:\+[$\w]+)+)\s*$/i.test(formula)) return false;

  const areas = tokenize(formula).flatMap(({ area }) => area ?? []);
  const isOwn = areas.every(({ sheet, first, last }) => !sheet && first.column === column && last.column === column);
  return isOwn && (areas.length > 1 || areas.some((area) => !isOneCell(area) || formula.includes("(")));
}

/** Gives the cell that shows in a place that is merged into it. */
function mergedInto(sheet: Sheet): (row: number, column: number) => Cell | undefined {
  const merges = descendants(sheet.part.root, "mergeCell").flatMap(({ attributes }) => areaOf(attributes.ref) ?? []);
  return (row, column) => {
    const merge = merges.find((area) => holds(area, { row, column }));
    return merge && sheet.cells.get(addressOf(merge.first));
  };
}

function isNumber({ value }: Cell): boolean {
  return typeof value === "number";
}

/** It carries what each step rounds off, so that thousands of amounts still add up to whole cents. */
function sum(cells: Cell[]): number {
  let total = 0;
  let lost = 0;

  for (const amount of cells.map(({ value }) => Number(value))) {
    const next = total + amount;
    lost += Math.abs(total) >= Math.abs(amount) ? total - next + amount : amount - next + total;
    total = next;
  }
  return total + lost;
}
