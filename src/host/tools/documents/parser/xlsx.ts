import { format, isDateFormat } from "numfmt";
import { type Archive, child, type Element, findAll, follow, isOn, isTrue, type Link, valueAt } from "./archive.ts";
import { type Draft, Unreadable } from "./draft.ts";
import { findShapes, readFigures, readShape } from "./drawing.ts";
import { type Row, writeSheet } from "./sheet.ts";
import { SCRIPTS, type Span, writeSpans } from "./spans.ts";
import { readSymbols } from "./symbols.ts";

const DAYS_FROM_1900_TO_1904 = 1462;
const DATE = "yyyy-mm-dd";
const TIME = "h:mm:ss";

/** A file gives only the number of these. Dates that follow the viewer's region are shown year first. */
const BUILT_IN: [pattern: string, ...ids: number[]][] = [
  ["0", 1],
  ["0.00", 2],
  ["#,##0", 3],
  ["#,##0.00", 4],
  ["0%", 9],
  ["0.00%", 10],
  ["0.00E+00", 11],
  ["# ?/?", 12],
  ["# ??/??", 13],
  [DATE, 14, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58],
  ["d-mmm-yy", 15],
  ["d-mmm", 16],
  ["mmm-yy", 17],
  ["h:mm AM/PM", 18],
  ["h:mm:ss AM/PM", 19],
  ["h:mm", 20],
  [TIME, 21, 32, 33, 34, 35, 55, 56],
  [`${DATE} h:mm`, 22],
  ["#,##0;(#,##0)", 5, 6, 37, 38, 41, 42],
  ["#,##0.00;(#,##0.00)", 7, 8, 39, 40, 43, 44],
  ["mm:ss", 45],
  ["[h]:mm:ss", 46],
  ["mm:ss.0", 47],
  ["##0.0E+0", 48],
];

type Font = Omit<Span, "text"> & { name?: string };
/** A run with no font of its own has the cell's. */
type RichText = string | { text: string; font?: Font }[];

interface Workbook {
  archive: Archive;
  strings: RichText[];
  /** By the number of a cell's style. */
  fonts: Font[];
  /** Shows a number as a cell of that style does. */
  showNumber(value: number, style: number): string;
}

export async function readXlsx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  const strings: RichText[] = [];
  await archive.linked(links, "sharedStrings", { si: (item) => strings.push(richText(item)) });

  const from1904 = isTrue(child(root, "workbookPr")?.attributes.date1904);
  const styles = await archive.linked(links, "styles");
  const showNumber = readNumberFormats(styles, from1904);
  const known = findAll(child(styles, "fonts"), "font").map(readFont);
  const fonts = findAll(child(styles, "cellXfs"), "xf").map(({ attributes }) => known[Number(attributes.fontId)] ?? {});

  for (const [index, sheet] of findAll(child(root, "sheets"), "sheet").entries()) {
    const { name, state = "visible" } = sheet.attributes;
    const path = follow(links, sheet);
    if (path === undefined) throw new Unreadable("broken");

    draft.startPart(`Sheet ${index + 1}: ${name}${state === "visible" ? "" : " (hidden)"}`);
    await readSheet({ archive, strings, fonts, showNumber }, path, draft);
  }
}

async function readSheet(workbook: Workbook, path: string, draft: Draft): Promise<void> {
  const rows = new Map<number, Row>();
  const formulas: string[] = [];
  let number = 0;

  function takeRow(row: Element): void {
    number = Number(row.attributes.r ?? number + 1);
    const cells = readCells(row, workbook);
    if (cells.size === 0) return;

    const earlier = rows.get(number)?.cells ?? [];
    const label = `${number}${isTrue(row.attributes.hidden) ? " (hidden)" : ""}`;
    rows.set(number, { label, cells: new Map([...earlier, ...cells]) });

    for (const cell of row.children) {
      const formula = child(cell, "f");
      // One that was filled into a range is kept once, as it reads in the first cell.
      if (formula?.text) formulas.push(`${formula.attributes.ref ?? cell.attributes.r ?? number} =${formula.text}`);
    }
  }

  const sheet = await workbook.archive.xml(path, { row: takeRow });
  const links = await workbook.archive.links(path);
  const notes = findAll(sheet, "hyperlink").flatMap((link) => placeLink(link, links, rows));
  notes.push(...(await readAttached(workbook.archive, links)));

  const merged = findAll(sheet, "mergeCell").flatMap(({ attributes }) => attributes.ref ?? []);
  const hidden = findAll(child(sheet, "cols"), "col").filter(({ attributes }) => isTrue(attributes.hidden));
  const isHidden = (column: number): boolean =>
    hidden.some(({ attributes: { min, max } }) => Number(min) <= column && column <= Number(max));
  writeSheet({ rows: [...rows.values()], merged, formulas, notes, isHidden }, draft);
}

