import { Mistake } from "../files.ts";
import {
  type Area,
  addressOf,
  areaOf,
  moveFormula,
  type Position,
  positionOf,
  type Token,
  tokenize,
} from "./formulas.ts";
import type { Link, OfficePackage, Part } from "./package.ts";
import { child, descendants, type Element, isTrue } from "./xml.ts";

/** The numbered formats that show dates, in every language. */
const DATE_FORMATS = /^(1[4-7]|22|2[7-9]|3[0-6]|5[0-8])$/;

export const CHART = /\/charts\/chart\d*\.xml$/i;
export const PIVOT_CACHE = /\/pivotCacheDefinition\d*\.xml$/i;

export type Value = number | string | boolean | { error: string };

export interface Cell extends Position {
  sheet: Sheet;
  /** Absent if the cell is empty, or has a formula whose value is not known. */
  value?: Value;
  /** Its own copy, also where the file shares one among several cells. */
  formula?: string;
  /** The cells that an array formula fills. */
  array?: Area;
  /** Absent if the file does not have the cell yet. */
  element?: Element;
}

export interface Table {
  name: string;
  part: Part;
  sheet: Sheet;
  area: Area;
  columns: string[];
  headerRows: number;
  totalRows: number;
}

export interface Sheet {
  name: string;
  part: Part;
  rows: Map<number, Element>;
  /** By address. */
  cells: Map<string, Cell>;
}

export interface Workbook {
  file: OfficePackage;
  part: Part;
  links: Link[];
  sheets: Sheet[];
  tables: Table[];
  /** `sheet` is the only one on which a name holds. */
  names: { name: string; sheet?: string; formula: string }[];
  /** Its dates count from 1904, as on old Macs. */
  from1904: boolean;
}

/** The values and formulas of a workbook, each with its place in the XML. */
export async function readWorkbook(file: OfficePackage): Promise<Workbook> {
  const part = await file.main();
  if (part.root.name !== "workbook") throw new Mistake(`${file.name} is no workbook. Use: belay-office replace`);

  const links = await file.links(part.path);
  const shared = links.find(({ type }) => type === "sharedStrings");
  const strings = shared ? (await file.read(shared.path)).root.children.map(textOf) : [];
  const entries = child(part.root, "sheets")?.children ?? [];
  const sheets: Sheet[] = [];
  const tables: Table[] = [];

  for (const { attributes } of entries) {
    const id = Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1];
    const link = links.find((candidate) => candidate.id === id);
    if (link?.type !== "worksheet") continue;

    const sheet = readSheet(attributes.name ?? "", await file.read(link.path), strings);
    sheets.push(sheet);
    for (const { type, path } of await file.links(link.path)) {
      if (type === "table") tables.push(...readTable(await file.read(path), sheet));
    }
  }

  if (isTrue(child(part.root, "calcPr")?.attributes.fullCalcOnLoad)) dropPlaceholders(sheets);

  const names = descendants(part.root, "definedName").map(({ attributes: { name = "", localSheetId }, text }) => {
    return { name, sheet: entries[Number(localSheetId)]?.attributes.name, formula: text };
  });
  const from1904 = isTrue(child(part.root, "workbookPr")?.attributes.date1904);
  return { file, part, links, sheets, tables, names, from1904 };
}

export function findSheet({ sheets }: Workbook, name: string): Sheet | undefined {
  return sheets.find((sheet) => sheet.name.toLowerCase() === name.toLowerCase());
}

export function requireSheet(book: Workbook, name: string): Sheet {
  const sheet = findSheet(book, name);
  if (sheet) return sheet;
  throw new Mistake(`There is no sheet "${name}". There are: ${book.sheets.map(({ name }) => name).join(", ")}.`);
}

export async function readParts({ file }: Workbook, pattern: RegExp): Promise<Part[]> {
  const parts: Part[] = [];
  for (const path of file.paths()) if (pattern.test(path)) parts.push(await file.read(path));
  return parts;
}

export async function readStyles({ file, links }: Workbook): Promise<Part | undefined> {
  const link = links.find(({ type }) => type === "styles");
  return link && file.read(link.path);
}

export function showsDate(styles: Part | undefined, style?: string): boolean {
  const { id, code } = numberFormat(styles, style);
  return code === undefined ? DATE_FORMATS.test(id) : /[dy]/i.test(code);
}

export function hasNoFormat(styles: Part | undefined, style?: string): boolean {
  const { id, code } = numberFormat(styles, style);
  return id === "0" || /^general$/i.test(code ?? "");
}

export function showsPercentage(styles: Part | undefined, style?: string): boolean {
  const { id, code } = numberFormat(styles, style);
  return code === undefined ? ["9", "10"].includes(id) : code.includes("%");
}

