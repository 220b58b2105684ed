import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from "node:http";
import { isIP, type Socket } from "node:net";
import { messageOf } from "../../../protocol/failure.ts";
import { type Contact, parseHostPattern, sumContacts } from "../../../protocol/hosts.ts";
import { isLocalhost, joinHost } from "../boundary/hosts.ts";
import { dial, dialProxy, download, isSocks, proxyLogin, tunnel } from "./dial.ts";
import {
  type Destination,
  destinationOf,
  findRoute,
  type HostGate,
  Refused,
  type Route,
  type Uplink,
} from "./route.ts";
import { pipeIfAllowed } from "./server-name.ts";

/** A process that goes on running has its first contact with a host recorded soon, and further traffic less often. */
const RECORD_NEW_MS = 200;
const RECORD_MS = 30_000;
/** What a process sent just before it ended gets this long to arrive. */
const LINGER_MS = 1000;
const MAX_KNOWN = 100;
const HOP_BY_HOP = /^(?:connection|keep-alive|proxy-.*|te|trailer|upgrade)$/i;
const NOTHING = { connections: 0, refused: 0, sentBytes: 0, receivedBytes: 0 };

/** The way out of the sandbox for one process and all that it starts: an HTTP proxy that asks their gate. */
export class HostProxy {
  readonly #gate: Pick<HostGate, "judge" | "record">;
  readonly #uplink: Uplink;
  readonly #clients = new Set<Socket>();
  /** Each open connection to a host, with what has been counted of it. */
  readonly #open = new Map<Socket, { host: string; sent: number; received: number }>();
  readonly #known = new Set<string>();
  #unrecorded: Contact[] = [];
  #timer: NodeJS.Timeout | undefined;
  #server: Server | undefined;

  constructor(gate: Pick<HostGate, "judge" | "record">, uplink: Uplink) {
    this.#gate = gate;
    this.#uplink = uplink;
  }

