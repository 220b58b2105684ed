import { child, type Element, findAll } from "../archive.ts";
import { type Draft, Unreadable } from "../draft.ts";
import { columnName, type Row, writeSheet } from "../sheet.ts";
import type { Styles } from "./styles.ts";
import { countOf, SHAPES, type TextReader } from "./text.ts";

const MAX_COLUMNS = 16_384;
/** A few bytes can repeat a cell a thousand million times. */
const MAX_CELLS = 8e6;

/** Gathers one sheet at a time from the parts of a spreadsheet, as each of them ends. */
export class SheetReader {
  readonly #styles: Styles;
  readonly #text: TextReader;
  #columns: Element["attributes"][] = [];
  #sheet = { rows: [] as Row[], merged: [] as string[], formulas: [] as string[], notes: [] as string[] };
  #rowCount = 0;
  #sheetCount = 0;
  #room = MAX_CELLS;

  constructor(styles: Styles, text: TextReader) {
    this.#styles = styles;
    this.#text = text;
  }

  takeColumn(column: Element): void {
    const count = Math.min(countOf(column, "columns-repeated"), MAX_COLUMNS - this.#columns.length);
    this.#columns.push(...Array(count).fill(column.attributes));
  }

  takeRow(row: Element): void {
    const first = this.#rowCount + 1;
    const repeats = countOf(row, "rows-repeated");
    const cells: Row["cells"] = new Map();
    let column = 1;
    this.#rowCount += repeats;

    for (const cell of row.children) {
      const count = Math.min(countOf(cell, "columns-repeated"), MAX_COLUMNS);
      this.#noteAttached(cell, column, first);

      // A covered cell may keep a value that nobody sees.
      const isShown = cell.name === "table-cell" && (cell.children.length > 0 || savedValue(cell));
      for (let at = column; isShown && at < column + count; at++) {
        const text = this.#show(
          cell,
          row.attributes["default-cell-style-name"] ?? this.#columns[at - 1]?.["default-cell-style-name"],
        );
        if (text) cells.set(at, text);
      }
      column += count;
    }

    this.#room -= cells.size * repeats;
    if (this.#room < 0) throw new Unreadable("size");
    for (let number = first; cells.size > 0 && number < first + repeats; number++) {
      this.#sheet.rows.push({ label: `${number}${isHidden(row.attributes) ? " (hidden)" : ""}`, cells });
    }
  }

  takeSheet(table: Element, draft: Draft): void {
    const { name, "style-name": style } = table.attributes;
    const hidden = this.#styles.property("table", style, "display") === "false" ? " (hidden)" : "";
    this.#sheet.notes.push(...this.#shapesIn(child(table, "shapes")));

    draft.startPart(`Sheet ${++this.#sheetCount}: ${name}${hidden}`);
    writeSheet({ ...this.#sheet, isHidden: (column) => isHidden(this.#columns[column - 1]) }, draft);
    this.#sheet = { rows: [], merged: [], formulas: [], notes: [] };
    this.#columns = [];
    this.#rowCount = 0;
  }

  #show(cell: Element, defaultStyle: string | undefined): string {
    const look = this.#styles.look("table-cell", cell.attributes["style-name"] ?? defaultStyle, {});
    const text = this.#text.plain({ ...cell, children: cell.children.filter(({ name }) => name === "p") }, look);
    const { value } = cell.attributes;

    if (value && /^#*$/.test(text)) return cell.children.length > 0 ? `${value} (not shown by its format)` : value;
    return text || (child(cell, "p") ? "" : savedValue(cell));
  }

  #noteAttached(cell: Element, column: number, row: number): void {
    const { merged, formulas, notes } = this.#sheet;
    const place = (): string => `${columnName(column)}${row}`;
    const [width, height] = [countOf(cell, "columns-spanned"), countOf(cell, "rows-spanned")];
    const annotation = child(cell, "annotation");

    if (width * height > 1) merged.push(`${place()}:${columnName(column + width - 1)}${row + height - 1}`);
    if (cell.attributes.formula) formulas.push(`${place()} ${showFormula(cell.attributes.formula)}`);
    if (annotation) notes.push(`[Comment on ${place()}: ${this.#text.comment(annotation)}]`);
    notes.push(...this.#shapesIn(cell));
  }

  #shapesIn(parent: Element | undefined): string[] {
    return findAll(parent, ...SHAPES)
      .map((shape) => this.#text.boxed(shape))
      .filter(Boolean);
  }
}

function isHidden(attributes: Element["attributes"] | undefined): boolean {
  return (attributes?.visibility ?? "visible") !== "visible";
}

/** For a file whose writer has left out the text of its cells. */
function savedValue({ attributes }: Element): string {
  const kinds = ["value", "date-value", "time-value", "boolean-value", "string-value"];
  const value = kinds.map((kind) => attributes[kind]).find((one) => one !== undefined);
  return value ?? (attributes.formula ? `${showFormula(attributes.formula)} (not calculated)` : "");
}

/** As it is typed: `of:=SUM([.A1:.A3])` is `=SUM(A1:A3)`. */
function showFormula(formula: string): string {
  return formula
    .replace(/^\w+:/, "")
    .replace(/"[^"]*"|\[([^[\]]*)\]/g, (text, range?: string) => range?.replace(/(^|:)\./g, "$1") ?? text);
}
