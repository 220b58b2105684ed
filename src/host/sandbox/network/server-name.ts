import type { Socket } from "node:net";
import { attempt } from "../inspect.ts";
import { RequestFilter } from "./plain-http.ts";

const HANDSHAKE = 22;
const MAX_HELLO_BYTES = 1 << 15;
/** TLS's fatal alert "access denied". */
const DENIED = Buffer.from([21, 3, 3, 0, 2, 2, 49]);

/** What a connection's first bytes say. `plain` is any other protocol than TLS. */
type Opening = { kind: "partial" | "broken" | "plain" } | { kind: "whole"; names: string[] };

/**
 * Many sites share an address, and TLS's first message picks among them. This holds that message back until the name in
 * it is allowed. All that follows passes unread, and what the server sends is never held. In plain HTTP, each request picks.
 */
export function pipeIfAllowed(client: Socket, server: Socket, isAllowed: (name: string) => Promise<boolean>): void {
  let held = Buffer.alloc(0);
  const end = (): void => void server.end();

  async function take(bytes: Buffer): Promise<void> {
    held = Buffer.concat([held, bytes]);
    const opening = readOpening(held);
    if (opening.kind === "partial" && held.length < MAX_HELLO_BYTES) return;

    client.pause().off("data", take).off("end", end);
    if (opening.kind === "plain") return pipeRequests(client, server, held, isAllowed);

    const [name, another] = opening.kind === "whole" ? opening.names : [];
    if (opening.kind === "whole" && another === undefined && (name === undefined || (await isAllowed(name)))) {
      server.write(held);
      client.pipe(server);
    } else {
      client.resume().end(DENIED);
      server.destroy();
    }
  }

  if (client.readableEnded) end();
  else client.on("data", take).once("end", end).resume();
}

function pipeRequests(
  client: Socket,
  server: Socket,
  first: Buffer,
  isAllowed: (name: string) => Promise<boolean>,
): void {
  const filter = new RequestFilter(isAllowed).on("error", ({ message }) => {
    const head = `HTTP/1.1 403 Not allowed by Belay\r\ncontent-length: ${message.length}\r\nconnection: close`;
    client.unpipe(filter).resume().end(`${head}\r\n\r\n${message}`);
    server.destroy();
  });
  filter.write(first);
  client.pipe(filter).pipe(server);
}

/** A message may be spread over several records. */
function readOpening(bytes: Buffer): Opening {
  if (bytes[0] !== HANDSHAKE || (bytes[1] ?? 3) !== 3) return { kind: "plain" };

  const parts: Buffer[] = [];
  for (let at = 0; at + 5 <= bytes.length && bytes[at] === HANDSHAKE; at += 5 + bytes.readUInt16BE(at + 3)) {
    parts.push(bytes.subarray(at + 5, at + 5 + bytes.readUInt16BE(at + 3)));
  }
  const message = Buffer.concat(parts);
  const hello = attempt(() => field(message, 1, 3).value);
  if (!hello) return { kind: "partial" };

  const names = attempt(() => namesIn(hello));
  return names ? { kind: "whole", names } : { kind: "broken" };
}

/** RFC 8446, 4.1.2, and RFC 6066, 3. */
function namesIn(hello: Buffer): string[] {
  const session = field(hello, 34, 1);
  const ciphers = field(hello, session.end, 2);
  const compression = field(hello, ciphers.end, 1);
  if (compression.end === hello.length) return [];

  return entries(field(hello, compression.end, 2).value, 2)
    .filter(({ type }) => type === 0)
    .flatMap(({ value }) => entries(field(value, 0, 2).value, 1))
    .map(({ value }) => value.toString("latin1").toLowerCase().replace(/\.$/, ""));
}

function entries(list: Buffer, typeBytes: number): { type: number; value: Buffer }[] {
  const found = [];
  for (let at = 0; at < list.length; ) {
    const { value, end } = field(list, at + typeBytes, 2);
    found.push({ type: list.readUIntBE(at, typeBytes), value });
    at = end;
  }
  return found;
}

/** The bytes that follow their own length. Throws if some are missing. */
function field(bytes: Buffer, at: number, lengthBytes: number): { value: Buffer; end: number } {
  const end = at + lengthBytes + bytes.readUIntBE(at, lengthBytes);
  if (end > bytes.length) throw new RangeError("The field is cut short.");
  return { value: bytes.subarray(at + lengthBytes, end), end };
}
