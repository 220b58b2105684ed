import { someOf } from "../files.ts";
import { formulaCells } from "./calculate.ts";
import { type Area, addressOf, areaOf, holds, moveFormula, storedFormula, type Token, tokenize } from "./formulas.ts";
import { noteNewColumns } from "./left-behind.ts";
import { type Entered, fillColumn, type Implied, isFilled } from "./typing.ts";
import { type Cell, findSheet, labelOf, type Sheet, type Table, type Workbook } from "./workbook.ts";
import { appending, child, descendants, escapeXml, replacing, retagging, tag } from "./xml.ts";

const ROW_TOTAL = /^(?:SUM|AVERAGE|MIN|MAX|COUNTA?)\([^(),]+\)$/i;
/** What a table can hold as a column's name with no escape. */
const PLAIN_NAME = /^(?!.*_x[\da-f]{4}_)[^\p{Cc}]{1,250}$/iu;

/** A table that gains these columns. */
interface Widening {
  table: Table;
  columns: number[];
}

/**
 * As Excel does when they are typed, makes a table take in the columns that are about to be added right beside it, with
 * what covers the whole table, and a row's total the numbers that follow its range. `book` must then be read again.
 */
export async function takeInNewColumns(book: Workbook, entered: Entered, implied: Implied): Promise<string[]> {
  const added = [...entered].flatMap(([cell, content]) => (content === null || isFilled(cell) ? [] : cell));
  if (added.length === 0) return [];

  const widenings = book.tables
    .map((table) => ({ table, columns: findNewColumns(book, table, entered) }))
    .filter(({ columns }) => columns.length > 0);
  // A column of formulas may repeat what the others hold, which a sum would then count twice.
  const withData = widenings.filter(({ table, columns }) =>
    added.every((cell) => cell.sheet !== table.sheet || !columns.includes(cell.column) || !formulaIn(entered, cell)),
  );
  const extended: string[] = [];

  for (const cell of formulaCells(book).filter((one) => !entered.has(one) && !one.array)) {
    const formula = widen(cell.formula ?? "", (area) => {
      const sheet = area.sheet === undefined ? cell.sheet : findSheet(book, area.sheet);
      return columnsForTotal(cell, area, entered) || columnsForRange(withData, sheet, area, cell);
    });
    if (!formula) continue;
    implied.set(labelOf(cell), { formula });
    extended.push(`${labelOf(cell)} (=${formula})`);
  }

  const splices = descendants(book.part.root, "definedName").flatMap((element, index) => {
    const formula = widen(element.text, (area) => columnsForRange(withData, findSheet(book, area.sheet ?? ""), area));
    if (!formula) return [];
    Object.assign(book.names[index] ?? {}, { formula });
    extended.push(`the name ${element.attributes.name}`);
    return replacing(element, tag(element, element.attributes, escapeXml(formula)));
  });
  book.file.change(book.part, splices);

  const tables = widenings.map((widening) => widenTable(book, widening, entered, implied));
  const all = [...tables, ...extended];
  return [
    ...(all.length > 0 ? [`Extended to the new columns: ${someOf(all)}.`] : []),
    ...(await noteNewColumns(book, entered, implied)),
  ];
}

/** Those right beside it that were empty, and get content. A table that a query fills is the query's to change. */
function findNewColumns(book: Workbook, table: Table, entered: Entered): number[] {
  const { part, sheet, area, headerRows, totalRows } = table;
  if ((part.root.attributes.tableType ?? "worksheet") !== "worksheet" || !child(part.root, "tableColumns")) return [];

  const taken = [
    ...descendants(sheet.part.root, "mergeCell").flatMap(({ attributes }) => areaOf(attributes.ref) ?? []),
    ...book.tables.flatMap((other) => (other.sheet === sheet ? other.area : [])),
  ].filter(({ first, last }) => first.row <= area.last.row && last.row >= area.first.row);

  function isNew(column: number): boolean {
    const rows = Array.from({ length: area.last.row - area.first.row + 1 }, (_, down) => area.first.row + down);
    const cells = rows.flatMap((row) => sheet.cells.get(addressOf({ row, column })) ?? []);
    const heading = headerRows > 0 ? contentAt(entered, sheet, area.first.row, column) : null;
    return (
      !cells.some(isFilled) &&
      cells.some((cell) => cell.row <= area.last.row - totalRows && (entered.get(cell) ?? null) !== null) &&
      (heading === null || (typeof heading !== "object" && PLAIN_NAME.test(String(heading)))) &&
      !taken.some(({ first, last }) => first.column <= column && column <= last.column)
    );
  }

  const columns: number[] = [];
  for (let column = area.last.column + 1; isNew(column); column++) columns.push(column);
  return columns;
}

