import { Parser } from "htmlparser2";
import { Unreadable } from "./draft.ts";

/** Names have no prefix, since each producer picks its own. A prefixed `id` is `:id`: some elements have both. */
export interface Element {
  name: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
}

/** Elements with these names are handed over as they end and are not kept, so a huge part needs little memory. */
export type Takers = Map<string, (element: Element) => void>;

/** The parser knows no DTD, so an entity can neither multiply nor name a file. */
export function createXmlReader(takers?: Takers): { write(text: string): void; end(): Element } {
  const top: Element = { name: "", attributes: {}, children: [], text: "" };
  const open = [top];

  const parser = new Parser(
    {
      onopentag(name, given) {
        const attributes: Element["attributes"] = {};
        for (const key in given) attributes[key.endsWith(":id") ? ":id" : localName(key)] = given[key];
        open.push({ name: localName(name), attributes, children: [], text: "" });
      },
      ontext(text) {
        (open.at(-1) ?? top).text += text;
      },
      onclosetag() {
        const element = open.pop() ?? top;
        const take = takers?.get(element.name);

        if (take) take(element);
        // A fallback repeats its neighbour for older programs.
        else if (element.name !== "Fallback") open.at(-1)?.children.push(element);
      },
    },
    { xmlMode: true },
  );

  return {
    write: (text) => parser.write(text),
    end() {
      const [root] = top.children;
      if (!root || open.length > 1) throw new Unreadable("broken");
      return root;
    },
  };
}

function localName(name: string): string {
  return name.slice(name.indexOf(":") + 1);
}

/** Follows the first child of each name. */
export function child(element: Element | undefined, ...path: string[]): Element | undefined {
  return path.reduce((parent, name) => parent?.children.find((next) => next.name === name), element);
}

export function valueAt(element: Element | undefined, ...path: string[]): string | undefined {
  return child(element, ...path)?.attributes.val;
}

/** The outermost descendants that have one of the names, in order. */
export function findAll(element: Element | undefined, ...names: string[]): Element[] {
  return element?.children.flatMap((next) => (names.includes(next.name) ? next : findAll(next, ...names))) ?? [];
}

export function isTrue(value: string | undefined): boolean {
  return value === "1" || value === "true" || value === "on";
}
