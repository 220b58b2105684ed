/** A command line that a POSIX shell reads as exactly these words. Plain ones stay plain, for the person who reads it. */
export function quoteWords(words: string[]): string {
  return words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}
