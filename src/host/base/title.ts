export const UNTITLED = "New conversation";

const MAX_CHARS = 60;

/** The start of a message's first line. */
export function titleFrom(text: string): string {
  const [firstLine = ""] = text.trim().slice(0, 1000).split("\n");
  const line = firstLine.replace(/[\s\p{Cc}]+/gu, " ").trim();
  if (line.length <= MAX_CHARS) return line || UNTITLED;

  const segments = new Intl.Segmenter().segment(line);
  const characters = Array.from(segments, ({ segment }) => segment);
  if (characters.length <= MAX_CHARS) return line;
  return `${characters.slice(0, MAX_CHARS).join("").trimEnd()}…`;
}
