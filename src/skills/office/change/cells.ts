import { looksLikeFigure } from "../figures.ts";
import { counted, Mistake, someOf } from "../files.ts";
import { Calculator, filledBy, formulaCells, isOneCell } from "./calculate.ts";
import { addressOf, areaOf, holds, positionOf, quoteSheet, storedFormula, tokenize } from "./formulas.ts";
import { takeInNewColumns } from "./new-columns.ts";
import { takeInNewRows } from "./new-rows.ts";
import type { OfficePackage, Part } from "./package.ts";
import { storeCells } from "./store-cells.ts";
import type { Entered, Implied } from "./typing.ts";
import {
  type Cell,
  dateOf,
  dayNumber,
  hasNoFormat,
  labelOf,
  readStyles,
  readWorkbook,
  requireSheet,
  showsDate,
  showValue,
  type Value,
  type Workbook,
} from "./workbook.ts";
import { descendants } from "./xml.ts";

const MAX_TEXT_CHARS = 32_767;
const FORMS = 'a number, a text, true, false, null, {"formula": "SUM(A1:A9)"} or {"date": "2025-03-31"}';

/** What a cell is to hold. A text is never taken for anything else. */
export type Content = number | string | boolean | null | { formula: string } | { date: string };

export function checkContent(content: unknown, label: string): Content {
  if (typeof content === "string" && content.length > MAX_TEXT_CHARS) {
    throw new Mistake(`${label} has over ${MAX_TEXT_CHARS} characters, which is more than a cell holds.`);
  }
  if (content === null || typeof content === "string" || typeof content === "boolean") return content;
  if (typeof content === "number" && Number.isFinite(content)) return content;

  const { formula, date } = Object(content);
  if (typeof formula === "string") return { formula };
  if (typeof date === "string" && isDate(date)) return { date };
  throw new Mistake(`${label} is ${JSON.stringify(content)}. A cell takes ${FORMS}.`);
}

/** Before March 1900, programs disagree about a date's number. */
export function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && text >= "1900-03-01" && new Date(text).toJSON()?.startsWith(text) === true;
}

/** Names the cells, given with their labels, whose text was probably meant as something else. */
export function warnOfText(cells: [string, Content][]): string[] {
  const formulas = cells.filter(([, content]) => typeof content === "string" && content.startsWith("="));
  const figures = cells.filter(([, content]) => looksLikeFigure(content));
  const warn = (some: typeof cells, cause: string, advice: string): string[] =>
    some.length > 0 ? [`Kept as text, ${cause}: ${someOf(some.map(([label]) => label))}. ${advice}`] : [];

  return [
    ...warn(formulas, 'though it starts with "="', 'A formula is written {"formula": "SUM(A1:A9)"}.'),
    ...warn(figures, "which SUM passes over", "A number is written 1200.5, with no quotes, unit or separator."),
  ];
}

/** As `setCells`, in a file that a person has: what covers a list also takes in the rows and columns that are added to it. */
export async function editCells(file: OfficePackage, wanted: [string, Content][]): Promise<string[]> {
  const book = await readWorkbook(file);
  if (wanted.length === 0) return setCells(book, [], true);

  const enteredIn = (one: Workbook): Entered =>
    new Map(wanted.map(([label, content]) => [findCell(one, label), content]));
  const implied: Implied = new Map();
  const notes = await takeInNewRows(book, enteredIn(book), implied);
  const longer = await readWorkbook(file);
  notes.push(...(await takeInNewColumns(longer, enteredIn(longer), implied)));
  return [...notes, ...(await setCells(await readWorkbook(file), wanted, false, implied))];
}

/**
 * Gives cells, named as in `Sales!B2`, new content, and each formula that reads them its new value. With `everything`,
 * all formulas are worked out again. Says what came of it.
 */
