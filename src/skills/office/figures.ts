const UNIT = "[$€£¥￥₹₩]";
const figurePattern = (group: string, mark: string): RegExp =>
  new RegExp(
    `^(?<minus>[-−])?(?<unit>${UNIT})?\\s?(?<inner>[-−])?(?<whole>[1-9]\\d{0,2}(?:${group}\\d{3})+|0|[1-9]\\d{0,14})(?:${mark}(?<decimals>\\d+))?\\s?(?<after>[%％€元])?$`,
  );
const PATTERNS = { ".": figurePattern(",", "\\."), ",": figurePattern("[.\\s]", ",") };

export type DecimalMark = keyof typeof PATTERNS;

/** A number as people write it. */
export interface Figure {
  value: number;
  decimals: number;
  /** What stands before and after its digits, such as `$` and `%`. */
  unit: string;
  after: string;
}

/**
 * Such as `-$1,200.50`, `12%` or `(300)`. A comma that does not group thousands is not guessed at, and `007` and a card's
 * sixteen digits are no figures.
 */
export function readFigure(text: string, mark: DecimalMark = "."): Figure | undefined {
  const bare = text.trim().replace(/^(\D?)\s*\((.*)\)$/, "-$1$2");
  const { minus, unit = "", inner, whole, decimals = "", after = "" } = PATTERNS[mark].exec(bare)?.groups ?? {};
  if (!whole) return undefined;

  const sign = after.replace("％", "%");
  const size = Number(`${whole.replace(/\D/g, "")}.${decimals}${sign === "%" ? "e-2" : ""}`);
  return { value: minus || inner ? -size : size, decimals: decimals.length, unit, after: sign };
}

/** Whether a person would take this text for a number, as no formula does. */
export function looksLikeFigure(value: unknown): boolean {
  return typeof value === "string" && Boolean(readFigure(value) ?? readFigure(value, ","));
}

/** A workbook's or chart's format that shows them as they were written. */
export function formatOf(figures: Figure[]): string {
  const decimals = figures.reduce((most, figure) => Math.max(most, figure.decimals), 0);
  const [{ unit = "", after = "" } = {}] = figures;
  const isShared = figures.every((figure) => figure.unit === unit && figure.after === after);
  const number = `#,##0${decimals > 0 ? `.${"0".repeat(decimals)}` : ""}`;
  const quoted = (sign: string): string => (/^[$€£¥%]?$/.test(sign) ? sign : `"${sign}"`);
  return isShared ? quoted(unit) + number + quoted(after) : number;
}
