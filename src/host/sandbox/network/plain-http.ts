import { Transform } from "node:stream";

const MAX_HEAD_BYTES = 1 << 17;
/** As loosely as a server may read them. */
const MAY_BE_REQUEST = /^\s*(?:[\w!#$%&'*+.^`|~-]+(?:[ \t]|$)|$)/;
const REQUEST = /^\s*([\w!#$%&'*+.^`|~-]+)\s+(\S.*)\sHTTP\/(\d)\S*\s*$/is;
/** The oldest form has no version and no fields, but can still name a site. */
const OLD_REQUEST = /^\s*GET\s+https?:/i;
const FIELD = /^([\w!#$%&'*+.^`|~-]+):([^\r\n]*)\r?\n$/;
const CHUNK = /^([\da-f]{1,12})[ \t]*(?:;[^\r\n]*)?\r\n$/i;
const EMPTY = /^\r?\n$/;

/**
 * Passes on what a client sends through a tunnel with no TLS. In HTTP/1 each request picks among the sites at an address,
 * so its head is held back until every name in it is allowed. Bodies, and other protocols, pass unread.
 */
export class RequestFilter extends Transform {
  readonly #isAllowed: (name: string) => Promise<boolean>;
  #expected: "request" | "field" | "chunk" | "chunkEnd" | "trailer" = "request";
  /** Until a first request, and after one that asks for another protocol, such as WebSocket. */
  #mayBeOther = true;
  #unread = 0;
  #line = "";
  #head = "";
  #names: string[] = [];
  #fields: [name: string, value: string][] = [];

  constructor(isAllowed: (name: string) => Promise<boolean>) {
    super();
    this.#isAllowed = isAllowed;
  }

  override _transform(bytes: Buffer, _encoding: string, done: (error?: Error) => void): void {
    this.#take(bytes).then(() => done(), done);
  }

  async #take(bytes: Buffer): Promise<void> {
    for (let rest = bytes; rest.length > 0; ) {
      const length = this.#unread > 0 ? Math.min(this.#unread, rest.length) : rest.indexOf(10) + 1 || rest.length;
      const piece = rest.subarray(0, length);
      rest = rest.subarray(length);

      if (this.#unread > 0) {
        this.#unread -= length;
        this.push(piece);
      } else await this.#read(piece.toString("latin1"));
    }
  }

  /** Takes a line, or a part of one. */
  async #read(text: string): Promise<void> {
    const line = this.#line + text;
    this.#line = line.endsWith("\n") ? "" : line;
    if (this.#expected === "request") this.#readStart(line, text);
    else if (this.#line) this.#expect(true);
    else if (this.#expected === "field") await this.#readField(line);
    else this.#readFraming(line);
  }

  /** A first line is not held until it is whole, since in another protocol no more may come. */
  #readStart(line: string, text: string): void {
    const isWhole = line.endsWith("\n");
    const [, method, target = "", version] = (isWhole && REQUEST.exec(line.replaceAll(/\s+/g, " "))) || [];
    if (method && !(method === "PRI" && version === "2" && this.#mayBeOther)) {
      const [, authority] = (method === "CONNECT" ? /(.*)/ : /^[\w+.-]+:[/\\]*([^/?#]*)/).exec(target) ?? [];
      this.#names = authority === undefined ? [] : [authority];
      this.#fields = [];
      this.#mayBeOther = method === "CONNECT";
      this.#head = text;
      this.#expected = "field";
      return;
    }

    const isOther = isWhole ? line.trim() !== "" : !MAY_BE_REQUEST.test(line);
    if (isOther && this.#mayBeOther && !OLD_REQUEST.test(line)) this.#unread = Number.POSITIVE_INFINITY;
    else this.#expect(!isOther);
    this.push(text, "latin1");
  }

  async #readField(line: string): Promise<void> {
    this.#head += line;
    const [, name, value = ""] = FIELD.exec(line) ?? [];
    this.#expect(name !== undefined || EMPTY.test(line));
    if (name) return void this.#fields.push([name.toLowerCase(), value.trim()]);

    const valuesOf = (wanted: string): string[] => this.#fields.flatMap(([key, text]) => (key === wanted ? text : []));
    const [lengths, codings, hosts] = [valuesOf("content-length"), valuesOf("transfer-encoding"), valuesOf("host")];
    const [length = "0"] = lengths;
    const isChunked = /^(?:.*,\s*)?chunked$/i.test(codings[0] ?? "");
    this.#expect(lengths.length + codings.length <= 1 && /^\d{1,15}$/.test(length) && hosts.length <= 1);
    this.#expect(isChunked || codings.length === 0);

    for (const host of [...this.#names, ...hosts].filter(Boolean)) {
      const site = host.toLowerCase().replace(/\.?(?::\d*)?$/, "");
      if (!(await this.#isAllowed(site))) throw new Error("A request in this tunnel names a host that is not allowed.");
    }

    this.push(this.#head, "latin1");
    this.#head = "";
    this.#mayBeOther ||= valuesOf("upgrade").length > 0;
    this.#unread = Number(length);
    this.#expected = isChunked ? "chunk" : "request";
  }

  #readFraming(line: string): void {
    if (this.#expected === "chunk") {
      this.#unread = Number.parseInt(CHUNK.exec(line)?.[1] ?? "", 16);
      this.#expect(this.#unread >= 0);
      this.#expected = this.#unread > 0 ? "chunkEnd" : "trailer";
    } else if (this.#expected === "chunkEnd") {
      this.#expect(line === "\r\n");
      this.#expected = "chunk";
    } else if (EMPTY.test(line)) this.#expected = "request";
    else this.#expect(FIELD.test(line) && !/^host:/i.test(line));
    this.push(line, "latin1");
  }

  #expect(isSo: boolean): void {
    if (isSo && this.#head.length + this.#line.length <= MAX_HEAD_BYTES) return;
    throw new Error("A request in this tunnel is malformed, or its head is too long.");
  }
}