  /** Takes a connection that speaks to a proxy. */
  serve(client: Socket): void {
    // A request may wait for a person for any length of time.
    this.#server ??= createServer({ requestTimeout: 0 })
      .on("request", (incoming, response) => void this.#forward(incoming, response))
      .on("connect", (incoming, socket, head) => void this.#connect(incoming, socket as Socket, head));
    this.#server.emit("connection", this.#adopt(client));
  }

  /** Takes a connection that is meant for this destination, in whatever protocol. */
  async relay(client: Socket, to: Destination): Promise<void> {
    try {
      await this.#tunnel(this.#adopt(client), to, () => {});
    } catch (error) {
      // Package managers retry a reset for minutes. Any other protocol fails on this as it would on a reset.
      if (error instanceof Refused) answer(client, error, null);
      else client.destroy();
    }
  }

  /** Records what has passed so far, without the usual delay. */
  flush(): void {
    this.#record();
  }

  /** Call it when the process has ended. */
  close(): void {
    this.#record();
    if (this.#clients.size + this.#open.size === 0) return;

    setTimeout(() => {
      for (const socket of [...this.#clients, ...this.#open.keys()]) socket.destroy();
      this.#record();
    }, LINGER_MS).unref();
  }

  #adopt(client: Socket): Socket {
    this.#clients.add(client);
    client.allowHalfOpen = true;
    return client
      .setNoDelay()
      .on("error", () => {})
      .once("close", () => this.#clients.delete(client));
  }

  async #connect({ url = "" }: IncomingMessage, client: Socket, head: Buffer): Promise<void> {
    const address = URL.parse(`https://${url}`);
    try {
      if (head.length > 0) client.unshift(head);
      await this.#tunnel(client, readDestination(address), () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    } catch (error) {
      answer(client, error, address);
    }
  }

  async #tunnel(client: Socket, to: Destination, onOpen: () => void): Promise<void> {
    const route = await this.#route(to);
    if (client.destroyed) return;

    const server = this.#watch(to, await tunnel(client, to, route));
    onOpen();
    // Whoever allowed an address, or a service of this machine, allowed all that answers there.
    if (isIP(to.name) || isLocalhost(to.name)) client.pipe(server);
    else pipeIfAllowed(client, server, async (name) => name === to.name || (await this.#allows(name, to.port)));
  }

  /** Another site at the address of one that is allowed is a host like any other. */
  async #allows(name: string, port: number): Promise<boolean> {
    if (!/^[\w-]{1,63}(?:\.[\w-]{1,63}){0,20}$/.test(name)) return false;

    const host = joinHost(name, port);
    const isAllowed = (await this.#gate.judge({ host })) === undefined;
    this.#note(isAllowed ? { host, connections: 1 } : { host, refused: 1 });
    return isAllowed;
  }

  /** Each request is judged by itself, since one connection to a proxy may carry requests for many hosts. */
  async #forward(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const address = URL.parse(incoming.url ?? "");
    const fail = (error: unknown): void => {
      const { status, reason, text } = explain(error, address);
      if (response.headersSent) response.destroy();
      else response.writeHead(status, reason, { "content-type": "text/plain", connection: "close" }).end(text);
    };

    try {
      const to = readDestination(address);
      const route = await this.#route(to);
      if (!address || incoming.socket.destroyed) return;

      const path = pathOf(incoming.url ?? "");
      // A response has no socket while it queues behind another.
      if (response.socket && !route.upstream && !to.secure && isPlainGet(incoming)) {
        const fields = ["host", address.host, ...endToEnd(incoming)];
        const head = `GET ${path} HTTP/1.1\r\n${fields.map((text, at) => text + (at % 2 ? "\r\n" : ": ")).join("")}`;
        return void this.#watch(to, await download(response.socket, to, route, head));
      }

      // Many proxies open a tunnel only for HTTPS, so they get a plain request as it came.
      const proxy = route.upstream && !to.secure && !isSocks(route.upstream) ? route.upstream : undefined;
      const socket = this.#watch(to, await (proxy ? dialProxy(proxy) : dial(to, route)));
      const secured = to.secure ? await secure(socket, to) : socket;

      const own = { host: address.host, ...(proxy && proxyLogin(proxy)) };
      const outgoing = request({
        method: incoming.method,
        path: `${proxy ? address.origin : ""}${path}`,
        headers: [...Object.entries(own).flat(), ...endToEnd(incoming), "connection", "close"],
        createConnection: () => secured,
      });
      outgoing.on("error", fail).on("response", (reply) => {
        try {
          response.writeHead(reply.statusCode ?? 502, reply.statusMessage, endToEnd(reply));
          reply.on("error", fail).pipe(response);
        } catch (error) {
          fail(error);
        }
      });
      response.once("close", () => socket.destroy());
      incoming.pipe(outgoing);
    } catch (error) {
      fail(error);
    }
  }

  async #route(to: Destination): Promise<Route> {
    try {
      return await findRoute(to, (request) => this.#gate.judge(request), this.#uplink);
    } catch (error) {
      if (error instanceof Refused) this.#note({ host: joinHost(to.name, to.port), refused: 1 });
      throw error;
    }
  }

  #watch(to: Destination, socket: Socket): Socket {
    const host = joinHost(to.name, to.port);
    this.#open.set(socket, { host, sent: 0, received: 0 });
    this.#note({ host, connections: 1 });
    return socket.once("close", () => {
      this.#count(socket);
      this.#open.delete(socket);
    });
  }

  #count(socket: Socket): void {
    const counted = this.#open.get(socket);
    if (!counted) return;

    const now = { host: counted.host, sent: socket.bytesWritten || counted.sent, received: socket.bytesRead };
    const [sentBytes, receivedBytes] = [Math.max(now.sent - counted.sent, 0), now.received - counted.received];
    this.#open.set(socket, now);
    if (sentBytes + receivedBytes > 0) this.#note({ host: now.host, sentBytes, receivedBytes });
  }

  #note(contact: Partial<Contact> & { host: string }): void {
    this.#unrecorded.push({ ...NOTHING, ...contact });
    const isNew = this.#known.size < MAX_KNOWN && !this.#known.has(contact.host);
    if (isNew) this.#known.add(contact.host);
    if (isNew) clearTimeout(this.#timer);
    if (isNew || !this.#timer)
      this.#timer = setTimeout(() => this.#record(), isNew ? RECORD_NEW_MS : RECORD_MS).unref();
  }

  #record(): void {
    for (const socket of this.#open.keys()) this.#count(socket);
    clearTimeout(this.#timer);
    this.#timer = this.#open.size > 0 ? setTimeout(() => this.#record(), RECORD_MS).unref() : undefined;

    const contacts = sumContacts(this.#unrecorded.splice(0));
    if (contacts.length > 0) this.#gate.record(contacts);
  }
}

function readDestination(address: URL | null): Destination {
  const isValid = address && /^https?:$/.test(address.protocol) && address.host.length < 256;
  if (!isValid || !parseHostPattern(address.host) || /\*|\.\./.test(address.host)) {
    throw new Error("This is a proxy for http:// and https:// addresses.");
  }
  return destinationOf(address);
}

function isPlainGet({ method, httpVersion, headers }: IncomingMessage): boolean {
  return method === "GET" && httpVersion === "1.1" && !headers["content-length"] && !headers["transfer-encoding"];
}

/** As the client wrote it: a parsed URL would tidy it, and so break a signed one. */
function pathOf(url: string): string {
  return url.replace(/^(?:\w+:\/\/[^/?#\\]*)?\/?/, "/");
}

function endToEnd({ rawHeaders }: IncomingMessage): string[] {
  return rawHeaders.filter((_, index) => {
    const name = rawHeaders[index - (index % 2)] ?? "";
    return !HOP_BY_HOP.test(name) && name.toLowerCase() !== "host";
  });
}

/** Some clients, axios among them, leave HTTPS to the proxy instead of asking it for a tunnel. */
async function secure(socket: Socket, { name }: Destination): Promise<Socket> {
  const tls = await import("node:tls");
  return tls.connect({ socket, host: name, servername: /^[\d.]+$|:/.test(name) ? undefined : name });
}

function answer(client: Socket, error: unknown, address: URL | null): void {
  const { status, reason, text } = explain(error, address);
  const headers = `content-type: text/plain\r\ncontent-length: ${Buffer.byteLength(text)}\r\nconnection: close`;
  client.resume().end(`HTTP/1.1 ${status} ${reason}\r\n${headers}\r\n\r\n${text}`);
}

function explain(error: unknown, address: URL | null): { status: number; reason: string; text: string } {
  if (error instanceof Refused) return { status: 403, reason: "Not allowed by Belay", text: `${error.message}\n` };

  const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  return { status: 502, reason: "Bad Gateway", text: `Belay could not reach ${address?.host ?? "that"}: ${cause}\n` };
}
