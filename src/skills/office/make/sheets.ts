import { existsSync } from "node:fs";
import { basename, extname, resolve } from "node:path";
import { type Content, checkContent } from "../change/cells.ts";
import { addressOf, MAX_COLUMN } from "../change/formulas.ts";
import { Mistake, parseJson, readText } from "../files.ts";
import { type Csv, readCsv } from "./csv.ts";

const MAX_CELLS = 500_000;
const KEYS = ["name", "rows", "from", "computed", "totals", "formats"];
const EXAMPLE = '{"sheets": [{"name": "Sales", "rows": [["Item", "Price"], ["Rope", 12.5]]}]}';

export interface SheetPlan {
  name: string;
  /** The first is the heading. */
  rows: Content[][];
  /** By the column's index. */
  formats: Map<number, string>;
  hasTotals: boolean;
}

/** `source` is JSON or CSV. A CSV file that it names is looked for in `folder`, and then in the current one. */
export function planSheets(source: string, path: string, folder: string): SheetPlan[] {
  const isJson = extname(path).toLowerCase() === ".json" || (path === "-" && /^\s*[[{]/.test(source));
  const stem = basename(path, extname(path))
    .replace(/[\\/?*:[\]']/g, " ")
    .slice(0, 31)
    .trim();
  const csv = isJson ? undefined : readCsv(source);
  const given = Object(csv ? { name: path === "-" ? undefined : stem } : parseJson(source));

  const isRows = Array.isArray(given) && !given.some((item) => item?.rows || item?.from);
  const sheets: unknown = isRows ? [{ rows: given }] : Array.isArray(given) ? given : (given.sheets ?? [given]);
  if (!Array.isArray(sheets) || sheets.length === 0) throw new Mistake(`The JSON has no sheet. Write: ${EXAMPLE}`);

  const plans = sheets.map((sheet, index) => planSheet(Object(sheet), index, folder, csv));
  if (new Set(plans.map(({ name }) => name.toLowerCase())).size < plans.length)
    throw new Mistake("Two sheets have one name.");
  if (plans.reduce((sum, { rows }) => rows.reduce((cells, row) => cells + row.length, sum), 0) > MAX_CELLS) {
    throw new Mistake(`That is over ${MAX_CELLS} cells. Split it, or write a script for "belay-office run".`);
  }
  return plans;
}

function planSheet(sheet: Record<string, unknown>, index: number, folder: string, whole?: Csv): SheetPlan {
  const name = String(sheet.name ?? `Sheet${index + 1}`);
  const unknown = Object.keys(sheet).find((key) => !KEYS.includes(key));
  if (unknown) throw new Mistake(`A sheet has no "${unknown}". It may have: ${KEYS.join(", ")}. Write: ${EXAMPLE}`);
  if (!/^(?!')[^\\/?*:[\]]{1,31}(?<!')$/.test(name)) {
    throw new Mistake(`"${name}" cannot name a sheet, which takes up to 31 characters and none of \\ / ? * : [ ]`);
  }

  const from = sheet.from && [resolve(folder, String(sheet.from))].find((path) => existsSync(path));
  const csv = sheet.from ? readCsv(readText(String(from ?? sheet.from))) : whole;
  const given = csv?.rows ?? sheet.rows;
  if (!Array.isArray(given) || given.length === 0)
    throw new Mistake(`The sheet ${name} has no rows. Write: ${EXAMPLE}`);

  const rows = asLists(given).map((row, rowIndex) =>
    row.map((cell, column) =>
      checkContent(cell ?? null, `${name}!${addressOf({ row: rowIndex + 1, column: column + 1 })}`),
    ),
  );
  const width = rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  if (width > MAX_COLUMN) throw new Mistake(`The sheet ${name} has over ${MAX_COLUMN} columns.`);

  for (const [offset, [title, formula]] of Object.entries(Object(sheet.computed)).entries()) {
    for (const [rowIndex, row] of rows.entries()) {
      while (row.length < width + offset) row.push(null);
      row.push(
        rowIndex === 0
          ? title
          : { formula: String(Object(formula).formula ?? formula).replaceAll("{row}", String(rowIndex + 1)) },
      );
    }
  }

  const [heading = []] = rows;
  const columnOf = (title: unknown): number => findColumn(heading, String(title));
  const summed = [sheet.totals ?? []].flat().map(columnOf);
  const last = rows.length;
  if (summed.length > 0) {
    rows.push(
      heading.map((_, column) => {
        const [top, bottom] = [2, last].map((row) => addressOf({ row, column: column + 1 }));
        if (summed.includes(column)) return last > 1 ? { formula: `SUM(${top}:${bottom})` } : 0;
        return column === 0 ? (/\p{sc=Han}/u.test(heading.join("")) ? "合计" : "Total") : null;
      }),
    );
  }

  const formats = new Map(csv?.formats);
  for (const [title, format] of Object.entries(Object(sheet.formats))) formats.set(columnOf(title), String(format));
  return { name, rows, formats, hasTotals: summed.length > 0 };
}

export function findColumn(heading: unknown[], title: string): number {
  const index = heading.findIndex((cell) => String(cell).trim().toLowerCase() === title.trim().toLowerCase());
  if (index === -1) throw new Mistake(`There is no column "${title}". There are: ${heading.join(", ")}.`);
  return index;
}

/** Rows may also be objects, whose keys make the heading. */
function asLists(rows: unknown[]): unknown[][] {
  if (rows.every(Array.isArray)) return rows;
  if (!rows.every((row) => row && typeof row === "object" && !Array.isArray(row))) {
    throw new Mistake(`Each row has to be a list of cells. Write: ${EXAMPLE}`);
  }

  const keys = [...new Set(rows.flatMap((row) => Object.keys(Object(row))))];
  return [keys, ...rows.map((row) => keys.map((key) => Object(row)[key]))];
}
