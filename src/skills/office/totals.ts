import { formulaCells } from "./change/calculate.ts";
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

/** A Markdown table of each numeric column's sum, for each value of the column `by`. */
export async function describeTotals(book: Workbook, sheetName?: string, by?: string): Promise<string> {
  const sheet = requireSheet(book, sheetName ?? book.sheets[0]?.name ?? "");
  const styles = await readStyles(book);
  const unsaved = formulaCells(book).filter((cell) => cell.sheet === sheet && cell.value === undefined);
  if (unsaved.length > 0) {
    throw new Mistake(
      `${someOf(unsaved.map(labelOf), 5)} have no saved value. Run "belay-office recalculate" on a copy.`,
    );
  }

  const filled = [...sheet.cells.values()].filter(({ value }) => value !== undefined && value !== "");
  const lines = [...Map.groupBy(filled, ({ row }) => row).values()];
  // A title may stand above the table.
  const start = Math.max(
    lines.findIndex((cells) => cells.length > 1),
    0,
  );
  const [heading = [], ...below] = lines.slice(start);
  const isTotal = ([first]: Cell[]): boolean => TOTAL.test(showValue(first?.value).trim());
  const rows = below.filter((cells) => !isTotal(cells));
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
  const isNumber = ({ value }: Cell): boolean => typeof value === "number";
  const isDate = (cell: Cell): boolean => showsDate(styles, cell.element?.attributes.s);
  const summed = heading.filter(
    (title) => title !== key && under(title, rows).some((cell) => isNumber(cell) && !isDate(cell)),
  );

  // Dates are grouped by month.
  const nameOf = (cell: Cell | undefined): string =>
    cell && isNumber(cell) && isDate(cell)
      ? monthOf(Number(cell.value), book)
      : showValue(cell?.value).trim() || "(empty)";
  const groups = key ? Map.groupBy(rows, (cells) => nameOf(under(key, [cells])[0])) : [];
  const table = [...groups, ["Total", rows] as const].map(([name, own]) => {
    const sums = summed.map((title) => sum(under(title, own).filter(isNumber)));
    return [name, own.length, ...sums.map(showValue)];
  });
  const titles = [showValue(key?.value), "Rows", ...summed.map(({ value }) => showValue(value))];
  const line = (cells: unknown[]): string =>
    `| ${cells.map((cell) => String(cell).replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;

  const passed = summed.flatMap((title) => under(title, rows).filter((cell) => !isNumber(cell)));
  const totals = below.filter(isTotal).map(([first]) => String(first?.row));
  return [
    ...(book.sheets.length > 1 ? [`The sheet ${sheet.name}:\n`] : []),
    ...[titles, titles.map(() => "---"), ...table].map(line),
    ...(totals.length > 0 ? [`\nLeft out, as totals themselves: row ${someOf(totals)}.`] : []),
    ...(passed.length > 0
      ? [`\nNot numbers, so not added: ${someOf(passed.map((cell) => `${labelOf(cell)} "${showValue(cell.value)}"`))}.`]
      : []),
  ].join("\n");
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
