import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { deflate } from "node:zlib";
import type { DraftPatch } from "../../../protocol/drafts.ts";
import { conflict } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { onDisk } from "../../base/byte-paths.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { diffTexts, WHOLE } from "../../tools/files/diff.ts";
import type { Copies } from "../checkpoints/copies.ts";
import { ABSENT, type Entry } from "../checkpoints/entry.ts";
import type { Item } from "./review.ts";

/** A patch is held in memory, and travels as one text. */
const MAX_MEGABYTES = 200;
const BYTES_A_LINE = 52;
const LENGTH_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const BASE_85 = Buffer.from(`0123456789${LENGTH_LETTERS}!#$%&()*+-;<=>?@^_\`{|}~`);

interface Terms {
  /** Otherwise a binary file is only named, and a large one is not read. */
  binary: boolean;
  /** Git checks a binary file by its name in the repository's own hash. */
  algorithm: "sha1" | "sha256";
}

/** A file or a link, as git knows it. */
interface Blob {
  mode: string;
  /** Nothing for a large one that was not read. */
  bytes: Buffer | undefined;
}

/** Each change as `git diff --binary` writes it. Nothing is cut, unlike in a preview. */
export async function makePatch(copies: Copies, items: Item[], { binary, algorithm }: Terms): Promise<DraftPatch> {
  let room = MAX_MEGABYTES * 2 ** 20;
  function takeRoom(length: number): void {
    room -= length;
    if (room < 0) throw conflict(say("changes.patchTooLarge", { limit: MAX_MEGABYTES }), say("changes.applyInstead"));
  }

  async function read(entry: Entry): Promise<Blob | undefined> {
    if (entry.kind === "link") return { mode: "120000", bytes: Buffer.from(onDisk(entry.target) as string) };
    if (entry.kind === "uncopied") return { mode: "100644", bytes: undefined };
    if (entry.kind !== "file") return undefined;

    const mode = entry.mode & 0o100 ? "100755" : "100644";
    if (!copies.large.has(entry.hash))
      return { mode, bytes: copies.has(entry.hash) ? copies.read(entry.hash) : undefined };
    if (!binary) return { mode, bytes: undefined };

    const file = copies.large.pathOf(entry.hash);
    takeRoom(statSync(file).size);
    return { mode, bytes: await readFile(file) };
  }

  async function write(source: string, path: string, before: Entry, after: Entry): Promise<DraftPatch[number]> {
    const [old, now] = [await read(before), await read(after)];
    const headers = headersOf(source, path, old, now);
    const [from, to] = [old ? old.bytes : Buffer.alloc(0), now ? now.bytes : Buffer.alloc(0)];
    const isSameContent = before.kind === "file" && after.kind === "file" && before.hash === after.hash;
    const sides = [old ? quote(`a/${source}`) : "/dev/null", now ? quote(`b/${path}`) : "/dev/null"];
    const idOf = (blob: Blob | undefined): string => objectId(algorithm, blob?.bytes);
    let body = "";
    let isWhole = true;

    if (isSameContent || (from && to && from.equals(to))) {
      if (headers.length === 1) return { path, text: "", isWhole };
    } else if (from && to && isText(from) && isText(to)) {
      // A tab tells `patch` where a name with a space ends.
      const [minus, plus] = sides.map((side) => (side.includes(" ") ? `${side}\t` : side));
      body = `--- ${minus}\n+++ ${plus}\n${(await diffTexts(from.toString(), to.toString(), WHOLE)).patch}`;
    } else if (from && to && binary) {
      body = `index ${idOf(old)}..${idOf(now)}\nGIT binary patch\n${await literal(to)}${await literal(from)}`;
    } else {
      body = `Binary files ${sides.join(" and ")} differ\n`;
      isWhole = false;
    }
    takeRoom(body.length);
    return { path, text: `${headers.join("\n")}\n${body}`, isWhole };
  }

  const parts: DraftPatch = [];
  for (const { source, path, before, after } of items) {
    await yieldToEventLoop();
    // Git turns a file into a link, or back, by deleting one and making the other.
    const changesKind = (before.kind === "link") !== (after.kind === "link") && ![before, after].some(isNothing);
    if (changesKind) parts.push(await write(source, source, before, ABSENT));
    parts.push(await write(changesKind ? path : source, path, changesKind ? ABSENT : before, after));
  }
  return parts;
}

function isNothing({ kind }: Entry): boolean {
  return kind === "absent" || kind === "folder";
}

function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

function headersOf(source: string, path: string, old: Blob | undefined, now: Blob | undefined): string[] {
  return [
    `diff --git ${quote(`a/${source}`)} ${quote(`b/${path}`)}`,
    now && !old ? `new file mode ${now.mode}` : [],
    old && !now ? `deleted file mode ${old.mode}` : [],
    old && now && old.mode !== now.mode ? [`old mode ${old.mode}`, `new mode ${now.mode}`] : [],
    source === path ? [] : [`rename from ${quote(source)}`, `rename to ${quote(path)}`],
  ].flat();
}

function quote(name: string): string {
  if (onDisk(name) === name && !/["\\\p{Cc}]/u.test(name)) return name;
  const escaped = Buffer.from(onDisk(name) as string)
    .toString("latin1")
    .replace(/["\\]|[^ -~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
  return `"${escaped}"`;
}

/** All zeros for what is not there. */
function objectId(algorithm: Terms["algorithm"], bytes: Buffer | undefined): string {
  const hash = createHash(algorithm);
  return bytes
    ? hash.update(`blob ${bytes.length}\0`).update(bytes).digest("hex")
    : hash.digest("hex").replace(/./g, "0");
}

/** Deflated, in base 85. Each line starts with a letter that says how many bytes it holds. */
async function literal(bytes: Buffer): Promise<string> {
  const packed = await promisify(deflate)(bytes);
  const lines = [`literal ${bytes.length}`];

  for (let start = 0; start < packed.length; start += BYTES_A_LINE) {
    if (lines.length % 10_000 === 0) await yieldToEventLoop();
    const length = Math.min(BYTES_A_LINE, packed.length - start);
    const line = Buffer.alloc(Math.ceil(length / 4) * 5);
    for (let word = 0; word * 4 < length; word++) {
      let value = 0;
      for (let byte = 0; byte < 4; byte++) value = value * 256 + (packed[start + word * 4 + byte] ?? 0);
      for (let digit = 4; digit >= 0; digit--) {
        line[word * 5 + digit] = BASE_85[value % 85] as number;
        value = Math.floor(value / 85);
      }
    }
    lines.push(LENGTH_LETTERS[length - 1] + line.toString("latin1"));
  }
  return `${lines.join("\n")}\n\n`;
}
