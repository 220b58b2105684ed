import { Parser } from "htmlparser2";

/** An element, with its place in the text that it was read from. */
export interface Element {
  /** Without its prefix, since each producer picks its own. */
  name: string;
  /** With its colon, or empty. */
  prefix: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
  start: number;
  end: number;
}

/** Puts `text` in the place of a stretch of XML. All else stays as it is, byte for byte. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** Gives the root, or nothing if the text is no whole document. */
export function parseXml(xml: string): Element | undefined {
  const top: Element = { name: "", prefix: "", attributes: {}, children: [], text: "", start: 0, end: 0 };
  const open = [top];

  const parser = new Parser(
    {
      onopentag(tag, attributes) {
        const split = tag.indexOf(":") + 1;
        // No attribute can hold this character unescaped.
        const start = xml.lastIndexOf("<", parser.endIndex);
        const names = { name: tag.slice(split), prefix: tag.slice(0, split) };
        const element: Element = { ...names, attributes, children: [], text: "", start, end: start };
        open.at(-1)?.children.push(element);
        open.push(element);
      },
      ontext(text) {
        (open.at(-1) as Element).text += text;
      },
      onclosetag() {
        (open.pop() as Element).end = xml.indexOf(">", parser.endIndex) + 1;
      },
    },
    { xmlMode: true },
  );
  parser.write(xml);
  return open.length === 1 ? top.children[0] : undefined;
}

export function child(element: Element | undefined, ...path: string[]): Element | undefined {
  return path.reduce((parent, name) => parent?.children.find((next) => next.name === name), element);
}

/** Every descendant of this name, also those inside one another, in order. */
export function descendants(element: Element | undefined, name: string, found: Element[] = []): Element[] {
  for (const next of element?.children ?? []) {
    if (next.name === name) found.push(next);
    descendants(next, name, found);
  }
  return found;
}

export function isTrue(value: string | undefined): boolean {
  return value === "1" || value === "true" || value === "on";
}

export function applySplices(xml: string, splices: Splice[]): string {
  let position = 0;
  const pieces: string[] = [];

  for (const { start, end, text } of splices.toSorted((one, other) => one.start - other.start || one.end - other.end)) {
    if (start < position) throw new Error("Two changes to the XML overlap.");
    pieces.push(xml.slice(position, start), text);
    position = end;
  }
  return pieces.join("") + xml.slice(position);
}

export function replacing({ start, end }: Element, text: string): Splice {
  return { start, end, text };
}

/** Changes some attributes, and leaves what the element holds. */
export function retagging(xml: string, element: Element, attributes: Element["attributes"]): Splice {
  const [opening = ""] = /^(?:"[^"]*"|'[^']*'|[^>])*>/.exec(xml.slice(element.start, element.end)) ?? [];
  const empty = tag(element, { ...element.attributes, ...attributes });
  const text = opening.endsWith("/>") ? empty : `${empty.slice(0, -2)}>`;
  return { start: element.start, end: element.start + opening.length, text };
}

export function inserting(position: number, text: string): Splice {
  return { start: position, end: position, text };
}

export function sourceOf(xml: string, element: Element | undefined): string {
  return element ? xml.slice(element.start, element.end) : "";
}

/** `inner` is XML. An attribute that is undefined is left out. */
export function tag(
  { prefix, name }: Pick<Element, "prefix" | "name">,
  attributes: Element["attributes"],
  inner = "",
): string {
  const written = Object.entries(attributes)
    .flatMap(([key, value]) => (value === undefined ? [] : ` ${key}="${escapeXml(value).replaceAll('"', "&quot;")}"`))
    .join("");
  return `<${prefix}${name}${written}${inner ? `>${inner}</${prefix}${name}>` : "/>"}`;
}

/** Adds a last child, or several. */
export function appending(xml: string, parent: Element, text: string): Splice {
  if (!xml.startsWith("/>", parent.end - 2)) return inserting(xml.lastIndexOf("<", parent.end - 1), text);
  return { start: parent.end - 2, end: parent.end, text: `>${text}</${parent.prefix}${parent.name}>` };
}

export function escapeXml(text: string): string {
  return storable(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Without the characters that XML cannot hold, one of which makes Office refuse a whole file. */
export function storable(text: string): string {
  return text.toWellFormed().replace(/[^\t\n\r\x20-\uFFFD]/g, "");
}