/** Says what it has become. */
function widenTable(book: Workbook, { table, columns }: Widening, entered: Entered, implied: Implied): string {
  const { part, sheet, area, headerRows } = table;
  const list = child(part.root, "tableColumns") ?? part.root;
  const { prefix } = list;
  const lastId = Math.max(0, ...list.children.map(({ attributes }) => Number(attributes.id ?? 0)));

  const added = columns.map((column, index) => {
    const name = nameColumn(table, headerRows > 0 ? contentAt(entered, sheet, area.first.row, column) : null);
    table.columns.push(name);
    if (headerRows > 0) implied.set(labelOf({ sheet, row: area.first.row, column }), { value: name });

    const formula = findColumnFormula(table, column, entered);
    if (formula) fillColumn(table, { column, formula }, dataRows(table), entered, implied);
    const inner = formula && tag({ prefix, name: "calculatedColumnFormula" }, {}, escapeXml(formula));
    return tag({ prefix, name: "tableColumn" }, { id: String(lastId + index + 1), name }, inner);
  });

  const column = area.last.column + columns.length;
  const rangeOf = ({ first, last }: Area): string => `${addressOf(first)}:${addressOf({ ...last, column })}`;
  const ranged = [part.root, child(part.root, "autoFilter") ?? []].flat();
  book.file.change(part, [
    ...ranged.map((element) => retagging(part.xml, element, { ref: rangeOf(areaOf(element.attributes.ref) ?? area) })),
    retagging(part.xml, list, { count: String(table.columns.length) }),
    appending(part.xml, list, added.join("")),
  ]);
  table.area = { ...area, last: { ...area.last, column } };
  return `the table ${table.name} (${rangeOf(area)})`;
}

/** Each needs a text of its own. */
function nameColumn({ columns }: Table, typed: unknown): string {
  const stem = typed === null ? "Column" : String(typed);
  for (let number = 1; ; number++) {
    const name = number === 1 && typed !== null ? stem : stem + number;
    if (!columns.some((other) => other.toLowerCase() === name.toLowerCase())) return name;
  }
}

/** As it reads in the first row of data, if all that the column gets is one formula that works on its own row. */
function findColumnFormula(table: Table, column: number, entered: Entered): string | undefined {
  const rows = dataRows(table);
  const cells = rows.flatMap((row) => table.sheet.cells.get(addressOf({ row, column })) ?? []);
  const formulas = cells
    .filter((cell) => entered.has(cell))
    .map((cell) => {
      const typed = formulaIn(entered, cell);
      const stored = typed && storedFormula(typed);
      if (!stored || stored.isArray) return undefined;

      const tokens = tokenize(stored.formula);
      const isInRow = ({ area }: Token): boolean =>
        !area?.sheet && area?.first.row === cell.row && area.last.row === cell.row;
      const isAbove = ({ corners = [] }: Token): boolean =>
        corners.some(({ row, absolute_row }) => !absolute_row && row - cell.row + (rows[0] ?? 0) < 1);
      if (!(tokens.some(isInRow) || /\[#This Row\]/i.test(typed)) || tokens.some(isAbove)) return undefined;
      return moveFormula(tokens, { row: (rows[0] ?? 0) - cell.row, column: 0 });
    });
  return new Set(formulas).size === 1 ? formulas[0] : undefined;
}

function dataRows({ area: { first, last }, headerRows, totalRows }: Table): number[] {
  const top = first.row + headerRows;
  return Array.from({ length: last.row - totalRows - top + 1 }, (_, down) => top + down);
}

/** How many numbers follow the range of a total that stands further right in the same row. */
function columnsForTotal(cell: Cell, { sheet, first, last }: Area, entered: Entered): number {
  if (sheet || first.row !== cell.row || last.row !== cell.row || !ROW_TOTAL.test(cell.formula ?? "")) return 0;

  let column = last.column + 1;
  const isNewNumber = (next: Cell | undefined): boolean =>
    !!next && !isFilled(next) && typeof entered.get(next) === "number";
  while (column < cell.column && isNewNumber(cell.sheet.cells.get(addressOf({ row: cell.row, column })))) column++;
  return column - last.column - 1;
}

/** How many the table gains whose data this range covers exactly. A `reader` in its rows might come to read itself. */
function columnsForRange(
  widenings: Widening[],
  sheet: Sheet | undefined,
  { first, last }: Area,
  reader?: Cell,
): number {
  const covers = ({ table: { area, headerRows, totalRows, sheet: own } }: Widening): boolean =>
    own === sheet &&
    !(reader?.sheet === own && holds(area, reader)) &&
    first.column === area.first.column &&
    last.column === area.last.column &&
    [0, headerRows].includes(first.row - area.first.row) &&
    [0, totalRows].includes(area.last.row - last.row);
  return widenings.find(covers)?.columns.length ?? 0;
}

/** Nothing, unless all its ranges of several columns grow alike, as `SUMPRODUCT` needs. */
function widen(formula: string, growthOf: (area: Area) => number): string | undefined {
  const tokens = formula.includes(":") ? tokenize(formula) : [];
  const wide = tokens.filter(({ area }) => area && area.last.column > area.first.column);
  const [columns, ...others] = new Set(wide.map(({ area }) => area && growthOf(area)));
  if (!columns || others.length > 0) return undefined;

  const words = tokens.map((token) => {
    if (!wide.includes(token)) return token.text;
    const corners = token.corners?.map((corner) =>
      corner.column === token.area?.last.column ? { ...corner, column: corner.column + columns } : corner,
    );
    return moveFormula([{ ...token, corners }], { row: 0, column: 0 });
  });
  return words.join("");
}

function contentAt(entered: Entered, sheet: Sheet, row: number, column: number): unknown {
  const cell = sheet.cells.get(addressOf({ row, column }));
  return (cell && entered.get(cell)) ?? null;
}

function formulaIn(entered: Entered, cell: Cell): string | undefined {
  return Object(entered.get(cell)).formula;
}
