const COMMAND = /^\s*\/(\S+)(.*?)(\n\n\[Attached (?:files|folders)\]\n.*)?$/is;
const WORD = /"((?:\\"|[^"])*)"(\S*)|'((?:\\'|[^'])*)'(\S*)|\S+/g;
const PLACEHOLDER = /\$\{(\d+|@|ARGUMENTS):-([^}]*)\}|\$\{@:(\d+)(?::(\d+))?\}|\$(\d+|@|ARGUMENTS)/g;

/** A message as `/COMMAND TYPED`, and the list of attachments that follows it. For any other message all are empty. */
export function readCommand(message: string): { command: string; typed: string; attached: string } {
  const [, command = "", typed = "", attached = ""] = COMMAND.exec(message) ?? [];
  return { command, typed: typed.trim(), attached };
}

/** An argument is never searched for placeholders. A template with none gets the arguments after it. */
export function fillTemplate(template: string, typed: string): string {
  if (template.search(PLACEHOLDER) < 0) return `${template}\n\n${typed}`.trim();

  const words = splitWords(typed);
  const pick = (which: string): string => (/\d/.test(which) ? (words[Number(which) - 1] ?? "") : words.join(" "));

  return template.replace(PLACEHOLDER, (_whole, optional, fallback, from, count, simple) => {
    if (optional) return pick(optional) || fallback;
    if (simple) return pick(simple);

    const rest = words.slice(Math.max(0, Number(from) - 1));
    return (count ? rest.slice(0, Number(count)) : rest).join(" ");
  });
}

/** A quote counts only at the start of a word, and only if it is closed. */
export function splitWords(typed: string): string[] {
  return [...typed.matchAll(WORD)].map(([whole, double, afterDouble, single, afterSingle]) => {
    if (double !== undefined) return double.replaceAll('\\"', '"') + afterDouble;
    return single === undefined ? whole : single.replaceAll("\\'", "'") + afterSingle;
  });
}
