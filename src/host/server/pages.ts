import { serveStatic } from "@hono/node-server/serve-static";
import { Hono, type MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";

/** Whatever gets into the page can neither run as script nor reach another address. */
export const securityHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'", "'unsafe-inline'"],
    imgSrc: ["'self'", "data:", "blob:"],
    fontSrc: ["'self'"],
    connectSrc: ["'self'"],
    manifestSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
  },
  referrerPolicy: "no-referrer",
  xFrameOptions: "DENY",
  strictTransportSecurity: false,
});

/** The built client. It holds no secret, so it needs no token. */
export function createPages(clientFolder: string): Hono {
  const pages = new Hono();

  pages.get("*", async (context, next) => {
    await next();
    const hashed = context.res.ok && context.req.path.startsWith("/assets/");
    context.header("Cache-Control", hashed ? "public, max-age=31536000, immutable" : "no-cache");
  });
  pages.get("*", serveStatic({ root: clientFolder, precompressed: true }));

  // A missing file is an error. Any other path is one of the client's own routes.
  pages.get("/assets/*", (context) => context.notFound());
  pages.get("/:file{[^/]+\\.\\w+}", (context) => context.notFound());
  pages.get("*", serveStatic({ root: clientFolder, path: "index.html" }));
  return pages;
}
