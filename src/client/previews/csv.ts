import Papa from "papaparse";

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
    delimiter: named ?? (tabs ? "\t" : ""),
    delimitersToGuess: [",", ";", "\t", "|"],
    skipEmptyLines: true,
  });

  const rows = cut && data.length > 1 ? data.slice(0, -1) : data;
  const doubtful = errors.find(({ type, code }) => type === "Quotes" && !(cut && code === "MissingQuotes"));
  return { rows, doubtfulRow: doubtful && (doubtful.row ?? 0) + 1 };
}
