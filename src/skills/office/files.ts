import fs from "node:fs";
import { dirname, extname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { decodeText, NotTextError } from "../../host/base/text.ts";

export const MB = 2 ** 20;
const MAX_FILE_BYTES = 100 * MB;

/** Something that whoever ran the command can put right. It is printed without a stack. */
export class Mistake extends Error {}

export function extensionOf(path: string): string {
  return extname(path).slice(1).toLowerCase();
}

export function readBytes(path: string): Buffer {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Mistake(`${path} does not exist.`);
  if (!stats.isFile()) throw new Mistake(`${path} is not a file.`);
  if (stats.size > MAX_FILE_BYTES) throw new Mistake(`${path} is over ${MAX_FILE_BYTES / MB} MB.`);
  return fs.readFileSync(path);
}

/** `-` is the standard input. */
export function readText(path: string): string {
  try {
    return decodeText(path === "-" ? fs.readFileSync(0) : readBytes(path)).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw error instanceof NotTextError ? new Mistake(`${path} ${error.message}.`) : error;
  }
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Mistake(`That is not valid JSON: ${(error as Error).message}`);
  }
}

/** The file is replaced whole or not at all, and keeps its mode. */
export function save(path: string, bytes: Buffer): void {
  if (fs.existsSync(path)) fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  // @ts-expect-error Its types lack `false`. In the sandbox, a file cannot be given to another user or group.
  writeFileAtomic.sync(path, bytes, { chown: false });
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** For a message, which must stay short however many there are. */
export function someOf(items: string[], most = 20): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}
