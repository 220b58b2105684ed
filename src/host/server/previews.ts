import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { getMimeType } from "hono/utils/mime";
import { toFailure } from "../../protocol/failure.ts";
import type { Host } from "../host.ts";
import { type Access, checkSource } from "./access.ts";
import type { PreviewKeys } from "./preview-keys.ts";

const MAX_PAGE_BYTES = 5 * 2 ** 20;
const MAX_PROLOGUE_CHARS = 4096;
const FRAME_SCRIPT = "/preview/frame.js";

interface PreviewParts {
  host: Host;
  access: Access;
  keys: PreviewKeys;
  clientFolder: string;
}

/** Serves `/preview/KEY/a/whole/path`, so that a page finds its neighbours by relative addresses. */
export function createPreviews({ host, access, keys, clientFolder }: PreviewParts): Hono {
  const previews = new Hono();

  previews.use("/preview/*", async (context, next) => {
    const { host: name = "", origin } = context.req.header();
    // A sandboxed frame calls its origin "null". In a tab of its own, a page could navigate anywhere.
    const foreign = checkSource(access, name, origin === "null" ? undefined : origin);
    if (foreign || context.req.header("Sec-Fetch-Dest") === "document") return context.body(null, 403);
    // Hono answers HEAD by dropping the body of a GET, which would leave the file open.
    if (context.req.method !== "GET") return context.body(null, 405, { Allow: "GET" });

    await next();
    for (const [header, value] of Object.entries(confinement(name, access))) context.header(header, value);
  });

  previews.get(FRAME_SCRIPT, serveStatic({ root: clientFolder }));

  previews.get("/preview/:key/:path{.+}", async (context) => {
    const { key, path: rest } = context.req.param();
    const conversationId = keys.conversationOf(key);
    if (!conversationId) return context.notFound();

    const path = `/${rest}${rest.endsWith("/") ? "index.html" : ""}`;
    const type = getMimeType(path.toLowerCase()) ?? "application/octet-stream";
    const isPage = type.startsWith("text/html");
    const { stream } = await host.browseUnderRules(conversationId).bytes(path, isPage ? MAX_PAGE_BYTES + 1 : undefined);
    if (!isPage) return context.body(stream, 200, { "Content-Type": type });

    const bytes = Buffer.from(await new Response(stream).arrayBuffer());
    return bytes.length > MAX_PAGE_BYTES ? context.body(null, 413) : context.html(await addFrameScript(bytes));
  });

  previews.all("/preview/*", (context) => context.notFound());
  previews.onError((error, context) => {
    if (toFailure(error).layer === "usage") return context.notFound();

    host.log.error({ err: error }, "preview failed");
    return context.body(null, 500);
  });
  return previews;
}

/** Goes on every file, since an SVG or XML file can run scripts too. */
function confinement(name: string, { publicUrl }: Access): Record<string, string> {
  // A policy cannot name an IPv6 address. The rest of that origin still refuses a frame, which has no token.
  const names = publicUrl ? [name, publicUrl.host] : [name];
  const own = names.map((each) => (each.startsWith("[") ? "'self'" : `${each}/preview/`)).join(" ");
  const policy = [
    "sandbox allow-scripts allow-forms allow-modals allow-pointer-lock",
    `default-src ${own} data: blob: 'unsafe-inline' 'unsafe-eval'`,
    "form-action 'none'",
  ];

  return {
    "Content-Security-Policy": policy.join("; "),
    // No policy covers WebRTC, or the connections that a browser opens ahead of time. This does, where it is known.
    "Connection-Allowlist": "(response-origin);webrtc=block",
    "X-DNS-Prefetch-Control": "off",
    // To an opaque origin, its own modules, fonts and data are another site's.
    "Access-Control-Allow-Origin": "null",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
  };
}

/** Before the page's own scripts, but after its doctype, which counts only if it comes first. */
async function addFrameScript(bytes: Buffer): Promise<string> {
  const { decodeBuffer } = await import("encoding-sniffer");
  const page = decodeBuffer(bytes, { defaultEncoding: "utf-8" });
  const doctype = /<!doctype[^>]*>/i.exec(page.slice(0, MAX_PROLOGUE_CHARS));
  const start = doctype ? doctype.index + doctype[0].length : 0;
  return `${page.slice(0, start)}<script src="${FRAME_SCRIPT}"></script>${page.slice(start)}`;
}
