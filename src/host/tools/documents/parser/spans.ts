/** A stretch of text, with the formatting that would change its meaning if it were lost. */
export interface Span {
  text: string;
  struck?: boolean;
  highlighted?: boolean;
  hidden?: boolean;
  change?: "Inserted" | "Deleted";
  script?: "sup" | "sub";
  link?: string;
}

/** By the names that Word and Excel give them. */
export const SCRIPTS = new Map<string | undefined, Span["script"]>([
  ["superscript", "sup"],
  ["subscript", "sub"],
]);

type Mark = [key: Exclude<keyof Span, "text">, write: (text: string, span: Span) => string];

/** What is raised by custom alone, and reads the same on the line. */
const ORNAMENT = /^(st|nd|rd|th|[®™©°*†‡]+)$/;

/** From the outermost to the innermost. */
const MARKS: Mark[] = [
  ["change", (text, { change }) => `[${change}: ${text}]`],
  ["hidden", (text) => `[Hidden: ${text}]`],
  ["link", (text, { link }) => (text === link || `mailto:${text}` === link ? text : `[${text}](${link})`)],
  ["struck", (text) => `~~${text}~~`],
  ["highlighted", (text) => `<mark>${text}</mark>`],
  ["script", (text, { script }) => (ORNAMENT.test(text) ? text : `<${script}>${text}</${script}>`)],
];

/** As Markdown. Neighbours share a mark, since programs cut words into runs wherever they like. */
export function writeSpans(spans: Span[], marks: Mark[] = MARKS): string {
  const [mark, ...inner] = marks;
  if (!mark) return spans.map(({ text }) => text).join("");

  const [key, write] = mark;
  const shown = spans.filter(({ text }) => text !== "");
  return splitWhere(shown, (last, next) => (last[key] || false) !== (next[key] || false))
    .map((group) => {
      const text = writeSpans(group, inner);
      const core = text.trim();
      return group[0][key] && core ? text.replace(core, () => write(core, group[0])) : text;
    })
    .join("");
}

export type Group<Item> = [Item, ...Item[]];

/** Cuts a list between the neighbours for which `isBreak` holds. */
export function splitWhere<Item>(
  items: Item[],
  isBreak: (last: Item, next: Item, group: Group<Item>) => boolean,
): Group<Item>[] {
  const groups: Group<Item>[] = [];

  for (const item of items) {
    const group = groups.at(-1);
    if (group && !isBreak(group.at(-1) ?? group[0], item, group)) group.push(item);
    else groups.push([item]);
  }
  return groups;
}
