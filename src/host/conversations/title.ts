export const UNTITLED = "New conversation";

const MAX_CHARS = 60;

/** The start of a message's first line. */
export function titleFrom(text: string): string {
  const [firstLine = ""] = text.trim().slice(0, 1000).split("\n");
  const segments = new Intl.Segmenter().segment(firstLine.replace(/[\s\p{Cc}]+/gu, " ").trim());
  const characters = Array.from(segments, ({ segment }) => segment);
  if (characters.length <= MAX_CHARS) return characters.join("") || UNTITLED;
  return `${characters.slice(0, MAX_CHARS).join("").trimEnd()}…`;
}
