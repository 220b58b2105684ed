import { someOf } from "../files.ts";
import { formulaCells } from "./calculate.ts";
import { type Area, holds, quoteSheet, tokenize } from "./formulas.ts";
import { type Entered, type Implied, isFilled } from "./typing.ts";
import { type Cell, CHART, findSheet, labelOf, PIVOT_CACHE, readParts, type Sheet, type Workbook } from "./workbook.ts";
import { descendants } from "./xml.ts";

/** Something that reads a range, such as a chart. */
interface Source {
  label: string;
  formula: string;
  sheet?: Sheet;
}

/** Names what ends just left of a column that is about to get its first data. Only the person knows if it belongs. */
export async function noteNewColumns(book: Workbook, entered: Entered, implied: Implied): Promise<string[]> {
  const added = [...entered].flatMap(([cell, content]) => (content === null || isFilled(cell) ? [] : cell));
  const byColumn = Map.groupBy(added, ({ column }) => column);
  const others = await findSources(book);

  function leavesOut(sheet: Sheet | undefined, area: Area): boolean {
    const column = area.last.column + 1;
    const beside = { first: { ...area.first, column }, last: { ...area.last, column } };
    const isData = (cell: Cell): boolean => cell.sheet === sheet && holds(beside, cell);
    if (!sheet || !byColumn.get(column)?.some(isData)) return false;
    return ![...sheet.cells.values()].some((cell) => isFilled(cell) && holds(beside, cell));
  }

  const sources: Source[] = [
    ...formulaCells(book)
      .filter((cell) => !entered.has(cell) && !implied.has(labelOf(cell)))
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

/** What the charts and pivot tables read. */
async function findSources(book: Workbook): Promise<Source[]> {
  const series = (await readParts(book, CHART)).flatMap(({ root }) => descendants(root, "f"));
  const caches = (await readParts(book, PIVOT_CACHE)).flatMap(({ root }) => descendants(root, "worksheetSource"));
  return [
    ...series.map(({ text }) => ({ label: "a chart", formula: text })),
    ...caches.map(({ attributes: { sheet = "", ref = "" } }) => ({
      label: "a pivot table",
      formula: `${quoteSheet(sheet)}!${ref}`,
    })),
  ];
}
