import { randomUUID } from "node:crypto";
import { type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import type { ErrorReply } from "../../protocol/api.ts";
import type { Failure } from "../../protocol/failure.ts";
import { SOCKET_PATH } from "../../protocol/socket.ts";
import type { Host } from "../host.ts";
import { type Access, bearerToken, checkSource, checkToken } from "./access.ts";
import { serveConnection } from "./connection.ts";

const MAX_CLIENT_FRAME_BYTES = 4096;
const MAX_SOCKETS = 256;

/** Lets in the WebSockets that pass the same checks as an API call. Returns the way to end them all. */
export function acceptSockets(server: Server, host: Host, access: Access): () => Promise<void> {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_CLIENT_FRAME_BYTES });

  server.on("upgrade", (request: IncomingMessage, stream: Duplex, head: Buffer) => {
    stream.on("error", () => stream.destroy());

    const { host: name, origin, authorization } = request.headers;
    const url = URL.parse(request.url ?? "", "http://localhost");
    const token = url?.searchParams.get("token") ?? bearerToken(authorization);
    const refusal = checkSource(access, name, origin) ?? checkToken(access, token);
    if (refusal) return refuse(stream, refusal.status, refusal.failure);
    if (url?.pathname !== SOCKET_PATH) {
      return refuse(stream, 404, { layer: "usage", code: "NOT_FOUND", message: `The socket is at ${SOCKET_PATH}.` });
    }
    if (sockets.clients.size >= MAX_SOCKETS) {
      const message = `${MAX_SOCKETS} sockets are open already.`;
      return refuse(stream, 429, { layer: "usage", code: "BUSY", message, hint: "Close a window." });
    }

    const windowId = url.searchParams.get("window") || randomUUID();
    sockets.handleUpgrade(request, stream, head, (socket) => serveConnection(socket, stream, host, windowId));
  });

  return () =>
    new Promise((resolve) => {
      sockets.close(() => resolve());
      for (const socket of sockets.clients) socket.terminate();
    });
}

function refuse(stream: Duplex, status: number, error: Failure): void {
  const body = JSON.stringify({ error } satisfies ErrorReply);
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "Connection: close",
    "Content-Type: application/json",
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  stream.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => stream.destroy());
}
