import { posix } from "node:path";
import JSZip from "jszip";
import { MB, Mistake } from "../files.ts";
import { applySplices, descendants, type Element, parseXml, type Splice } from "./xml.ts";

const MAX_XML_BYTES = 64 * MB;
const COMPOUND = "d0cf11e0a1b11ae1";

export interface Part {
  path: string;
  xml: string;
  root: Element;
}

export interface Link {
  id: string | undefined;
  /** The last word of the relationship's type. */
  type: string;
  path: string;
}

/** An Office file, opened to change some of its parts. The others are copied through without being unpacked. */
export class OfficePackage {
  readonly name: string;
  readonly #zip: JSZip;
  /** As they were read, until they change. */
  readonly #parts = new Map<string, Part>();
  #room = MAX_XML_BYTES;

  static async open(name: string, bytes: Buffer): Promise<OfficePackage> {
    if (bytes.toString("hex", 0, 8) === COMPOUND) {
      throw new Mistake(`${name} is encrypted, or in an old Office format. It needs a plain DOCX, XLSX or PPTX copy.`);
    }
    return new OfficePackage(name, await JSZip.loadAsync(bytes).catch(() => Promise.reject(damaged(name))));
  }

  constructor(name: string, zip: JSZip) {
    this.name = name;
    this.#zip = zip;
  }

  paths(): string[] {
    return Object.keys(this.#zip.files);
  }

  async read(wanted: string): Promise<Part> {
    const path = this.#find(wanted);
    const entry = path && this.#zip.file(path);
    if (!entry) throw damaged(this.name);

    const known = this.#parts.get(path);
    if (known) return known;

    const chunks: Buffer[] = [];
    await new Promise((resolve, reject) => {
      const stream = entry.nodeStream().on("end", resolve);
      stream.on("error", () => reject(damaged(this.name)));
      stream.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        this.#room -= chunk.length;
        if (this.#room >= 0) return;
        stream.pause();
        reject(new Mistake(`${this.name} is too large: it holds over ${MAX_XML_BYTES / MB} MB of XML.`));
      });
    });

    const xml = Buffer.concat(chunks).toString();
    const root = parseXml(xml);
    if (!root) throw damaged(this.name);
    this.#parts.set(path, { path, xml, root });
    return { path, xml, root };
  }

  /** Where a part's relationships lead within the file. The empty path gives those of the file itself. */
  async links(path: string): Promise<Link[]> {
    if (!this.#find(linksPath(path))) return [];

    return descendants((await this.read(linksPath(path))).root, "Relationship")
      .filter(({ attributes }) => attributes.TargetMode !== "External")
      .map(({ attributes: { Id, Type = "", Target = "" } }) => {
        return { id: Id, type: posix.basename(Type), path: posix.resolve("/", posix.dirname(path), Target).slice(1) };
      });
  }

  async main(): Promise<Part> {
    return this.read((await this.links("")).find(({ type }) => type === "officeDocument")?.path ?? "");
  }

  change({ path, xml }: Part, splices: Splice[]): void {
    if (splices.length === 0) return;
    this.#zip.file(path, applySplices(xml, splices), { createFolders: false });
    if (this.#parts.delete(path)) this.#room += Buffer.byteLength(xml);
  }

  remove(path: string): void {
    this.#zip.remove(this.#find(path) ?? path);
  }

  bytes(): Promise<Buffer> {
    return this.#zip.generateAsync({ type: "nodebuffer", compression: "DEFLATE" });
  }

  #find(wanted: string): string | undefined {
    return this.paths().find((path) => path.replaceAll("\\", "/").toLowerCase() === wanted.toLowerCase());
  }
}

export function linksPath(path: string): string {
  return posix.join(posix.dirname(path), "_rels", `${posix.basename(path)}.rels`);
}

function damaged(name: string): Mistake {
  return new Mistake(`${name} is damaged, or is not a DOCX, XLSX or PPTX file.`);
}
