import { closest, distance } from "fastest-levenshtein";

/** "Did you mean …?", when one of the known words is near enough to be what the person meant. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;

  const simplify = (text: string): string => text.toLowerCase().replace(/[-_\s]/g, "");
  const typed = simplify(word);
  const simplified = known.map(simplify);
  const nearest = closest(typed, simplified);
  if (distance(typed, nearest) > Math.min(3, Math.ceil(typed.length / 3))) return undefined;

  return `Did you mean ${JSON.stringify(known[simplified.indexOf(nearest)])}?`;
}
