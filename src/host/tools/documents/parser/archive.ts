import { posix } from "node:path";
import type { Entry } from "@zip.js/zip.js/lib/zip-core-native.js";
import { configure, Uint8ArrayReader, ZipReader } from "@zip.js/zip.js/lib/zip-core-native.js";
import { Parser } from "htmlparser2";
import { Unreadable } from "./draft.ts";

export interface Link {
  id: string | undefined;
  /** The last word of the relationship's type, which the strict and the transitional format share. */
  type: string;
  /** A part's path, or the address of something outside, which is never opened. */
  target: string;
}

/** The parts of an Office file. Nothing is unpacked to disk. */
export interface Archive {
  has(path: string): boolean;
  xml(path: string, takers?: Takers): Promise<Element>;
  links(path: string): Promise<Link[]>;
  /** The first part of this type among the links. */
  linked(links: Link[], type: string, takers?: Takers): Promise<Element | undefined>;
}

configure({ useWebWorkers: false });

export async function openArchive(bytes: Uint8Array, maxUnpackedBytes: number): Promise<Archive> {
  const entries = new Map<string, Entry>();
  for (const entry of await new ZipReader(new Uint8ArrayReader(bytes)).getEntries()) {
    entries.set(entry.filename.replaceAll("\\", "/").toLowerCase(), entry);
  }

  let room = maxUnpackedBytes;
  const has = (path: string): boolean => entries.has(path.toLowerCase());

  async function xml(path: string, takers?: Takers): Promise<Element> {
    const entry = entries.get(path.toLowerCase());
    if (!entry || entry.directory) throw new Unreadable("broken");
    if (entry.encrypted) throw new Unreadable("encrypted");

    // An entry that unpacks to more than it declares is refused by the library.
    room -= entry.uncompressedSize;
    if (room < 0) throw new Unreadable("size");

    const reader = createXmlReader(takers);
    const decoder = new TextDecoder();
    const write = (chunk: Uint8Array): void => reader.write(decoder.decode(chunk, { stream: true }));
    await entry.getData(new WritableStream({ write }), { checkSignature: true });
    return reader.end();
  }

  async function links(path: string): Promise<Link[]> {
    const folder = posix.dirname(path);
    const list = posix.join(folder, "_rels", `${posix.basename(path)}.rels`);
    if (!has(list)) return [];

    return findAll(await xml(list), "Relationship").map(
      ({ attributes: { Id, Type = "", Target = "", TargetMode } }) => ({
        id: Id,
        type: posix.basename(Type),
        target: TargetMode === "External" ? Target : posix.resolve("/", folder, Target).slice(1),
      }),
    );
  }

  async function linked(among: Link[], type: string, takers?: Takers): Promise<Element | undefined> {
    const link = among.find((candidate) => candidate.type === type);
    return link && (await xml(link.target, takers));
  }

  return { has, xml, links, linked };
}

/** Where an element's relationship id leads. */
export function follow(links: Link[], element: Element): Link | undefined {
  return links.find(({ id }) => id === element.attributes[":id"]);
}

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
