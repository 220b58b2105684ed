/** Any other program of such a name may be the model's own work. */
const SHELL = /^(?:(?:\/usr|\/usr\/local|\/opt\/homebrew)?\/bin\/)?(?:ba|z)?sh$/;

/** A command line that a POSIX shell reads as exactly these words. Plain ones stay plain, for the person who reads it. */
export function quoteWords(words: string[]): string {
  return words.map((word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** A single word is a whole command line, as agents commonly send it. Rules must see what a shell is told to run. */
export function toScript(words: string[]): string {
  const [program = "", flag = "", script] = words;
  if (words.length === 1) return program;
  return script && words.length === 3 && SHELL.test(program) && /^-l?c$/.test(flag) ? script : quoteWords(words);
}

/** The words of a line that a person wrote in a setting. Only quotes count: nothing is expanded or escaped. */
export function splitWords(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