export async function setCells(
  book: Workbook,
  wanted: [string, Content][],
  everything = false,
  implied: Implied = new Map(),
): Promise<string[]> {
  const contents = new Map(wanted.map(([label, content]) => [findCell(book, label), content]));
  const following = new Map(Array.from(implied, ([label, content]) => [findCell(book, label), content]));
  for (const cell of following.keys()) contents.delete(cell);
  refuseFixedCells(book, [...contents.keys()]);
  const changed = [...contents.keys(), ...following.keys()];

  const calculator = new Calculator(book);
  const unsaved = formulaCells(book).filter(({ value }) => everything || value === undefined);
  const reached = calculator.dependents([...changed, ...unsaved]);
  for (const cell of following.keys()) if (cell.formula !== undefined) reached.add(cell);
  const doubted = everything ? [] : findDoubted(calculator, reached, contents);

  for (const [cell, content] of contents) fill(book, cell, content);
  for (const [cell, content] of following) Object.assign(cell, { value: undefined }, content);
  const entered = changed.filter(({ formula }) => formula !== undefined);
  const stale = new Set([...entered, ...unsaved, ...reached].filter(({ formula }) => formula !== undefined));
  const values = calculator.evaluate(stale);

  const failed = [...stale].filter((cell) => !values.has(cell));
  refuseFailed(failed.filter((cell) => contents.has(cell)));
  const unknown = new Set([...failed, ...doubted, ...calculator.dependents([...failed, ...doubted])]);

  const updated: Cell[] = [];
  for (const cell of [...stale, ...[...unknown].flatMap(filledBy)]) {
    const value = unknown.has(cell) ? undefined : values.get(cell);
    if (!isSame(value, cell.value)) updated.push(cell);
    cell.value = value;
  }

  const dates = new Set([...contents].flatMap(([cell, content]) => (Object(content).date ? cell : [])));
  const styles = await readStyles(book);
  const isDate = (cell: Cell): boolean => dates.has(cell) || holdsDate(styles, cell);
  for (const cell of entered) {
    const isPlain = typeof cell.value === "number" && hasNoFormat(styles, cell.element?.attributes.s);
    if (isPlain && calculator.givesDate(cell, isDate)) dates.add(cell);
  }
  await storeCells(book, { entered: new Set(changed), updated, dates, incomplete: unknown.size > 0 });

  return [
    ...describeValues(
      updated.filter(({ value }) => value !== undefined),
      (cell) => showCell(cell, isDate(cell), book),
    ),
    ...describeUnknown([...unknown].filter((cell) => stale.has(cell))),
    ...warnOfText([...contents].map(([cell, content]) => [labelOf(cell), content])),
  ];
}

/** The value of a formula that is in no cell. A range with no sheet is on the one named, or else on the first. */
export async function calculate(book: Workbook, typed: string, sheetName?: string): Promise<string[]> {
  const usual = requireSheet(book, sheetName ?? book.sheets[0]?.name ?? "");
  const tokens = tokenize(storedFormula(typed).formula);
  for (const { area } of tokens) if (area?.sheet) requireSheet(book, area.sheet);

  // On a sheet of its own, it cannot lie in a range that it reads.
  const sheet = { ...usual, name: crypto.randomUUID().slice(0, 30), rows: new Map(), cells: new Map<string, Cell>() };
  const own = `${quoteSheet(usual.name)}!`;
  const formula = tokens.map(({ text, area }) => (area && !area.sheet ? own + text.trim() : text)).join("");
  const cell: Cell = { sheet, row: 1, column: 1, formula };
  sheet.cells.set("A1", cell);

  const whole = { ...book, sheets: [...book.sheets, sheet] };
  workOutUnsaved(whole);
  if (cell.value === undefined) throw new Mistake(`${typed} cannot be worked out. ${CAUSES}`);

  const [calculator, styles] = [new Calculator(whole), await readStyles(book)];
  const ranges = calculator.areasOf(cell).filter((area) => !isOneCell(area));
  const inRanges = ranges.flatMap((area) => [...area.on.cells.values()].filter((other) => holds(area, other)));
  const texts = [...new Set(inRanges)].filter(({ value }) => looksLikeFigure(value));
  const listed = someOf(texts.map((text) => `${labelOf(text)} "${text.value}"`));

  return [
    showCell(
      cell,
      calculator.givesDate(cell, (other) => holdsDate(styles, other)),
      book,
    ),
    ...(listed ? [`Text and not numbers, so SUM and the like pass over them: ${listed}.`] : []),
  ];
}

/** Gives a value to each formula that has none, unless it cannot be worked out or reads one that cannot. Saves nothing. */
export function workOutUnsaved(book: Workbook): void {
  const unsaved = formulaCells(book).filter(({ value }) => value === undefined);
  if (unsaved.length === 0) return;

  const calculator = new Calculator(book);
  const values = calculator.evaluate(new Set(unsaved));
  const unknown = calculator.dependents(unsaved.filter((cell) => !values.has(cell)));
  for (const [cell, value] of values) if (!unknown.has(cell)) cell.value = value;
}

const CAUSES =
  "Look for a misspelt function or sheet, a missing argument, a text without quotes, a formula that reads its own cell, or one that gives more than one value. A helper column can replace a function of a whole range.";

