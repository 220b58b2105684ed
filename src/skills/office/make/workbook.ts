import ExcelJS from "exceljs";
import { type Content, setCells, warnOfText } from "../change/cells.ts";
import { addressOf, quoteSheet } from "../change/formulas.ts";
import { OfficePackage } from "../change/package.ts";
import { readWorkbook } from "../change/workbook.ts";
import { storable } from "../change/xml.ts";
import { FONT, type Looks, TINT } from "./looks.ts";
import { widthOf } from "./markdown.ts";
import type { SheetPlan } from "./sheets.ts";

const MAX_WIDTH = 50;
/** Of a formula or a date, in letters. */
const UNKNOWN_WIDTH = 13;

/** Formulas are entered afterwards, as into any other workbook, which gives each its value. */
export async function makeWorkbook(plans: SheetPlan[], looks: Looks): Promise<{ bytes: Buffer; notes: string[] }> {
  const book = new ExcelJS.Workbook();
  book.creator = "Belay";
  book.lastModifiedBy = "Belay";
  const formulas: [string, Content][] = [];
  const texts: [string, Content][] = [];

  for (const plan of plans) {
    addSheet(book, plan, looks);
    for (const [rowIndex, row] of plan.rows.entries()) {
      for (const [column, content] of row.entries()) {
        const address = addressOf({ row: rowIndex + 1, column: column + 1 });
        if (Object(content).formula !== undefined) formulas.push([`${quoteSheet(plan.name)}!${address}`, content]);
        if (typeof content === "string" && (rowIndex > 0 || content.startsWith("=")))
          texts.push([`${plan.name}!${address}`, content]);
      }
    }
  }

  const bytes = Buffer.from(await book.xlsx.writeBuffer());
  if (formulas.length === 0) return { bytes, notes: warnOfText(texts) };

  const file = await OfficePackage.open("The workbook", bytes);
  const notes = await setCells(await readWorkbook(file), formulas);
  return { bytes: await file.bytes(), notes: [...notes, ...warnOfText(texts)] };
}

function addSheet(book: ExcelJS.Workbook, { name, rows, formats, hasTotals }: SheetPlan, looks: Looks): void {
  const count = rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  const sheet = book.addWorksheet(name, {
    views: [{ state: "frozen", ySplit: 1 }],
    pageSetup: {
      fitToPage: true,
      fitToHeight: 0,
      printTitlesRow: "1:1",
      orientation: count > 6 ? "landscape" : "portrait",
    },
  });
  const font = { name: FONT, size: 10 };
  const filled = (colour: string): ExcelJS.Fill => ({
    type: "pattern",
    pattern: "solid",
    fgColor: { argb: `FF${colour}` },
  });

  for (let column = 0; column < count; column++) {
    const cells = rows.map((row) => row[column] ?? null);
    const widest = cells.reduce<number>((most, cell) => Math.max(most, roomFor(cell)), 6);
    const holdsText = cells.slice(1).some((cell) => typeof cell === "string");
    const numFmt = formats.get(column) ?? usualFormat(cells);
    sheet.getColumn(column + 1).width = Math.min(widest, MAX_WIDTH) + 4;

    const body: Partial<ExcelJS.Style> = { font, numFmt, alignment: { vertical: "top", wrapText: widest > MAX_WIDTH } };
    const date = { ...body, numFmt: formats.get(column) ?? "yyyy-mm-dd" };
    const total = {
      ...body,
      font: { ...font, bold: true },
      fill: filled(TINT),
      border: { top: { style: "thin" as const } },
    };
    const heading: Partial<ExcelJS.Style> = {
      font: { ...font, bold: true, color: { argb: "FFFFFFFF" } },
      fill: filled(looks.accent),
      alignment: { vertical: "middle", horizontal: holdsText ? "left" : "right" },
    };

    for (const [index, content] of cells.entries()) {
      const cell = sheet.getCell(index + 1, column + 1);
      cell.value = asCellValue(content);
      if (index === 0) cell.style = heading;
      else if (hasTotals && index === rows.length - 1) cell.style = total;
      else cell.style = Object(content).date ? date : body;
    }
  }
  sheet.getRow(1).height = 22;
}

function asCellValue(content: Content): ExcelJS.CellValue {
  // In a workbook, `_x0041_` stands for a character.
  if (typeof content === "string") return storable(content).replace(/_(?=x[\da-f]{4}_)/gi, "_x005F_");
  if (content === null || typeof content !== "object") return content;
  return "date" in content ? new Date(content.date) : null;
}

function roomFor(content: Content): number {
  if (typeof content === "number") return content.toLocaleString("en").length + 4;
  return content !== null && typeof content === "object" ? UNKNOWN_WIDTH : widthOf(String(content ?? "")) * 1.1;
}

/** Amounts line up at two decimals. Whole numbers may be years or ids, and are left as they are. */
function usualFormat(cells: Content[]): string | undefined {
  const fractions = cells.filter((cell) => typeof cell === "number" && !Number.isInteger(cell));
  return fractions.length > 0 && fractions.every((cell) => /\.\d\d?$/.test(String(cell))) ? "#,##0.00" : undefined;
}
