import { isUtf8 } from "node:buffer";
import { type Dirent, readdirSync, readlinkSync, realpathSync } from "node:fs";

/**
 * A name on Linux is any bytes, and Node's text loses those that are not UTF-8. Here each of them is spelled as this
 * mark and two hex digits, so that a path can still be joined, compared and stored as text.
 */
const MARK = "\uffff";
const SPELLED_BYTE = /\uffff([89a-f][0-9a-f])/g;
/** What Node puts for such a byte, or the mark itself. */
const MAY_BE_LOSSY = /[\ufffd\uffff]/;
const CHARACTER_LENGTHS = [1, 2, 3, 4];

export function spellBytes(bytes: Buffer): string {
  if (isUtf8(bytes) && !bytes.includes(MARK)) return bytes.toString();

  let text = "";
  for (let at = 0; at < bytes.length; ) {
    const length = CHARACTER_LENGTHS.find((count) => isUtf8(bytes.subarray(at, at + count)));
    const character = length ? bytes.toString("utf8", at, at + length) : MARK;
    const isPlain = length !== undefined && character !== MARK;
    text += isPlain ? character : MARK + bytes.toString("hex", at, at + 1);
    at += isPlain ? length : 1;
  }
  return text;
}

/** For a path that was typed, in which the mark means itself. */
export function spellTyped(path: string): string {
  return path.includes(MARK) ? spellBytes(Buffer.from(path)) : path;
}

/** What to hand to Node's file functions. */
export function onDisk(path: string): string | Buffer {
  if (!path.includes(MARK)) return path;
  return Buffer.concat(path.split(SPELLED_BYTE).map((part, index) => Buffer.from(part, index % 2 ? "hex" : "utf8")));
}

/** As in `caf\xe9`. */
export function showBytes(path: string): string {
  return path.replaceAll(SPELLED_BYTE, "\\x$1");
}

export function listNames(folder: string): string[] {
  const names = readdirSync(onDisk(folder));
  return names.some((name) => MAY_BE_LOSSY.test(name)) ? readdirSync(onDisk(folder), "buffer").map(spellBytes) : names;
}

export function listEntries(folder: string): Dirent[] {
  const entries = readdirSync(onDisk(folder), { withFileTypes: true });
  if (!entries.some(({ name }) => MAY_BE_LOSSY.test(name))) return entries;

  const exact = readdirSync(onDisk(folder), { withFileTypes: true, encoding: "buffer" });
  return exact.map((entry) => Object.assign(entry, { name: spellBytes(entry.name), parentPath: folder }));
}

export function linkTarget(path: string): string {
  const target = readlinkSync(onDisk(path));
  return MAY_BE_LOSSY.test(target) ? spellBytes(readlinkSync(onDisk(path), "buffer")) : target;
}

/** Whether no link lies on the way. Throws if it is not there. */
export function isReal(path: string): boolean {
  const given = onDisk(path);
  if (typeof given === "string") return realpathSync.native(given) === given;
  return realpathSync.native(given, "buffer").equals(given);
}
