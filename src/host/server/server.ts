import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono, type MiddlewareHandler } from "hono";
import { TrieRouter } from "hono/router/trie-router";
import { secureHeaders } from "hono/secure-headers";
import { listen } from "../base/listen.ts";
import type { Host } from "../host.ts";
import { isStranger } from "../sandbox/network/sockets.ts";
import { type Access, checkSource, isLoopback } from "./access.ts";
import { createApi, replyWithFailure } from "./api.ts";
import type { ServerRecord } from "./claim.ts";
import { PreviewKeys } from "./preview-keys.ts";
import { createPreviews } from "./previews.ts";
import { acceptSockets } from "./sockets.ts";
import { Tickets } from "./tickets.ts";

export interface ServerOptions {
  address: string;
  port?: number;
  publicUrl?: URL;
  remembered?: ServerRecord;
  clientFolder: string;
  version: string;
}

interface RunningServer {
  record: ServerRecord;
  /** What the person should know about how it is listening. */
  notices: string[];
  close(): Promise<void>;
}

export async function startServer(host: Host, options: ServerOptions): Promise<RunningServer> {
  const { address, publicUrl, remembered } = options;
  const server = createServer();
  const port = await listen(server, address, { asked: options.port, remembered: remembered?.port });

  // Open tabs keep sending the old token to whatever took the old port, so that token is spent.
  const displaced = remembered !== undefined && options.port === undefined && port !== remembered.port;
  const token = remembered && !displaced ? remembered.token : randomBytes(32).toString("base64url");
  const access = { token, address, publicUrl };

  server.on("request", getRequestListener(createApp(host, access, options).fetch));
  const closeSockets = acceptSockets(server, host, access);

  const notices = [];
  if (displaced) notices.push(`Port ${remembered.port} is taken, so Belay moved to port ${port}, with a new token.`);
  if (!isLoopback(address)) {
    notices.push(`Listening on ${address} without encryption. Whoever sees the token can run commands as you.`);
  }

  const directUrl = `${originOf(address, port)}/?token=${token}`;
  const url = publicUrl ? `${publicUrl.origin}/?token=${token}` : directUrl;
  return {
    record: { port, token, url, directUrl: publicUrl && directUrl },
    notices,
    async close() {
      server.close();
      server.closeAllConnections();
      await closeSockets();
    },
  };
}

function createApp(host: Host, access: Access, { clientFolder, version }: ServerOptions): Hono {
  // The default router compiles all routes into one pattern, which the first request would wait for.
  const app = new Hono({ router: new TrieRouter() });
  const keys = new PreviewKeys();

  // Previews come first, as they have headers and a check of their own.
  app.route("/", createPreviews({ host, access, keys, clientFolder }));
  app.use(securityHeaders);
  app.use(async (context, next) => {
    const refusal = checkSource(access, context.req.header("Host"), context.req.header("Origin"));
    return refusal ? replyWithFailure(context, refusal, 403) : next();
  });
  app.route("/", createApi(host, access, version, keys));
  app.get("*", exchangeTickets(access));

  // The built client. It holds no secret, so it needs no token.
  app.get("*", async (context, next) => {
    await next();
    const hashed = context.res.ok && context.req.path.startsWith("/assets/");
    context.header("Cache-Control", hashed ? "public, max-age=31536000, immutable" : "no-cache");
  });
  app.get("*", serveStatic({ root: clientFolder, precompressed: true }));

  // A missing file is an error. Any other path is one of the client's own routes.
  app.get("/assets/*", (context) => context.notFound());
  app.get("/:file{[^/]+\\.\\w+}", (context) => context.notFound());
  app.get("*", serveStatic({ root: clientFolder, path: "index.html" }));
  return app;
}

/** Sends a browser that Belay has started on to the address with the token. With a bad ticket, it goes without. */
function exchangeTickets({ token }: Access): MiddlewareHandler<{ Bindings: HttpBindings }> {
  const tickets = new Tickets(token);
  return async (context, next) => {
    const ticket = context.req.query("ticket");
    if (ticket === undefined) return next();

    const target = new URL(context.req.url);
    const isGood = !(await isStranger(context.env.incoming.socket)) && tickets.spend(ticket);
    target.search = isGood ? `token=${token}` : "";
    context.header("Cache-Control", "no-store");
    return context.redirect(target, 303);
  };
}

function originOf(address: string, port: number): string {
  if (address === "0.0.0.0" || address === "::") return `http://127.0.0.1:${port}`;
  return `http://${address.includes(":") ? `[${address}]` : address}:${port}`;
}

/** Whatever gets into the page can neither run as script nor reach another address. */
const securityHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'", "'unsafe-inline'"],
    imgSrc: ["'self'", "data:", "blob:"],
    fontSrc: ["'self'"],
    connectSrc: ["'self'"],
    manifestSrc: ["'self'"],
    // These three are for HTML previews. One that is not running inherits this policy.
    frameSrc: ["'self'"],
    mediaSrc: ["'self'"],
    baseUri: ["'self'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
  },
  referrerPolicy: "no-referrer",
  xFrameOptions: "DENY",
  strictTransportSecurity: false,
});
