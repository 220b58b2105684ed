import { posix } from "node:path";
import { configure, type Entry, Uint8ArrayReader, ZipReader } from "@zip.js/zip.js/lib/zip-core-native.js";
import { Parser } from "htmlparser2";
import { Unreadable } from "./draft.ts";

/** Names have no prefix, since each producer picks its own. A prefixed `id` is `:id`: some elements have both. */
export interface Element {
  name: string;
  attributes: Record<string, string | undefined>;
  children: Element[];
  text: string;
}

export interface Link {
  id: string | undefined;
  /** The last word of the relationship's type, which the strict and the transitional format share. */
  type: string;
  /** A part's path, or the address of something outside, which is never opened. */
  target: string;
}

/** The name of the children that hold an OpenDocument paragraph's words, where they lie between its other children. */
export const TEXT = "#text";

/** Elements of these names are handed over as they end and are not kept, so a huge part needs little memory. */
type Takers = Record<string, (element: Element) => unknown>;

configure({ useWebWorkers: false });

/** The parts of an Office file. Nothing is unpacked to disk. */
export class Archive {
  readonly #entries: Map<string, Entry>;
  #room: number;

  static async open(bytes: Uint8Array, maxUnpackedBytes: number): Promise<Archive> {
    return new Archive(await new ZipReader(new Uint8ArrayReader(bytes)).getEntries(), maxUnpackedBytes);
  }

  constructor(entries: Entry[], maxUnpackedBytes: number) {
    this.#entries = new Map(entries.map((entry) => [entry.filename.replaceAll("\\", "/").toLowerCase(), entry]));
    this.#room = maxUnpackedBytes;
  }

  has(path: string): boolean {
    return this.#entries.has(path.toLowerCase());
  }

  async xml(path: string, takers: Takers = {}): Promise<Element> {
    const entry = this.#entries.get(path.toLowerCase());
    if (!entry || entry.directory) throw new Unreadable("broken");
    if (entry.encrypted) throw new Unreadable("encrypted");

    // An entry that unpacks to more than it declares is refused by the library.
    this.#room -= entry.uncompressedSize;
    if (this.#room < 0) throw new Unreadable("size");

    const top: Element = { name: "", attributes: {}, children: [], text: "" };
    const open = [top];
    const parser = createParser(open, takers);
    const decoder = new TextDecoder();
    const write = (chunk: Uint8Array): void => parser.write(decoder.decode(chunk, { stream: true }));
    await entry.getData(new WritableStream({ write }), { checkSignature: true });

    const [root] = top.children;
    if (!root || open.length > 1) throw new Unreadable("broken");
    return root;
  }

  async links(path: string): Promise<Link[]> {
    const folder = posix.dirname(path);
    const list = posix.join(folder, "_rels", `${posix.basename(path)}.rels`);
    if (!this.has(list)) return [];

    return findAll(await this.xml(list), "Relationship").map(({ attributes }) => {
      const { Id, Type = "", Target = "", TargetMode } = attributes;
      const target = TargetMode === "External" ? Target : posix.resolve("/", folder, Target).slice(1);
      return { id: Id, type: posix.basename(Type), target };
    });
  }

  /** The first part of this type among the links. */
  async linked(links: Link[], type: string, takers?: Takers): Promise<Element | undefined> {
    const link = links.find((candidate) => candidate.type === type);
    return link && (await this.xml(link.target, takers));
  }
}

/** Where an element's relationship id leads. */
export function follow(links: Link[], element: Element): string | undefined {
  return links.find(({ id }) => id === element.attributes[":id"])?.target;
}

/** It builds on `open`, the elements that have not ended. It knows no DTD, so no entity can multiply or name a file. */
function createParser(open: Element[], takers: Takers): Parser {
  let isMixed = false;

  function onopentag(name: string, given: Record<string, string>): void {
    const attributes: Element["attributes"] = {};
    for (const key in given) attributes[key.endsWith(":id") ? ":id" : localName(key)] = given[key];
    if (open.length === 1) isMixed = /^document-(content|styles)$/.test(localName(name));
    open.push({ name: localName(name), attributes, children: [], text: "" });
  }

  function ontext(text: string): void {
    const element = open.at(-1);
    if (element) element.text += text;
    if (!isMixed || !open.some(({ name }) => name === "p" || name === "h")) return;

    const last = element?.children.at(-1);
    if (last?.name === TEXT) last.text += text;
    else element?.children.push({ name: TEXT, attributes: {}, children: [], text });
  }

  function onclosetag(): void {
    const element = open.pop();
    if (element && Object.hasOwn(takers, element.name)) takers[element.name]?.(element);
    // A fallback repeats its neighbour for older programs.
    else if (element && element.name !== "Fallback") open.at(-1)?.children.push(element);
  }

  return new Parser({ onopentag, ontext, onclosetag }, { xmlMode: true });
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

/** For a switch such as `<strike/>`, which is on unless its value says otherwise. */
export function isOn(element: Element | undefined): boolean {
  return element !== undefined && isTrue(element.attributes.val ?? "1");
}
