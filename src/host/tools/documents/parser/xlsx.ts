import { type Archive, follow, type Link } from "./archive.ts";
import { type Draft, tableRow, Unreadable } from "./draft.ts";
import { readNumberFormats, type ShowNumber } from "./number-formats.ts";
import { child, type Element, findAll, isTrue } from "./xml.ts";

interface Workbook {
  archive: Archive;
  strings: string[];
  showNumber: ShowNumber;
}

interface Row {
  label: string;
  /** By column, counting from 1. Only cells that show something. */
  cells: Map<number, string>;
}

export async function readXlsx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  const strings: string[] = [];
  await archive.linked(links, "sharedStrings", new Map([["si", (item) => strings.push(richText(item))]]));

  const from1904 = isTrue(child(root, "workbookPr")?.attributes.date1904);
  const showNumber = readNumberFormats(await archive.linked(links, "styles"), from1904);

  for (const [index, sheet] of findAll(child(root, "sheets"), "sheet").entries()) {
    const { name, state = "visible" } = sheet.attributes;
    const link = follow(links, sheet);
    if (!link) throw new Unreadable("broken");

    draft.startPart(`Sheet ${index + 1}: ${name}${state === "visible" ? "" : " (hidden)"}`);
    await readSheet({ archive, strings, showNumber }, link.target, draft);
  }
}

async function readSheet(workbook: Workbook, path: string, draft: Draft): Promise<void> {
  const rows: Row[] = [];
  const used = new Set<number>();
  let number = 0;

  function takeRow(row: Element): void {
    number = Number(row.attributes.r ?? number + 1);
    const cells = readCells(row, workbook);
    if (cells.size === 0) return;

    for (const column of cells.keys()) used.add(column);
    rows.push({ label: `${number}${isTrue(row.attributes.hidden) ? " (hidden)" : ""}`, cells });
  }

  const sheet = await workbook.archive.xml(path, new Map([["row", takeRow]]));
  const merged = findAll(sheet, "mergeCell").map(({ attributes }) => attributes.ref);
  if (merged.length > 0) draft.add(`[Merged, with the value in the first cell: ${merged.join(", ")}]`);

  const columns = [...used].sort((left, right) => left - right);
  draft.add(rows.length > 0 ? tableRow(["Row", ...labelColumns(sheet, columns)]) : "[No cell has a value.]");
  for (const { label, cells } of rows) {
    draft.add(tableRow([label, ...columns.map((column) => cells.get(column) ?? "")]));
  }

  const links = await workbook.archive.links(path);
  for (const comment of findAll(await workbook.archive.linked(links, "comments"), "comment")) {
    draft.add(`[Comment on ${comment.attributes.ref}: ${richText(child(comment, "text"))}]`);
  }
  if (child(sheet, "drawing")) draft.add("[The sheet has charts or pictures, which are not shown.]");
}

function labelColumns(sheet: Element, columns: number[]): string[] {
  const hidden = findAll(child(sheet, "cols"), "col").filter(({ attributes }) => isTrue(attributes.hidden));

  return columns.map((column) => {
    const isHidden = hidden.some(({ attributes: { min, max } }) => Number(min) <= column && column <= Number(max));
    return `${columnName(column)}${isHidden ? " (hidden)" : ""}`;
  });
}

function readCells(row: Element, workbook: Workbook): Row["cells"] {
  const cells: Row["cells"] = new Map();
  let column = 0;

  for (const cell of findAll(row, "c")) {
    const letters = cell.attributes.r?.toUpperCase().match(/^[A-Z]{1,3}/)?.[0];
    column = letters ? [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) : column + 1;

    const text = showCell(cell, workbook);
    if (text !== "") cells.set(column, text);
  }
  return cells;
}

function showCell(cell: Element, { strings, showNumber }: Workbook): string {
  const { t: type = "n", s: style = 0 } = cell.attributes;
  if (type === "inlineStr") return richText(child(cell, "is"));

  const value = child(cell, "v")?.text;
  if (!value) {
    const formula = child(cell, "f");
    return formula && !(type === "str" && value === "") ? `=${formula.text} (not calculated)` : "";
  }

  if (type === "s") return strings[Number(value)] ?? "";
  if (type === "b") return isTrue(value) ? "TRUE" : "FALSE";
  return type === "n" && Number.isFinite(Number(value)) ? showNumber(Number(value), Number(style)) : value;
}

/** Leaves out `rPh`, the guide to pronunciation. */
function richText(item: Element | undefined): string {
  return findAll(item, "t", "rPh")
    .map(({ name, text }) => (name === "t" ? text : ""))
    .join("")
    .replace(/_x([\dA-F]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}

function columnName(column: number): string {
  return column === 0 ? "" : columnName(Math.floor((column - 1) / 26)) + String.fromCharCode(65 + ((column - 1) % 26));
}
