import { someOf } from "../files.ts";
import { formulaCells, isOneCell } from "./calculate.ts";
import { type Area, addressOf, areaOf, holds, type Position, type Token, tokenize } from "./formulas.ts";
import type { Part } from "./package.ts";
import { type Entered, fillColumn, type Implied, isFilled } from "./typing.ts";
import { type Cell, CHART, findSheet, labelOf, PIVOT_CACHE, readParts, type Sheet, type Workbook } from "./workbook.ts";
import { child, descendants, type Element, escapeXml, isTrue, replacing, retagging, type Splice, tag } from "./xml.ts";

const TOTAL_LABEL = /^\s*(?:(?:grand |sub-?)?totals?\b|sum\s*$|average\s*$|[合总小共]计)/i;
const SUMS_TABLE = /^(?:SUM|SUBTOTAL|AVERAGE)\([^@#]*\[[^@#]*$/i;

/** Rows that are added right under a range. `isWhole` if the range had all the rows of its list until now. */
interface Growth {
  rows: number;
  isWhole: boolean;
}

/**
 * Makes the tables, formulas, names, charts and pivot tables that cover a whole list take in the rows that are about to be
 * added under it, as Excel does when they are typed. It changes the file alone, so `book` must be read again.
 */
export async function takeInNewRows(book: Workbook, entered: Entered, implied: Implied): Promise<string[]> {
  const lists = new Lists(book, entered);
  for (const table of book.tables) {
    const { part, sheet, area, name, totalRows } = table;
    const rows = totalRows > 0 ? 0 : (lists.growthOf(sheet, area)?.rows ?? 0);
    if (rows === 0) continue;

    const ref = rangeOf(area, rows);
    const ranged = [part.root, child(part.root, "autoFilter") ?? []].flat();
    book.file.change(
      part,
      ranged.map((element) => retagging(part.xml, element, { ref })),
    );
    lists.extended.push(`the table ${name} (${ref})`);

    const newRows = Array.from({ length: rows }, (_, below) => area.last.row + below + 1);
    for (const [index, element] of descendants(part.root, "tableColumn").entries()) {
      const { text: formula, attributes } = child(element, "calculatedColumnFormula") ?? {};
      const [column, isArray] = [area.first.column + index, isTrue(attributes?.array)];
      if (formula) fillColumn(table, { column, formula, isArray }, newRows, entered, implied);
    }
  }

  const written = formulaCells(book).filter((cell) => !entered.has(cell) && child(cell.element, "f")?.text);
  for (const [{ part }, cells] of Map.groupBy(lists.addsRows ? written : [], ({ sheet }) => sheet)) {
    book.file.change(
      part,
      cells.flatMap((cell) => lists.extend(child(cell.element, "f") as Element, labelOf(cell), cell)),
    );
  }

  const names = descendants(book.part.root, "definedName");
  book.file.change(
    book.part,
    names.flatMap((name) => lists.extend(name, `the name ${name.attributes.name}`)),
  );

  for (const part of await readParts(book, CHART)) {
    book.file.change(
      part,
      descendants(part.root, "f").flatMap((source) => lists.extend(source, "a chart")),
    );
  }

  const pivots = (await readParts(book, PIVOT_CACHE)).filter((part) => updatePivot(book, part, lists));
  const listed = (places: string[]): string => someOf([...new Set(places)]);
  return [
    lists.extended.length > 0 ? `Extended to the new rows: ${listed(lists.extended)}.` : [],
    lists.passed.length > 0
      ? `These end just above the new rows, and leave them out: ${listed(lists.passed)}. Set each one that should take them in.`
      : [],
    pivots.length > 0 ? "Pivot tables show their old figures until the file is opened, and then refresh." : [],
  ].flat();
}

/** Its source may be any cell's result, so every change has it refreshed. Says whether it reads this workbook. */
function updatePivot(book: Workbook, part: Part, lists: Lists): boolean {
  const source = child(part.root, "cacheSource", "worksheetSource");
  if (!source || Object.keys(source.attributes).some((key) => key.endsWith(":id"))) return false;

  const [sheet, area] = [findSheet(book, source.attributes.sheet ?? ""), areaOf(source.attributes.ref)];
  const growth = sheet && area && lists.growthOf(sheet, area);
  const splices = [retagging(part.xml, part.root, { refreshOnLoad: "1" })];
  if (area && growth?.isWhole) splices.push(retagging(part.xml, source, { ref: rangeOf(area, growth.rows) }));
  if (growth) (growth.isWhole ? lists.extended : lists.passed).push("a pivot table");

  book.file.change(part, splices);
  return true;
}

function rangeOf({ first, last }: Area, moreRows: number): string {
  return `${addressOf(first)}:${addressOf({ ...last, row: last.row + moreRows })}`;
}

/** Tells which ranges end where rows are added. A list is a block of cells with no empty column in it. */
class Lists {
  readonly extended: string[] = [];
  readonly passed: string[] = [];
  readonly #book: Workbook;
  readonly #entered: Entered;
  /** The rows in which an empty cell gets content. */
  readonly #rows: Set<number>;

  constructor(book: Workbook, entered: Entered) {
    this.#book = book;
    this.#entered = entered;
    this.#rows = new Set(
      [...entered].flatMap(([cell, content]) => (content === null || isFilled(cell) ? [] : cell.row)),
    );
  }

  get addsRows(): boolean {
    return this.#rows.size > 0;
  }

  growthOf(sheet: Sheet, { first, last }: Area): Growth | undefined {
    if (!this.#rows.has(last.row + 1)) return undefined;
    const at = (position: Position): Cell | undefined => sheet.cells.get(addressOf(position));
    const isInList = (column: number): boolean => [first.row, last.row].some((row) => isFilled(at({ row, column })));

    let [left, right] = [first.column, last.column];
    while (left > 1 && isInList(left - 1)) left--;
    while (isInList(right + 1)) right++;
    const columns = Array.from({ length: right - left + 1 }, (_, index) => left + index);
    const cellsIn = (row: number): Cell[] => columns.flatMap((column) => at({ row, column }) ?? []);

    let rows = 0;
    while (this.#isNewRow(cellsIn(last.row + rows + 1))) rows++;
    if (rows === 0) return undefined;

    // A heading may be a number, such as a year, but then nothing stands above it.
    const hasFigures = cellsIn(first.row - 1).some(({ value }) => typeof value === "number");
    return { rows, isWhole: !hasFigures || !cellsIn(first.row - 2).some(isFilled) };
  }

  /** Rewrites an element that holds a formula. Its ranges grow together or not at all, as `SUMIF` needs. */
  extend(element: Element, label: string, cell?: Cell): Splice[] {
    const tokens = tokenize(element.text);
    const growths = new Map<Token, Growth>();
    let isDoubtful = false;

    for (const token of tokens) {
      const { area, corners } = token;
      const sheet = area?.sheet === undefined ? cell?.sheet : findSheet(this.#book, area.sheet);
      const growth = area && sheet && area.last.row > area.first.row && this.growthOf(sheet, area);
      if (!area || !growth) continue;

      const end = corners?.at(-1);
      const isOwnSheet = sheet === cell?.sheet;
      const longer = { ...area, last: { ...area.last, row: area.last.row + growth.rows } };
      // A running total ends at its own row, and so may a formula that is copied down.
      const moves = !end?.absolute_row && ((isOwnSheet && cell?.row === area.last.row) || isCopiedDown(element));
      const isFixed = cell && ((isOwnSheet && holds(longer, cell)) || (cell.array && !isOneCell(cell.array)));
      isDoubtful ||= !growth.isWhole || moves || Boolean(isFixed) || end?.row !== area.last.row;
      growths.set(token, growth);
    }
    if (growths.size === 0) return [];

    if (isDoubtful || new Set([...growths.values()].map(({ rows }) => rows)).size > 1) {
      this.passed.push(cell ? `${label} (=${element.text})` : label);
      return [];
    }

    const words = tokens.map((token) =>
      token.text.replace(/\d+(?=\s*$)/, (row) =>
        growths.has(token) ? String(Number(row) + (growths.get(token)?.rows ?? 0)) : row,
      ),
    );
    this.extended.push(cell ? `${label} (=${words.join("")})` : label);
    return [replacing(element, tag(element, element.attributes, escapeXml(words.join(""))))];
  }

  /** One that was empty and gets data. A total under a list is no part of it. */
  #isNewRow(cells: Cell[]): boolean {
    const isTotal = (cell: Cell): boolean => {
      const content = this.#entered.get(cell);
      if (typeof content === "string") return TOTAL_LABEL.test(content);

      const formula = String(Object(content).formula ?? "").replace(/^\s*=/, "");
      const readsAbove = ({ area }: Token): boolean =>
        !!area && !area.sheet && area.last.row > area.first.row && holds(area, { ...cell, row: cell.row - 1 });
      return SUMS_TABLE.test(formula) || tokenize(formula).some(readsAbove);
    };
    return (
      !cells.some(isFilled) && cells.some((cell) => (this.#entered.get(cell) ?? null) !== null) && !cells.some(isTotal)
    );
  }
}

function isCopiedDown({ attributes }: Element): boolean {
  const area = attributes.t === "shared" ? areaOf(attributes.ref) : undefined;
  return area !== undefined && area.last.row > area.first.row;
}
