import { someOf } from "../files.ts";
import { formulaCells } from "./calculate.ts";
import { type Area, addressOf, holds, moveFormula, tokenize } from "./formulas.ts";
import { type Cell, findSheet, labelOf, type Sheet, type Table, type Workbook } from "./workbook.ts";
import { child, descendants } from "./xml.ts";

/** What some cells are about to hold. */
export type Entered = Map<Cell, unknown>;

/** Something that reads a range, such as a chart. */
export interface Source {
  label: string;
  formula: string;
  sheet?: Sheet;
}

/** Names what ends just left of a column that is about to get its first data. Only the person knows if it belongs. */
export function noteNewColumns(book: Workbook, entered: Entered, others: Source[]): string[] {
  const added = [...entered].flatMap(([cell, content]) => (content === null || isFilled(cell) ? [] : cell));
  const byColumn = Map.groupBy(added, ({ column }) => column);
  if (added.length === 0) return [];

  function leavesOut(sheet: Sheet | undefined, area: Area): boolean {
    const column = area.last.column + 1;
    const beside = { first: { ...area.first, column }, last: { ...area.last, column } };
    const isData = (cell: Cell): boolean => cell.sheet === sheet && holds(beside, cell);
    if (!sheet || !byColumn.get(column)?.some(isData)) return false;
    return ![...sheet.cells.values()].some((cell) => isFilled(cell) && holds(beside, cell));
  }

  const sources: Source[] = [
    ...formulaCells(book)
      .filter((cell) => !entered.has(cell))
      .map((cell) => ({
        label: `${labelOf(cell)} (=${cell.formula})`,
        formula: cell.formula ?? "",
        sheet: cell.sheet,
      })),
    ...book.names.map(({ name, formula }) => ({ label: `the name ${name}`, formula })),
  ];
  // A sum of one column has no business with the next, but a chart reads each of its series so.
  const reads = ({ formula, sheet }: Source, leastColumns: number): boolean =>
    formula.includes(":") &&
    tokenize(formula).some(
      ({ area }) =>
        area &&
        area.last.column - area.first.column + 1 >= leastColumns &&
        leavesOut(area.sheet === undefined ? sheet : findSheet(book, area.sheet), area),
    );

  const labels = [
    ...book.tables.filter(({ sheet, area }) => leavesOut(sheet, area)).map(({ name }) => `the table ${name}`),
    ...[...sources.filter((one) => reads(one, 2)), ...others.filter((one) => reads(one, 1))].map(({ label }) => label),
  ];
  if (labels.length === 0) return [];
  return [
    `These end just left of the new column, and leave it out: ${someOf([...new Set(labels)])}. Set each formula that should take it in, and tell the person of the rest.`,
  ];
}

/** The cells of a table's new rows that lack their column's formula, each with that formula. */
export function findUncalculated({ part, sheet, area, headerRows }: Table, rows: number, entered: Entered): string[] {
  return descendants(part.root, "tableColumn").flatMap((element, index) => {
    const formula = child(element, "calculatedColumnFormula")?.text;
    if (!formula) return [];

    const tokens = tokenize(formula);
    return Array.from({ length: rows }, (_, below) => area.last.row + below + 1).flatMap((row) => {
      const address = addressOf({ row, column: area.first.column + index });
      const cell = sheet.cells.get(address);
      if (cell && entered.has(cell)) return [];
      return `${sheet.name}!${address} (=${moveFormula(tokens, { row: row - area.first.row - headerRows, column: 0 })})`;
    });
  });
}

export function isFilled(cell: Cell | undefined): boolean {
  return cell?.value !== undefined || cell?.formula !== undefined;
}
