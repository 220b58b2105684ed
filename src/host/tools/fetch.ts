import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { aborted, MIMEType } from "node:util";
import { z } from "zod";
import { type Contact, sumContacts } from "../../protocol/hosts.ts";
import { withinTime } from "../base/event-loop.ts";
import { type Network, openNetwork, rootCause } from "../models/network.ts";
import { isLocalhost, placeOf } from "../sandbox/boundary/hosts.ts";
import type { JobTable } from "../sandbox/jobs.ts";
import {
  destinationOf,
  findRoute,
  type HostRequest,
  Refused,
  type Route,
  type Uplink,
} from "../sandbox/network/route.ts";
import { MAX_FILE_BYTES, mayBeDocument, START_BYTES } from "./documents/documents.ts";
import { IMAGE_TYPES } from "./files/image.ts";
import { readFile } from "./files/read.ts";
import { Gate } from "./gate.ts";
import { cutOutput, makeRoom } from "./output.ts";
import { type Execution, type Outcome, type Tool, type ToolContext, ToolError } from "./tool.ts";

const DEFAULT_TIMEOUT_SECONDS = 30;
const MAX_TIMEOUT_SECONDS = 300;
const MAX_REDIRECTS = 10;
const MAX_URL_LENGTH = 8192;
const REDIRECTS = [301, 302, 303, 307, 308];
const ACCEPT = "text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1";

const MB = 2 ** 20;
const MAX_PAGE_BYTES = 5 * MB;
const CONVERSION_TIMEOUT_MS = 5000;
const MAX_HTML_DEPTH = 400;
const TEXT_TYPE = /^text\/|[/+](?:json|x-ndjson|xml|javascript|yaml|x-yaml|toml|x-sh)$/;
/** Documents, and the types that servers give to any download. */
const FILE_TYPE =
  /\/(?:(?:x-)?pdf|octet-stream|(?:x-|force-)?download)$|\/vnd\.(?:openxmlformats-|oasis\.opendocument)/;
const HTML_TYPE = /^(?:text\/html|application\/xhtml\+xml)$/;

const Parameters = z.object({
  url: z.string().max(MAX_URL_LENGTH),
  raw: z.boolean().optional().describe("Keep the HTML"),
  timeout: z.number().positive().max(MAX_TIMEOUT_SECONDS).optional(),
});
type Parameters = z.infer<typeof Parameters>;

type FetchParts = Uplink & { version: string; jobs: Pick<JobTable, "list"> };

export function fetchTool(parts: FetchParts): Tool<Parameters> {
  async function run(visit: Visit, args: Parameters, context: ToolContext, execution: Execution): Promise<Outcome> {
    const url = visit.start;
    const seconds = args.timeout ?? DEFAULT_TIMEOUT_SECONDS;
    const timeout = new AbortController();
    const signal = AbortSignal.any([execution.signal, timeout.signal]);
    using _timer = visit.gate.startTimer(seconds * 1000, () => timeout.abort());

    try {
      const [response, address] = await visit.follow(signal);
      const notes = address === url ? [] : [`[Redirected to ${address}]`];
      if (!response.ok) notes.push(`[The server answered ${response.status} ${response.statusText}]`);

      const page = await readPage(response, address, args.raw === true, visit);
      if (typeof page !== "string") return await showFile(page, notes, context, execution);

      const text = [...notes, page].join("\n");
      const { id, maxBytes } = execution;
      const output = await cutOutput(text, { folder: context.boundary.own.output, id, maxBytes, keep: "head" });
      return { state: response.ok ? "completed" : "failed", ...output };
    } catch (error) {
      if (execution.signal.aborted) return { state: "canceled", text: "Stopped before the page had arrived." };
      const late = `${url} did not arrive within ${seconds} seconds. timeout allows up to ${MAX_TIMEOUT_SECONDS}.`;
      if (signal.aborted) return { state: "failed", text: late };
      const text = error instanceof ToolError ? error.message : `Cannot fetch ${url}: ${rootCause(error)}`;
      return { state: "failed", text };
    }
  }

  return {
    name: "fetch",
    category: "exec",
    description: "Get a web page as text, or a document or image.",
    parameters: Parameters,
    rare: ["timeout"],
    short: { description: "Get a web page as text.", parameters: ["url"] },
    describe: ({ url }) => url,

    plan(args, context) {
      const url = parseAddress(args.url);
      const isForJob = forwardedAddress(url, parts, context) !== undefined;
      return {
        target: url.href,
        needs: [{ kind: isForJob ? "own" : "host", host: url.host }],
        prepare: async () => ({
          preview: { kind: "url", url: url.href },
          async run(execution) {
            await using visit = new Visit(url, isForJob, parts, context, execution);
            return await run(visit, args, context, execution);
          },
        }),
      };
    },
  };
}