/** Writes the link into its cell. Returns a note instead if it is on a range, or on a cell with no value. */
function placeLink(element: Element, links: Link[], rows: Map<number, Row>): string[] {
  const { ref = "", location } = element.attributes;
  const link = (follow(links, element) ?? "") + (location ? `#${location}` : "");
  const cells = rows.get(Number(ref.replace(/^[A-Z]+/i, "")))?.cells;
  const column = columnOf(ref) ?? 0;
  const text = cells?.get(column);
  if (!text) return [`[Link on ${ref}: ${link}]`];

  cells?.set(column, writeSpans([{ text, link }]));
  return [];
}

/** A sheet's comments, text boxes, charts and pictures. */
async function readAttached(archive: Archive, links: Link[]): Promise<string[]> {
  const notes = findAll(await archive.linked(links, "comments"), "comment").map(
    (comment) => `[Comment on ${comment.attributes.ref}: ${showText(richText(child(comment, "text")))}]`,
  );
  const path = links.find(({ type }) => type === "drawing")?.target;
  if (!path || !archive.has(path)) return notes;

  const own = await archive.links(path);
  const figures = await readFigures(archive, own);
  for (const shape of findShapes(await archive.xml(path))) {
    const text = readShape(shape, own, figures);
    if (text) notes.push(shape.name === "sp" ? `[Text box: ${text}]` : text);
  }
  return notes;
}

function readCells(row: Element, workbook: Workbook): Row["cells"] {
  const cells: Row["cells"] = new Map();
  let column = 0;

  for (const cell of findAll(row, "c")) {
    column = columnOf(cell.attributes.r) ?? column + 1;

    const text = showText(readValue(cell, workbook), workbook.fonts[Number(cell.attributes.s ?? 0)]);
    if (text !== "") cells.set(column, text);
  }
  return cells;
}

function readValue(cell: Element, { strings, showNumber }: Workbook): RichText {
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
function richText(item: Element | undefined): RichText {
  const runs = (item?.children ?? [])
    .filter(({ name }) => name === "t" || name === "r")
    .map((run) => {
      const { text } = child(run, "t") ?? run;
      const look = child(run, "rPr");
      return {
        text: text.replace(/_x([\dA-F]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16))),
        font: look && readFont(look),
      };
    });
  return runs.some(({ font }) => font) ? runs : runs.map(({ text }) => text).join("");
}

function readFont(font: Element): Font {
  return {
    name: valueAt(font, "name") ?? valueAt(font, "rFont"),
    struck: isOn(child(font, "strike")),
    script: SCRIPTS.get(valueAt(font, "vertAlign")),
  };
}

function showText(value: RichText, cellFont: Font = {}): string {
  if (typeof value === "string" && !cellFont.struck && !cellFont.script) return readSymbols(value, cellFont.name);

  const runs = typeof value === "string" ? [{ text: value, font: cellFont }] : value;
  return writeSpans(runs.map(({ text, font = cellFont }) => ({ ...font, text: readSymbols(text, font.name) })));
}

function columnOf(reference = ""): number | undefined {
  const letters = reference.toUpperCase().match(/^[A-Z]{1,3}/)?.[0];
  return letters ? [...letters].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0) : undefined;
}

function readNumberFormats(styles: Element | undefined, from1904: boolean): Workbook["showNumber"] {
  const patterns = new Map(BUILT_IN.flatMap(([pattern, ...ids]) => ids.map((id) => [id, pattern] as const)));
  for (const { attributes } of findAll(child(styles, "numFmts"), "numFmt")) {
    patterns.set(Number(attributes.numFmtId), attributes.formatCode ?? "");
  }

  const shows = findAll(child(styles, "cellXfs"), "xf").map(({ attributes }) =>
    compile(patterns.get(Number(attributes.numFmtId)), from1904),
  );
  return (value, style) => (shows[style] ?? showGeneral)(value);
}

function compile(pattern: string | undefined, from1904: boolean): (value: number) => string {
  if (!pattern || /^(general|@)$/i.test(pattern)) return showGeneral;

  try {
    format(pattern, 0);
  } catch {
    return showGeneral;
  }

  // A currency's region names the currency. It does not change the decimal mark.
  const plain = isDateFormat(pattern) ? pattern : pattern.replace(/(\[\$[^\]-]+)-[^\]]+\]/g, "$1]");
  // A length of time, such as [h]:mm, does not depend on the first day.
  const shift = from1904 && isDateFormat(pattern) && !/\[(h+|m+|s+)\]/i.test(pattern) ? DAYS_FROM_1900_TO_1904 : 0;
  return (value) => {
    const shown = format(plain, value + shift, { nbsp: false }).trim();
    return /^#*$/.test(shown) && value !== 0 ? `${showGeneral(value)} (not shown by its format)` : shown;
  };
}

/** With all 15 digits that a spreadsheet keeps, as in a column that is wide enough. */
function showGeneral(value: number): string {
  return String(Number(value.toPrecision(15))).toUpperCase();
}
