import { MIMEType } from "node:util";
import { withinTime } from "../../base/event-loop.ts";
import { ToolError } from "../tool.ts";

const MAX_MEGABYTES = 5;
const CONVERSION_TIMEOUT_MS = 5000;
const MAX_HTML_DEPTH = 400;
const TEXT_TYPE = /^text\/|[/+](?:json|x-ndjson|xml|javascript|yaml|x-yaml|toml|x-sh)$|^application\/octet-stream$/;
const HTML_TYPE = /^(?:text\/html|application\/xhtml\+xml)$/;

/** A response's body as text for the model. */
export async function readPage(response: Response, address: URL, raw: boolean): Promise<string> {
  const type = parseType(response.headers.get("content-type") ?? "");
  if (type && !TEXT_TYPE.test(type.essence)) throw notText(response, address, type.essence);

  const { decodeBuffer } = await import("encoding-sniffer");
  const isHtml = HTML_TYPE.test(type?.essence ?? "");
  const text = decodeBuffer(await readBody(response, address), {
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
  return new ToolError(`${address} answered ${status} with ${what}, not text. To save it, use a command with network.`);
}

/** The limit counts bytes after decompression. */
async function readBody({ body }: Response, address: URL): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;

  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_MEGABYTES * 1024 * 1024) {
      throw new ToolError(`${address} is larger than ${MAX_MEGABYTES} MB. To save it, use a command with network.`);
    }
    chunks.push(chunk);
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