function findCell(book: Workbook, label: string): Cell {
  const split = label.lastIndexOf("!");
  const position = positionOf(label.slice(split + 1).trim());
  if (!position) throw new Mistake(`"${label}" is not one cell. Write it like B2, or Sales!B2.`);

  const [only] = book.sheets;
  if (split === -1 && book.sheets.length > 1) {
    throw new Mistake(
      `Name the sheet, as in ${only?.name}!${label}. There are: ${book.sheets.map(({ name }) => name).join(", ")}.`,
    );
  }

  const name = label.slice(0, split).replace(/^'(.*)'$/, (_, quoted: string) => quoted.replaceAll("''", "'"));
  const sheet = split === -1 && only ? only : requireSheet(book, name);
  const cell = sheet.cells.get(addressOf(position)) ?? { sheet, ...position };
  sheet.cells.set(addressOf(position), cell);
  return cell;
}

/** A change to these would not show, or would make Excel call the file damaged. */
function refuseFixedCells(book: Workbook, cells: Cell[]): void {
  for (const [sheet, own] of Map.groupBy(cells, (cell) => cell.sheet)) {
    const merges = descendants(sheet.part.root, "mergeCell").flatMap(({ attributes }) => areaOf(attributes.ref) ?? []);
    const arrays = [...sheet.cells.values()].flatMap(({ array }) => (array && !isOneCell(array) ? array : []));
    const tables = book.tables.filter((table) => table.sheet === sheet && table.headerRows > 0);

    for (const cell of own) {
      const label = labelOf(cell);
      const merge = merges.find((area) => holds(area, cell) && addressOf(area.first) !== addressOf(cell));
      if (merge) throw new Mistake(`${label} is merged into ${addressOf(merge.first)}. Set that cell.`);
      if (arrays.some((area) => holds(area, cell))) throw new Mistake(`${label} is part of an array formula.`);
      if (tables.some(({ area }) => holds(area, cell) && area.first.row === cell.row)) {
        throw new Mistake(
          `${label} names a table's column, which formulas may use. Rename it in Excel or LibreOffice.`,
        );
      }
    }
  }
}

/** The engine is trusted with a formula only if, before the change, it gets the value that the file has saved. */
function findDoubted(calculator: Calculator, reached: Set<Cell>, contents: Map<Cell, Content>): Cell[] {
  const saved = [...reached].filter((cell) => cell.value !== undefined && !contents.has(cell));
  if (saved.length === 0) return [];

  const before = calculator.evaluate(reached);
  return saved.filter((cell) => !isSame(before.get(cell), cell.value, 1e-9));
}

function fill(book: Workbook, cell: Cell, content: Content): void {
  Object.assign(cell, { value: undefined, formula: undefined, array: undefined });
  if (content === null) return;

  if (typeof content !== "object") cell.value = content;
  else if ("date" in content) cell.value = dayNumber(content.date, book.from1904);
  else {
    const { formula, isArray } = storedFormula(content.formula);
    const place = { row: cell.row, column: cell.column };
    Object.assign(cell, { formula, array: isArray ? { first: place, last: place } : undefined });
  }
}

function refuseFailed(cells: Cell[]): void {
  const listed = cells.map((cell) => `${labelOf(cell)} (=${cell.formula})`);
  if (cells.length > 0) throw new Mistake(`Cannot work out ${someOf(listed, 5)}. ${CAUSES}`);
}

function isSame(one: Value | undefined, other: Value | undefined, tolerance = 1e-14): boolean {
  if (typeof one !== "number" || typeof other !== "number") return JSON.stringify(one) === JSON.stringify(other);
  return Math.abs(one - other) <= tolerance * Math.max(Math.abs(one), Math.abs(other), tolerance);
}

function holdsDate(styles: Part | undefined, cell: Cell): boolean {
  return typeof cell.value === "number" && showsDate(styles, cell.element?.attributes.s);
}

function showCell({ value }: Cell, isDate: boolean, book: Workbook): string {
  return isDate && typeof value === "number" ? dateOf(value, book) : showValue(value);
}

function describeValues(cells: Cell[], shown: (cell: Cell) => string): string[] {
  const show = (cell: Cell): string => `${labelOf(cell)} = ${shown(cell).slice(0, 60)}`;
  const errors = cells.filter(({ value }) => typeof value === "object");
  return [
    ...(cells.length > 0 ? [`Worked out ${counted(cells.length, "formula")}: ${someOf(cells.map(show))}.`] : []),
    ...(errors.length > 0 ? [`These give errors: ${someOf(errors.map(show))}.`] : []),
  ];
}

function describeUnknown(cells: Cell[]): string[] {
  if (cells.length === 0) return [];
  return [`Not worked out, and so left with no value until the file is opened: ${someOf(cells.map(labelOf))}.`];
}
