// Git's binary store for refs, as git-scm.com/docs/reftable describes it. No library for Node reads it, and the host
// runs no git in a repository that a command may have changed.
import { crc32, inflateSync } from "node:zlib";

export const TABLE_LIST = "reftable/tables.list";

const MAGIC = "REFT";
const MIN_INDEX_AT = 8;
const MAX_INDEX_AT = 16;
const BLOCK_HEADER_BYTES = 4;
/** Where the other sections begin, in the footer. */
const POSITIONS_BYTES = 40;
const CRC_BYTES = 4;
const KIND = { deleted: 0, id: 1, peeled: 2, symbolic: 3 };

export interface Reftable {
  /** An object's id, or "ref: NAME". */
  refs: Map<string, string>;
  /** The id that each entry of a ref's log gave it. */
  logs: Map<string, string[]>;
}

interface Layout {
  headerBytes: number;
  idBytes: number;
}

/** Reads a stack of tables, the oldest first. A damaged table counts as far as it can be read. */
export function readTables(tables: Buffer[]): Reftable {
  const refs = new Map<string, string>();
  const entries = new Map<string, string>();
  for (const table of tables) {
    try {
      readTable(table, refs, entries);
    } catch {
      // What it no longer gives is then found to be lost.
    }
  }

  const byRef = Map.groupBy(entries, ([key]) => textOf(key.slice(0, key.indexOf("\0"))));
  return { refs, logs: new Map(Array.from(byRef, ([name, log]) => [name, log.map(([, id]) => id)])) };
}

function readTable(table: Buffer, refs: Reftable["refs"], entries: Map<string, string>): void {
  const { headerBytes, idBytes } = layoutOf(table);
  const footerAt = table.length - headerBytes - POSITIONS_BYTES - CRC_BYTES;
  const logsAt = Number(table.readBigUInt64BE(footerAt + headerBytes + 24));
  // The first block's length includes the file's header.
  const lengthAt = (at: number): number => table.readUIntBE(at + 1, 3) - (at === headerBytes ? headerBytes : 0);
  const isBlock = (at: number, type: string): boolean =>
    at < footerAt && table[at] === type.charCodeAt(0) && lengthAt(at) > BLOCK_HEADER_BYTES;

  let at = headerBytes;
  while (isBlock(at, "r")) {
    const block = new Block(table.subarray(at + BLOCK_HEADER_BYTES, at + lengthAt(at)));
    for (const { key, kind } of block.records()) {
      block.number();
      if (kind === KIND.deleted) refs.delete(textOf(key));
      else if (kind === KIND.symbolic) refs.set(textOf(key), `ref: ${block.text()}`);
      else refs.set(textOf(key), block.take(kind * idBytes).toString("hex", 0, idBytes));
    }
    at += lengthAt(at);
    while (table[at] === 0) at++;
  }

  at = logsAt || headerBytes;
  while (isBlock(at, "g")) {
    const options = { info: true, maxOutputLength: lengthAt(at) };
    const inflated: unknown = inflateSync(table.subarray(at + BLOCK_HEADER_BYTES, footerAt), options);
    const { buffer, engine } = inflated as { buffer: Buffer; engine: { bytesWritten: number } };

    const block = new Block(buffer);
    for (const { key, kind } of block.records()) {
      if (kind === KIND.deleted) entries.delete(key);
      else entries.set(key, readLogEntry(block, idBytes));
    }
    at += BLOCK_HEADER_BYTES + engine.bytesWritten;
  }
}

function readLogEntry(block: Block, idBytes: number): string {
  const id = block.take(2 * idBytes).toString("hex", idBytes);
  // The name, address, time, zone and message.
  block.text();
  block.text();
  block.number();
  block.take(2);
  block.text();
  return id;
}

/** A table that sets these refs, to go on top of `newest`, and the name of its file. */
export function makeTable(newest: Buffer, refs: Map<string, string>): { name: string; content: Buffer } {
  const records = Array.from(refs, ([name, value]) => ({ name: Buffer.from(name), value }))
    .sort((one, other) => Buffer.compare(one.name, other.name))
    .flatMap(({ name, value }) => {
      const target = value.startsWith("ref: ") && Buffer.from(value.slice("ref: ".length));
      const start = [encode(0), encode(name.length * 8 + (target ? KIND.symbolic : KIND.id)), name, encode(0)];
      return target ? [...start, encode(target.length), target] : [...start, Buffer.from(value, "hex")];
    });

  const header = Buffer.from(newest.subarray(0, layoutOf(newest).headerBytes));
  const restarts = [fixed(header.length + BLOCK_HEADER_BYTES, 3), fixed(1, 2)];
  const body = Buffer.concat([...records, ...restarts]);
  const length = fixed(header.length + BLOCK_HEADER_BYTES + body.length, 3);
  const index = header.readBigUInt64BE(MAX_INDEX_AT) + 1n;
  length.copy(header, MAGIC.length + 1);
  header.writeBigUInt64BE(index, MIN_INDEX_AT);
  header.writeBigUInt64BE(index, MAX_INDEX_AT);

  const footer = Buffer.concat([header, Buffer.alloc(POSITIONS_BYTES)]);
  const content = Buffer.concat([header, Buffer.from("r"), length, body, footer, fixed(crc32(footer), CRC_BYTES)]);
  const number = `0x${index.toString(16).padStart(12, "0")}`;
  return { name: `${number}-${number}-${fixed(crc32(content), CRC_BYTES).toString("hex")}.ref`, content };
}

export function isTable(content: Buffer): boolean {
  return content.toString("latin1", 0, MAGIC.length) === MAGIC && content.length > POSITIONS_BYTES;
}

function layoutOf(table: Buffer): Layout {
  if (table[MAGIC.length] === 1) return { headerBytes: 24, idBytes: 20 };
  return { headerBytes: 28, idBytes: table.toString("latin1", 24, 28) === "s256" ? 32 : 20 };
}

/** A block's records, which its table of restarts follows. */
class Block {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(body: Buffer) {
    this.#bytes = body.subarray(0, -2 - 3 * body.readUInt16BE(body.length - 2));
  }

  /** The caller reads each one's value. A key has one character a byte. */
  *records(): Generator<{ key: string; kind: number }> {
    let key = "";
    while (this.#at < this.#bytes.length) {
      const [shared, lengthAndKind] = [this.number(), this.number()];
      key = key.slice(0, shared) + this.take(Math.floor(lengthAndKind / 8)).toString("latin1");
      yield { key, kind: lengthAndKind % 8 };
    }
  }

  number(): number {
    let value = -1;
    for (;;) {
      const byte = this.#bytes.readUInt8(this.#at++);
      value = (value + 1) * 128 + (byte % 128);
      if (byte < 128) return value;
    }
  }

  text(): string {
    return this.take(this.number()).toString();
  }

  take(length: number): Buffer {
    if (this.#at + length > this.#bytes.length) throw new RangeError("The record runs past its block.");
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }
}

function encode(number: number): Buffer {
  const bytes = [number % 128];
  for (let rest = Math.floor(number / 128); rest > 0; rest = Math.floor((rest - 1) / 128)) {
    bytes.unshift(128 + ((rest - 1) % 128));
  }
  return Buffer.from(bytes);
}

function fixed(number: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(number, 0, length);
  return bytes;
}

function textOf(key: string): string {
  return Buffer.from(key, "latin1").toString();
}
