import { formulaCells } from "./change/calculate.ts";
import { workOutUnsaved } from "./change/cells.ts";
import { tokenize } from "./change/formulas.ts";
import {
  type Cell,
  dayNumber,
  labelOf,
  readStyles,
  requireSheet,
  showsDate,
  showValue,
  type Workbook,
} from "./change/workbook.ts";
import { Mistake, someOf } from "./files.ts";
import { findColumn } from "./make/sheets.ts";

const TOTAL = /^((grand |sub-?)?totals?|sum|合计|总计|小计):?$/i;
/** As in "North Total", but also in "Total Fitness Ltd". */
const LIKE_TOTAL = /total|\bsumm?[ae]?\b|gesamt|合计|总计|小计/i;
const ADDS_UP = /^(SUM|SUBTOTAL|AVERAGE)\(/i;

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

  const filled = [...sheet.cells.values()].filter(({ value }) => value !== undefined && value !== "");
  const lines = [...Map.groupBy(filled, ({ row }) => row).values()];
  const [heading = [], ...below] = lines.slice(findHeading(lines));
  const totals = findTotals(below);
  const rows = below.filter((cells) => !totals.has(cells));
  if (rows.length === 0) throw new Mistake(`The sheet ${sheet.name} has no rows under a heading.`);

  const key =
    by === undefined
      ? undefined
      : heading[
          findColumn(
            heading.map(({ value }) => showValue(value)),
            by,
          )
        ];
  const under = (title: Cell, within: Cell[][]): Cell[] =>
    within.flatMap((cells) => cells.find(({ column }) => column === title.column) ?? []);
  const isDate = (cell: Cell): boolean => showsDate(styles, cell.element?.attributes.s);
  const summed = heading.filter(
    (title) => title !== key && under(title, rows).some((cell) => isNumber(cell) && !isDate(cell)),
  );

  // Dates are grouped by month, and words whatever their letter case, as in a pivot table.
  const nameOf = (cell: Cell | undefined): string =>
    cell && isNumber(cell) && isDate(cell)
      ? monthOf(Number(cell.value), book)
      : showValue(cell?.value).trim() || "(empty)";
  const groupOf = (cells: Cell[] = []): string => nameOf(cells.find(({ column }) => column === key?.column));
  const groups = key ? [...Map.groupBy(rows, (cells) => groupOf(cells).toLowerCase()).values()] : [];
  const table = [...groups.map((own) => [groupOf(own[0]), own] as const), ["Total", rows] as const].map(
    ([name, own]) => {
      const sums = summed.map((title) => sum(under(title, own).filter(isNumber)));
      return [name, own.length, ...sums.map(showValue)];
    },
  );
  const titles = [showValue(key?.value), "Rows", ...summed.map(({ value }) => showValue(value))];
  const line = (cells: unknown[]): string =>
    `| ${cells.map((cell) => String(cell).replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;

  const passed = summed.flatMap((title) => under(title, rows).filter((cell) => !isNumber(cell)));
  const leftOut = Array.from(totals, ([first]) => String(first?.row));
  return [
    ...(book.sheets.length > 1 ? [`The sheet ${sheet.name}:\n`] : []),
    ...[titles, titles.map(() => "---"), ...table].map(line),
    ...(leftOut.length > 0 ? [`\nLeft out, as totals themselves: row ${someOf(leftOut)}.`] : []),
    ...(passed.length > 0
      ? [`\nNot numbers, so not added: ${someOf(passed.map((cell) => `${labelOf(cell)} "${showValue(cell.value)}"`))}.`]
      : []),
  ].join("\n");
}

/** A title and notes may stand above the table. They are much narrower than its usual row. */
function findHeading(lines: Cell[][]): number {
  const usual = lines.map(({ length }) => length).sort((one, other) => one - other)[lines.length >> 1] ?? 0;
  return lines.findIndex(({ length }) => length > usual / 2);
}

/** The rows that sum others up: by their label, by a formula over their own column, or by a likely label and their figures. */
function findTotals(lines: Cell[][]): Set<Cell[]> {
  const totals = new Set<Cell[]>();
  const inAll = new Map<number, number>();
  const sinceTotal = new Map<number, number>();
  const isSum = ({ column, value }: Cell): boolean =>
    [inAll, sinceTotal].some((sums) => value !== 0 && Math.abs(Number(value) - Number(sums.get(column))) < 0.005);

  for (const cells of lines) {
    const labels = cells.flatMap(({ value }) => (typeof value === "string" ? value.trim() : []));
    const numbers = cells.filter(isNumber);
    const isTotal =
      TOTAL.test(showValue(cells[0]?.value).trim()) ||
      cells.some(addsUpItsColumn) ||
      (labels.some((label) => LIKE_TOTAL.test(label)) && numbers.filter(isSum).length > numbers.length / 2);

    if (isTotal) {
      totals.add(cells);
      sinceTotal.clear();
      continue;
    }
    for (const sums of [inAll, sinceTotal]) {
      for (const { column, value } of numbers) sums.set(column, (sums.get(column) ?? 0) + Number(value));
    }
  }
  return totals;
}

function addsUpItsColumn({ formula = "", column }: Cell): boolean {
  const ranges = ADDS_UP.test(formula) ? tokenize(formula).filter(({ kind }) => kind === "Range") : [];
  return ranges.some(({ area }) => !area?.sheet && area?.first.column === column && area.last.column === column);
}

function isNumber({ value }: Cell): boolean {
  return typeof value === "number";
}

function monthOf(day: number, { from1904 }: Workbook): string {
  return new Date((day - dayNumber("1970-01-01", from1904)) * 86_400_000).toJSON()?.slice(0, 7) ?? String(day);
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
