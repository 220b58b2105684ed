import { mkdir, open, symlink } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { configure, Uint8ArrayReader, ZipReader } from "@zip.js/zip.js/lib/zip-core-native.js";
import { createTarDecoder } from "modern-tar";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import { Allowance } from "./allowance.ts";
import { badSource } from "./source.ts";

/** What macOS adds to an archive. */
const CLUTTER = /(^|\/)(__MACOSX(\/|$)|\._[^/]*$|\.DS_Store$)/;
const MAX_LINK_BYTES = 4096;

interface Member {
  name: string;
  size: number;
  isProgram: boolean;
  /** For a link. A hard one is made symbolic, and starts at the archive's top. */
  link?: { target: string; hard?: boolean };
  copyTo(sink: WritableStream<Uint8Array>): Promise<unknown>;
}

configure({ useWebWorkers: false });

/** Unpacks a zip or tar file, known by its content, into an empty folder. Whoever reads there must mind its links. */
export async function unpack(bytes: Uint8Array<ArrayBuffer>, name: string, folder: string): Promise<void> {
  const allowance = new Allowance(name);
  const links: { path: string; target: string }[] = [];

  try {
    for await (const member of membersOf(bytes, name)) {
      const inside = member.name.replaceAll("\\", "/");
      const path = resolve(folder, inside);
      if (!isWithin(folder, path)) throw badSource(say("install.escapes", { name, entry: member.name }));
      allowance.take(member.size);

      if (CLUTTER.test(inside) || inside.endsWith("/")) await member.copyTo(new WritableStream());
      else if (!member.link) await writeMember(member, path);
      else {
        const { target, hard } = member.link;
        links.push({ path, target: hard ? relative(dirname(path), join(folder, target)) : target });
      }
    }

    // Every folder is made before the first link, so nothing is written through one.
    for (const { path } of links) await mkdir(dirname(path), { recursive: true });
    for (const { path, target } of links) await symlink(target, path);
  } catch (error) {
    if (error instanceof BelayError) throw error;
    throw badSource(say("install.notUnpacked", { name, cause: messageOf(error) || say("install.damaged") }));
  }
}

async function writeMember({ isProgram, copyTo }: Member, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await using file = await open(path, "w", isProgram ? 0o755 : 0o644);
  await copyTo(new WritableStream({ write: (chunk) => file.appendFile(chunk) }));
}

function membersOf(bytes: Uint8Array<ArrayBuffer>, name: string): AsyncGenerator<Member> {
  const has = (mark: string, at = 0): boolean =>
    Buffer.from(bytes.subarray(at, at + mark.length)).toString("latin1") === mark;

  if (has("PK")) return zipMembers(bytes, name);
  if (has("ustar", 257)) return tarMembers(new Blob([bytes]).stream());
  if (has("\x1f\x8b")) return tarMembers(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
  throw badSource(say("install.notArchive", { name }));
}

async function* zipMembers(bytes: Uint8Array, name: string): AsyncGenerator<Member> {
  for await (const entry of new ZipReader(new Uint8ArrayReader(bytes)).getEntriesGenerator()) {
    if (entry.directory) continue;
    if (entry.encrypted) throw badSource(say("install.encrypted", { name }), say("install.unpackIt"));

    const mode = entry.externalFileAttributes >>> 16;
    const isLink = (mode & 0o170000) === 0o120000 && entry.uncompressedSize < MAX_LINK_BYTES;
    yield {
      name: entry.filename,
      // The library refuses an entry that unpacks to more than this.
      size: entry.uncompressedSize,
      isProgram: (mode & 0o100) !== 0,
      link: isLink ? { target: Buffer.from(await entry.arrayBuffer()).toString() } : undefined,
      copyTo: (sink) => entry.getData(sink, { checkSignature: true }),
    };
  }
}

async function* tarMembers(stream: ReadableStream<Uint8Array>): AsyncGenerator<Member> {
  for await (const { header, body } of stream.pipeThrough(createTarDecoder({ strict: true }))) {
    const { name, size, mode = 0, type = "file", linkname: target = "" } = header;
    const isLink = type === "link" || type === "symlink";
    if (type !== "file") await body.cancel();
    if (type !== "file" && !isLink) continue;

    const link = isLink ? { target, hard: type === "link" } : undefined;
    const copyTo: Member["copyTo"] = async (sink) => link ?? body.pipeTo(sink);
    yield { name, size, isProgram: (mode & 0o100) !== 0, link, copyTo };
  }
}
