import type { Phrased } from "../../protocol/phrases/fill.ts";

/** A row's text columns hold English, and its column `phrases` the same for the page, as JSON. */
export function packPhrases({ phrases }: Phrased): string | null {
  return phrases ? JSON.stringify(phrases) : null;
}

export function unpackPhrases<Row extends Phrased>(row: Row): Row {
  const { phrases, ...rest } = row;
  return (typeof phrases === "string" ? { ...rest, phrases: JSON.parse(phrases) } : rest) as Row;
}