function parseAddress(text: string, base?: URL): URL {
  const url = URL.parse(text, base);
  const subject = base ? `${base} redirects to an address that` : "The address";
  if (!url || !/^https?:$/.test(url.protocol)) throw new ToolError(`${subject} is no valid http:// or https:// URL.`);
  if (url.username || url.password)
    throw new ToolError(`${subject} holds a user name or password, which fetch does not send.`);
  return url;
}

/** As for a command, a port of `localhost` that one of the conversation's jobs listens on is that job's. */
function forwardedAddress(url: URL, { jobs }: FetchParts, { conversationId }: ToolContext): URL | undefined {
  const { name, port } = destinationOf(url);
  const ports = isLocalhost(name) ? jobs.list(conversationId).flatMap((job) => job.ports) : [];
  const forwarded = ports.find((one) => one.port === port);
  return forwarded && Object.assign(new URL(url), { host: new URL(forwarded.url).host });
}

/** The requests of one call. Each goes where a command's would, by the same judgement. */
class Visit implements AsyncDisposable {
  readonly gate: Gate;
  readonly start: URL;
  readonly #parts: FetchParts;
  readonly #context: ToolContext;
  readonly #networks: Network[] = [];
  readonly #contacts: Contact[] = [];
  /** The call was allowed for one of the conversation's jobs, which may have ended since. */
  readonly #isForJob: boolean;

  constructor(start: URL, isForJob: boolean, parts: FetchParts, context: ToolContext, { ask }: Execution) {
    this.start = start;
    this.#isForJob = isForJob;
    this.#parts = parts;
    this.#context = context;
    this.gate = new Gate({ hosts: context.hosts, decide: (request) => ask({ kind: "host", ...request }) });
  }

