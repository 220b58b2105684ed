import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { type Destination, destinationOf, type Route } from "./route.ts";

const CONNECT_TIMEOUT_MS = 30_000;
/** Node reads 64 KB at a time, each into new memory. One larger buffer, used again, makes a download much cheaper. */
const READ_BYTES = 1 << 19;
const LAST_RESPONSE = "connection: close\r\n";

/** Connects along a route, and passes on all that the server sends. The other way is left to the caller. */
export function tunnel(client: Socket, to: Destination, route: Route): Promise<Socket> {
  return dialFor(client, to, route, (bytes) => bytes);
}

/**
 * Sends a request that has no body, and lets the response through unparsed, which takes half the time. As nobody then
 * knows where it ends, the client is told that the connection ends with it.
 */
export async function download(client: Socket, to: Destination, route: Route, head: string): Promise<Socket> {
  let isTold = false;
  const server = await dialFor(client, to, route, (bytes) => {
    const afterStatus = isTold ? 0 : bytes.indexOf(10) + 1;
    if (afterStatus === 0) return bytes;

    isTold = true;
    return Buffer.concat([bytes.subarray(0, afterStatus), Buffer.from(LAST_RESPONSE), bytes.subarray(afterStatus)]);
  });
  server.write(`${head}${LAST_RESPONSE}\r\n`, "latin1");
  return server;
}

/** Lets two sockets talk. */
export function join(client: Socket, server: Socket): void {
  client.pipe(server).pipe(client);
  tie(client, server);
}

/** Whatever arrives on the new connection goes to `client`. */
async function dialFor(
  client: Socket,
  to: Destination,
  route: Route,
  edit: (bytes: Uint8Array) => Uint8Array,
): Promise<Socket> {
  /** What could not be written at once still lies in the buffer, so reading waits for it. */
  function pass(bytes: Uint8Array): boolean {
    client.write(edit(bytes), () => client.writableLength === 0 && server.resume());
    return client.writableLength === 0;
  }

  const buffer = Buffer.allocUnsafeSlow(route.upstream ? 0 : READ_BYTES);
  const server = await dial(to, route, { buffer, callback: (length) => pass(buffer.subarray(0, length)) });
  if (route.upstream) server.on("data", (bytes: Buffer) => pass(bytes) || server.pause()).resume();

  tie(client, server);
  return server.once("end", () => client.end());
}

/** Each side may go on after the other has ended, but not after it has broken. */
function tie(client: Socket, server: Socket): void {
  for (const [one, other] of [
    [client, server],
    [server, client],
  ] as const) {
    one.allowHalfOpen = true;
    one.setNoDelay().on("error", () => other.destroy());
    one.once("close", () => other.destroySoon());
    if (one.destroyed) other.destroy();
  }
}

/** A connection that leads to the destination. `onread` is heeded only where no proxy is in between. */
export async function dial(to: Destination, { upstream, lookup }: Route, onread?: OnReadOpts): Promise<Socket> {
  if (!upstream) return established(connect({ host: to.name, port: to.port, lookup, onread }));

  const socket = await dialProxy(upstream);
  socket.setTimeout(CONNECT_TIMEOUT_MS);
  try {
    await (isSocks(upstream) ? askSocksProxy : askHttpProxy)(socket, upstream, to);
    return socket.setTimeout(0);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

export function isSocks({ protocol }: URL): boolean {
  return protocol.startsWith("socks");
}

export async function dialProxy(proxy: URL): Promise<Socket> {
  const { name: host, port, secure } = destinationOf(proxy);
  if (!secure) return established(connect({ host, port: isSocks(proxy) && !proxy.port ? 1080 : port }));

  const tls = await import("node:tls");
  return established(tls.connect({ host, port, servername: isIP(host) ? undefined : host }));
}

export function proxyLogin({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString("base64");
  return username || password ? { "proxy-authorization": `Basic ${login}` } : {};
}

async function established(socket: Socket): Promise<Socket> {
  // Whoever uses it next hears of a later error, or sees it close.
  socket.on("error", () => {}).on("timeout", () => socket.destroy(new Error("It did not answer in time.")));
  await once(socket.setTimeout(CONNECT_TIMEOUT_MS), "connect");
  return socket.setTimeout(0);
}

async function askHttpProxy(socket: Socket, proxy: URL, { name, port }: Destination): Promise<void> {
  const path = `${isIP(name) === 6 ? `[${name}]` : name}:${port}`;
  const headers = { host: path, connection: "keep-alive", ...proxyLogin(proxy) };
  const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();

  const [{ statusCode }, , head] = (await once(asking, "connect")) as [IncomingMessage, Socket, Buffer];
  if (statusCode !== 200) throw new Error(`This machine's proxy answered ${statusCode}.`);
  if (head.length > 0) socket.unshift(head);
}

/** RFC 1928, with the login of RFC 1929. */
async function askSocksProxy(socket: Socket, { username, password }: URL, { name, port }: Destination): Promise<void> {
  const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)];

  async function read(length: number): Promise<Buffer> {
    for (;;) {
      const bytes: Buffer | null = socket.read(length);
      if (bytes?.length === length) return bytes;
      if (bytes || !socket.readable) throw new Error("This machine's proxy hung up.");
      await new Promise((resolve) => socket.once("readable", resolve).once("close", resolve));
    }
  }
  async function exchange(message: number[]): Promise<number> {
    socket.write(Buffer.from(message));
    return (await read(2)).readUInt8(1);
  }

  let status = await exchange(username ? [5, 2, 0, 2] : [5, 1, 0]);
  if (status === 2)
    status = await exchange([1, ...counted(percentDecode(username)), ...counted(percentDecode(password))]);
  if (status === 0) status = await exchange([5, 1, 0, 3, ...counted(name), port >> 8, port & 255]);
  if (status !== 0) throw new Error(`This machine's proxy answered with SOCKS code ${status}.`);

  const kind = (await read(2)).readUInt8(1);
  await read(2 + (kind === 1 ? 4 : kind === 4 ? 16 : (await read(1)).readUInt8(0)));
}
