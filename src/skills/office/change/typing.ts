import { addressOf, moveFormula, tokenize } from "./formulas.ts";
import { type Cell, labelOf, type Table } from "./workbook.ts";

/** What some cells are about to hold. */
export type Entered = Map<Cell, unknown>;

/** What Excel would then put into cells by itself, by their labels. A formula is as a file holds it. */
export type Implied = Map<string, Pick<Cell, "value" | "formula" | "array">>;

/** Its `formula` is that of the first row of data. */
interface CalculatedColumn {
  column: number;
  formula: string;
  isArray?: boolean;
}

/** Gives the cells in these rows their column's formula, unless they have or get something else. */
export function fillColumn(
  { sheet, area, headerRows }: Table,
  { column, formula, isArray }: CalculatedColumn,
  rows: number[],
  entered: Entered,
  implied: Implied,
): void {
  const tokens = tokenize(formula);
  for (const row of rows) {
    const place = { row, column };
    const cell = sheet.cells.get(addressOf(place));
    if (cell && (entered.has(cell) || isFilled(cell))) continue;

    implied.set(labelOf({ sheet, ...place }), {
      formula: moveFormula(tokens, { row: row - area.first.row - headerRows, column: 0 }),
      array: isArray ? { first: place, last: place } : undefined,
    });
  }
}

export function isFilled(cell: Cell | undefined): boolean {
  return cell?.value !== undefined || cell?.formula !== undefined;
}
