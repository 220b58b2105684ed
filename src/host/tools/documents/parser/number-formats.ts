import { format, isDateFormat } from "numfmt";
import { child, type Element, findAll } from "./xml.ts";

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

/** Shows a number as a cell of that style does. */
export type ShowNumber = (value: number, style: number) => string;

export function readNumberFormats(styles: Element | undefined, from1904: boolean): ShowNumber {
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
