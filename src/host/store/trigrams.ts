import type { Database } from "./database.ts";

const TRIGRAM = 3;
/** No indexed text and no query holds it, since `oneLine` takes control characters out. */
const GAP = "\u0001";

/**
 * A trigram index knows nothing of words of one or two characters, which are the usual ones in Chinese. So a second
 * holds the text with a gap round each character, which makes trigrams of them.
 */
export interface TextTables {
  long: string;
  short: string;
}

export function writeText(database: Database, { long, short }: TextTables, rowId: number, text: string): void {
  const spread = GAP + text.replace(/./gu, `$&${GAP}`);
  database.run(`INSERT OR REPLACE INTO ${long} (rowid, text) VALUES (?, ?)`, rowId, text);
  database.run(`INSERT OR REPLACE INTO ${short} (rowid, text) VALUES (?, ?)`, rowId, spread);
}

/** A row holds all of the words if it matches each of these. */
export function matchesIn({ long, short }: TextTables, words: string[]): { table: string; query: string }[] {
  const isLong = (word: string): boolean => [...word].length >= TRIGRAM;
  return [
    { table: long, query: allOf(words.filter(isLong)) },
    { table: short, query: allOf(words.filter((word) => !isLong(word)).map(asTrigram)) },
  ].filter(({ query }) => query !== "");
}

function asTrigram(word: string): string {
  const [first, second] = word;
  return second ? `${first}${GAP}${second}` : `${GAP}${first}${GAP}`;
}

/** In quotes, nothing is query syntax. */
function allOf(words: string[]): string {
  return words.map((word) => `"${word.replaceAll('"', '""')}"`).join(" AND ");
}
