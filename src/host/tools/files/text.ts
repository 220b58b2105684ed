import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import type Iconv from "iconv-lite";
import { z } from "zod";
import { ToolError } from "../tool.ts";

/** How much of a file's start is searched for a NUL, the sign of a binary file. */
const SNIFF_BYTES = 8192;

export const EncodingName = z.string().max(40);

export const NOT_TEXT = "is binary, UTF-32, or UTF-16 without a byte-order mark.";
export const NAME_THE_ENCODING = 'Pass its encoding as "encoding", such as windows-1252, gbk or shift_jis.';

/** One way of storing text. `decode` and `encode` deal with a whole file, byte-order mark included. */
export interface Codec {
  name: string;
  mark: Buffer;
  /** Bytes that make no sense become U+FFFD. */
  decode(bytes: Buffer): string;
  /** Refuses text that the encoding cannot hold. */
  encode(text: string): Buffer;
  /** Whether the bytes come back the same from being decoded and encoded. */
  preserves(bytes: Buffer): boolean;
  /** For what follows the mark, in pieces. */
  decoder(): ReturnType<typeof Iconv.getDecoder>;
}

/**
 * Nothing is guessed: a byte-order mark decides, then the encoding that was named, and otherwise it is UTF-8. UTF-32
 * must be named, since its mark can also be UTF-16's followed by a NUL.
 */
export function codecOf(start: Buffer, named?: string): Promise<Codec> {
  const name = standardName(named || "utf-8");
  const marked = name.startsWith("utf-32") ? null : getBOMEncoding(start);
  return makeCodec(marked ?? name, (mark) => start.subarray(0, mark.length).equals(mark));
}

/** For a file that is to be stored anew. UTF-16 and UTF-32 get a mark, which programs need to recognise them. */
export function codecNamed(named: string): Promise<Codec> {
  const name = standardName(named);
  return makeCodec(name, () => /^utf-(16|32)/.test(name));
}

export function looksBinary(start: Buffer, codec: Codec): boolean {
  return codec.decode(start.subarray(0, SNIFF_BYTES)).includes("\0");
}

export function isAscii(text: string): boolean {
  return !/\P{ASCII}/u.test(text);
}

function standardName(named: string): string {
  const name = named.toLowerCase().replace(/^utf[-_]?(8|16|32)[-_]?/, "utf-$1");
  return name === "utf-16" || name === "utf-32" ? `${name}le` : name;
}

async function makeCodec(name: string, isMarked: (mark: Buffer) => boolean): Promise<Codec> {
  const { default: iconv } = await import("iconv-lite");
  if (!iconv.encodingExists(name)) throw new ToolError(`The encoding "${name}" is unknown. ${NAME_THE_ENCODING}`);

  // Empty for an encoding that has none.
  const possibleMark = iconv.encode("", name, { addBOM: true });
  const mark = isMarked(possibleMark) ? possibleMark : Buffer.alloc(0);
  const decode = (bytes: Buffer): string => iconv.decode(bytes.subarray(mark.length), name, { stripBOM: false });
  const store = (text: string): Buffer => Buffer.concat([mark, iconv.encode(text, name, { addBOM: false })]);

  function encode(text: string): Buffer {
    const bytes = store(text);
    if (decode(bytes) === text) return bytes;

    const lost = [...new Set(text)].find((character) => decode(store(character)) !== character);
    throw new ToolError(`${JSON.stringify(lost ?? "The text")} cannot be stored in ${name}. Nothing was changed.`);
  }

  return {
    name,
    mark,
    decode,
    encode,
    preserves: (bytes) => store(decode(bytes)).equals(bytes),
    decoder: () => iconv.getDecoder(name, { stripBOM: false }),
  };
}

/** A lone CR ends a line only in text that has no LF. Elsewhere, as in a log with a progress bar, it is content. */
export function lineEndsIn(text: string): RegExp {
  return text.includes("\n") || !text.includes("\r") ? /\r?\n/g : /\r/g;
}

/** Text as the model sees it: every line end is LF. */
export function flatten(text: string): string {
  return text.includes("\r") ? text.replace(lineEndsIn(text), "\n") : text;
}

/** The number of the line that holds `index` of flattened text. */
export function lineAt(text: string, index: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < index; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

/** How many characters two texts share at their start, and then at their end. */
export function sharedEnds(before: string, after: string): { start: number; end: number } {
  const shortest = Math.min(before.length, after.length);
  let start = 0;
  while (start < shortest && before[start] === after[start]) start++;
  let end = 0;
  while (end < shortest - start && before[before.length - 1 - end] === after[after.length - 1 - end]) end++;
  return { start, end };
}

/** At most `length` UTF-16 units from `start`, moved so that no character is cut in two. */
export function sliceWhole(text: string, start: number, length: number): string {
  const edge = (index: number): number => ((text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index);
  return text.slice(edge(start), edge(start + length));
}
