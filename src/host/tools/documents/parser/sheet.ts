import { type Draft, tableRow } from "./draft.ts";

const MAX_FORMULAS = 100;

export interface Row {
  label: string;
  /** By column, counting from 1. Only cells that show something. */
  cells: Map<number, string>;
}

interface Sheet {
  rows: Row[];
  /** Ranges, such as `A1:B2`. */
  merged: string[];
  /** Each after its cell's name. */
  formulas: string[];
  /** Links, comments and shapes, each in its brackets. */
  notes: string[];
  isHidden(column: number): boolean;
}

/** Writes a sheet of either format as a table, without its empty columns. */
export function writeSheet({ rows, merged, formulas, notes, isHidden }: Sheet, draft: Draft): void {
  const used = new Set<number>();
  for (const { cells } of rows) for (const column of cells.keys()) used.add(column);
  const columns = [...used].sort((left, right) => left - right);
  const labels = columns.map((column) => `${columnName(column)}${isHidden(column) ? " (hidden)" : ""}`);

  if (merged.length > 0) draft.add(`[Merged, with the value in the first cell: ${merged.join(", ")}]`);
  draft.add(rows.length > 0 ? tableRow(["Row", ...labels]) : "[No cell has a value.]");
  for (const { label, cells } of rows) {
    draft.add(tableRow([label, ...columns.map((column) => cells.get(column) ?? "")]));
  }

  if (formulas.length > 0) {
    const more = formulas.length > MAX_FORMULAS ? `\nand ${formulas.length - MAX_FORMULAS} more` : "";
    draft.add(`[Formulas:\n${formulas.slice(0, MAX_FORMULAS).join("\n")}${more}]`);
  }
  for (const note of notes) draft.add(note);
}

export function columnName(column: number): string {
  return column === 0 ? "" : columnName(Math.floor((column - 1) / 26)) + String.fromCharCode(65 + ((column - 1) % 26));
}
