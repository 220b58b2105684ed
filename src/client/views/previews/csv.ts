import Papa from "papaparse";

const SAMPLED_ROWS = 20;

export interface Table {
  /** The header first. */
  rows: string[][];
  /** The first row, counting from 1, with a quotation mark that is out of place. */
  doubtfulRow?: number;
}

/** `cut` says that the text stops in the middle of the file, so that its last row may not be whole. */
export function parseTable(text: string, { cut = false, tabs = false } = {}): Table {
  // Excel names the separator in a first line of this form.
  const [hint = "", named] = /^sep=([^"\n])\n/i.exec(text) ?? [];
  const { data, errors } = Papa.parse<string[]>(text.slice(hint.length), {
    delimiter: named ?? (tabs ? "\t" : hasDecimalCommas(text) ? ";" : ""),
    delimitersToGuess: [",", ";", "\t", "|"],
    skipEmptyLines: true,
  });

  const rows = cut && data.length > 1 ? data.slice(0, -1) : data;
  const doubtful = errors.find(({ type, code }) => type === "Quotes" && !(cut && code === "MissingQuotes"));
  return { rows, doubtfulRow: doubtful && (doubtful.row ?? 0) + 1 };
}

/** In `1,5;2,5` commas would give more columns, and so be the better guess. */
function hasDecimalCommas(text: string): boolean {
  const { data: rows } = Papa.parse<string[]>(text, { delimiter: ";", preview: SAMPLED_ROWS, skipEmptyLines: true });
  const isEven = rows.every(({ length }) => length > 1 && length === rows[0]?.length);
  return isEven && rows.flat().every((cell) => !/,/.test(cell) || /^[^,]*\d,\d[^,]*$/.test(cell));
}