  /** Gives the first response that is no redirect, and its address. */
  async follow(signal: AbortSignal): Promise<[Response, URL]> {
    let address = this.start;
    let from: URL | undefined;

    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await this.#get(address, from, signal);
      const location = response.headers.get("location");
      if (!REDIRECTS.includes(response.status) || location === null) return [response, address];

      await response.body?.cancel();
      from = address;
      // A header's bytes arrive as Latin-1, and servers write addresses in UTF-8.
      address = parseAddress(Buffer.from(location, "latin1").toString(), address);
    }
    throw new ToolError(`${this.start} redirects more than ${MAX_REDIRECTS} times.`);
  }

  /** Notes what came of the last request. */
  count(bytes: number): void {
    const contact = this.#contacts.at(-1);
    if (contact) contact.receivedBytes += bytes;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#networks.map((network) => network.close()));
    if (this.#contacts.length > 0) this.gate.record(sumContacts(this.#contacts));
  }

  async #get(address: URL, from: URL | undefined, signal: AbortSignal): Promise<Response> {
    const isLocal = !from || placeOf(from.host) === "loopback";
    const forwarded = isLocal ? forwardedAddress(address, this.#parts, this.#context) : undefined;
    const route = forwarded ? undefined : await this.#route(address, from, signal);

    const proxy = route?.upstream ? { ALL_PROXY: route.upstream.href } : {};
    const network = openNetwork(proxy, `Belay/${this.#parts.version}`, route?.lookup);
    this.#networks.push(network);
    return network.fetch(forwarded ?? address, { signal, headers: { accept: ACCEPT } });
  }

  async #route(address: URL, from: URL | undefined, signal: AbortSignal): Promise<Route> {
    const { host, href } = address;
    const isStart = host === this.start.host && !this.#isForJob;
    const judge = async (request: HostRequest): Promise<string | undefined> => {
      if (isStart) return request.via ? this.gate.judge(request) : undefined;
      return from ? this.#judgeRedirect(from, request) : this.gate.judge(request);
    };

    const contact = { host, connections: 0, refused: 0, sentBytes: 0, receivedBytes: 0 };
    try {
      // A look-up cannot be cancelled.
      const finding = findRoute(destinationOf(address), judge, this.#parts);
      const route = await Promise.race([finding, aborted(signal, finding)]);
      signal.throwIfAborted();
      this.#contacts.push({ ...contact, connections: 1, sentBytes: href.length });
      return route as Route;
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      this.#contacts.push({ ...contact, refused: 1 });
      throw new ToolError(
        from ? `${from} redirects to ${address}\nThat was not followed: ${error.message}` : error.message,
      );
    }
  }

  /** A site must not be able to put a question to the person, so a redirect leads only to what is allowed already. */
  async #judgeRedirect(from: URL, request: HostRequest): Promise<string | undefined> {
    const inward = placeOf(from.host) === "public" && placeOf(request.host) !== "public";
    if (!inward && (await this.#context.allows({ kind: "host", ...request }))) return undefined;

    const why = inward
      ? "a public site may not lead to a private or loopback address"
      : `${request.host} is not approved`;
    return `${why}. If you need it, fetch that address.`;
  }
}

/** A document or an image is saved, so that `read` can page through it without another request. */
async function showFile(bytes: Buffer, notes: string[], context: ToolContext, execution: Execution): Promise<Outcome> {
  const { boundary, images, documents } = context;
  const path = join(boundary.own.output, `${execution.id}.download`);
  await makeRoom(boundary.own.output);
  await writeFile(path, bytes, { flag: "wx", mode: 0o600 });

  const shown = await readFile(path, { path }, { ...execution, boundary, images, documents });
  return { ...shown, text: [...notes, `[Saved as ${path}, which read can go on with.]`, shown.text].join("\n") };
}

/** A response's body as text for the model, or the bytes of a document or an image. */
async function readPage(response: Response, address: URL, raw: boolean, visit: Visit): Promise<string | Buffer> {
  const type = parseType(response.headers.get("content-type") ?? "");
  const isImage = IMAGE_TYPES.includes(type?.essence ?? "");
  const mayBeFile = !type || isImage || FILE_TYPE.test(type.essence);
  if (!mayBeFile && !TEXT_TYPE.test(type.essence)) throw notText(response, address, type.essence);

  const { decodeBuffer } = await import("encoding-sniffer");
  const isHtml = HTML_TYPE.test(type?.essence ?? "");
  const isFile = (start: Buffer): boolean => response.ok && (isImage || mayBeDocument(start));
  const body = await readBody(response, address, isFile);
  visit.count(body.length);
  if (isFile(body)) return body;

  const text = decodeBuffer(body, {
    // Only HTML is searched for a <meta> that names its encoding.
    transportLayerEncodingLabel: type?.params.get("charset") ?? (isHtml ? undefined : "utf-8"),
    defaultEncoding: "utf-8",
  });
  if (text.includes("\0")) throw notText(response, address, "binary data");

  const page = isHtml && !raw ? await htmlToText(text, address) : text;
  return page.trim() ? page : "[The page has no text. It may need scripts, which fetch does not run.]";
}

function parseType(header: string): MIMEType | undefined {
  try {
    return new MIMEType(header);
  } catch {
    return undefined;
  }
}

function notText({ status }: Response, address: URL, what: string): ToolError {
  return new ToolError(`${address} answered ${status} with ${what}, not text. To save it, use a command.`);
}

/** The limit counts bytes after decompression. */
async function readBody({ body }: Response, address: URL, isFile: (start: Buffer) => boolean): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  let limit = MAX_PAGE_BYTES;

  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    chunks.push(chunk);
    if (bytes > limit && isFile(Buffer.concat(chunks, START_BYTES))) limit = MAX_FILE_BYTES;
    if (bytes > limit) throw new ToolError(`${address} is larger than ${limit / MB} MB. To save it, use a command.`);
  }
  return Buffer.concat(chunks);
}

async function htmlToText(html: string, address: URL): Promise<string> {
  const { convert } = await import("html-to-text");
  const pathRewrite = (path: string): string => URL.parse(path, address)?.href ?? path;
  const selectors = [
    { selector: "a", options: { pathRewrite, hideLinkHrefIfSameAsText: true } },
    { selector: "table", format: "block" },
    { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
    ...["td", "th"].map((selector) => ({ selector, format: "inlineSurround", options: { suffix: " | " } })),
    ...["h1", "h2", "h3", "h4", "h5", "h6"].map((selector) => ({ selector, options: { uppercase: false } })),
    ...["img", "svg", "template"].map((selector) => ({ selector, format: "skip" })),
  ];

  return withinTime(
    CONVERSION_TIMEOUT_MS,
    () => convert(html, { wordwrap: false, selectors, limits: { maxDepth: MAX_HTML_DEPTH } }),
    () => new ToolError(`${address} takes too long to turn into text. Fetch it with raw.`),
  );
}
