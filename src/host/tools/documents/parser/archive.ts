import { posix } from "node:path";
import { configure, type Entry, Uint8ArrayReader, ZipReader } from "@zip.js/zip.js/lib/zip-core-native.js";
import { Unreadable } from "./draft.ts";
import { createXmlReader, type Element, findAll, type Takers } from "./xml.ts";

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
