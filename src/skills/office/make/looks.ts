import type { Chart } from "./markdown.ts";

/** Every system has this font, or one of the same widths. */
export const FONT = "Arial";
export const CODE_FONT = "Courier New";

export const INK = "1F2933";
export const MUTED = "616E7C";
export const LINE = "D9DEE4";
export const TINT = "F3F5F8";
export const ACCENT = "1F4E79";

const MORE_COLOURS = ["E08E2B", "3A9188", "B5485D", "7A68A6", "6FA8DC", "8A9A3B", "7B8794", "C9A227", "5C4033"];
const MAX_LABELLED_POINTS = 16;

export interface Looks {
  /** Six hexadecimal digits. */
  accent: string;
  paper: "a4" | "letter";
}

export function colourOf({ accent }: Looks, index: number): string {
  return [accent, ...MORE_COLOURS][index % (MORE_COLOURS.length + 1)] as string;
}

/** Whether each point has room for its number. The axis then needs no lines. */
export function isLabelled({ type, stacked, categories, series }: Chart): boolean {
  const overlaps = stacked || type === "area" || (type === "line" && series.length > 1);
  return !overlaps && categories.length * series.length <= MAX_LABELLED_POINTS;
}

/** Bars that start anywhere else mislead. */
export function startsAtZero({ type, series }: Chart): boolean {
  return type !== "line" && series.every(({ values }) => values.every((value) => (value ?? 0) >= 0));
}