/** A format that is not a numbered one has a code, here without its literal text. */
function numberFormat(styles: Part | undefined, style = "0"): { id: string; code?: string } {
  const id = child(styles?.root, "cellXfs")?.children[Number(style)]?.attributes.numFmtId ?? "0";
  const format = child(styles?.root, "numFmts")?.children.find(({ attributes }) => attributes.numFmtId === id);
  return { id, code: format?.attributes.formatCode?.replace(/"[^"]*"|\[[^\]]*\]|\\./g, "") };
}

export function labelOf(cell: Cell): string {
  return `${cell.sheet.name}!${addressOf(cell)}`;
}

export function showValue(value: Value | undefined): string {
  if (typeof value === "number") return String(Number(value.toPrecision(15)));
  return typeof value === "object"
    ? value.error
    : typeof value === "boolean"
      ? `${value}`.toUpperCase()
      : (value ?? "");
}

/** XlsxWriter saves 0 for every formula, and leaves the work to the program that opens the file. */
function dropPlaceholders(sheets: Sheet[]): void {
  const formulas = sheets.flatMap(({ cells }) => [...cells.values()].filter(({ formula }) => formula !== undefined));
  if (formulas.every(({ value }) => !value)) for (const cell of formulas) cell.value = undefined;
}

function readSheet(name: string, part: Part, strings: string[]): Sheet {
  const sheet: Sheet = { name, part, rows: new Map(), cells: new Map() };
  const originals = new Map<string | undefined, Position & { tokens: Token[] }>();
  let row = 0;

  for (const rowElement of child(part.root, "sheetData")?.children ?? []) {
    row = Number(rowElement.attributes.r ?? row + 1);
    sheet.rows.set(row, rowElement);
    let column = 0;

    for (const element of rowElement.children.filter((next) => next.name === "c")) {
      column = positionOf(element.attributes.r ?? "")?.column ?? column + 1;
      const cell: Cell = { sheet, row, column, element, value: valueIn(element, strings) };
      sheet.cells.set(addressOf(cell), cell);

      const formula = child(element, "f");
      if (!formula) continue;

      const { t: type, si: group, ref } = formula.attributes;
      if (type === "shared" && formula.text) originals.set(group, { row, column, tokens: tokenize(formula.text) });
      const original = type === "shared" && !formula.text ? originals.get(group) : undefined;
      const by = original && { row: row - original.row, column: column - original.column };
      cell.formula = original && by ? moveFormula(original.tokens, by) : formula.text;
      if (type === "array" || type === "dataTable") cell.array = areaOf(ref);
    }
  }
  return sheet;
}

function valueIn(element: Element, strings: string[]): Value | undefined {
  const type = element.attributes.t;
  const text = child(element, "v")?.text;

  if (type === "inlineStr") return textOf(child(element, "is"));
  if (type === "str" && text !== undefined) return unescapeText(text);
  if (!text) return undefined;
  if (type === "s") return strings[Number(text)];
  if (type === "b") return isTrue(text);
  if (type === "d") return dayNumber(text, false);
  return type === "e" ? { error: text } : Number(text);
}

/** Without the readings that may stand over Japanese words. */
function textOf(item: Element | undefined): string {
  const pieces = item?.children.flatMap((next) => (next.name === "r" ? next.children : next)) ?? [];
  return unescapeText(pieces.map(({ name, text }) => (name === "t" ? text : "")).join(""));
}

function unescapeText(text: string): string {
  return text.replace(/_x([\da-f]{4})_/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}

/** The number that a workbook keeps for an ISO date. */
export function dayNumber(date: string, from1904: boolean): number {
  const inUtc = /T[\d:.]+$/.test(date) ? `${date}Z` : date;
  return Date.parse(inUtc) / 86_400_000 + (from1904 ? 24_107 : 25_569);
}

/** The ISO date of such a number. */
export function dateOf(day: number, { from1904 }: Workbook): string {
  return new Date((day - dayNumber("1970-01-01", from1904)) * 86_400_000).toJSON()?.slice(0, 10) ?? String(day);
}

function readTable(part: Part, sheet: Sheet): Table[] {
  const { root } = part;
  const { displayName = "", ref, headerRowCount = 1, totalsRowCount = 0 } = root.attributes;
  const area = areaOf(ref);
  const columns = descendants(root, "tableColumn").map(({ attributes }) => unescapeText(attributes.name ?? ""));
  const counts = { headerRows: Number(headerRowCount), totalRows: Number(totalsRowCount) };
  return area ? [{ name: displayName, part, sheet, area, columns, ...counts }] : [];
}
