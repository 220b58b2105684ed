import { randomUUID } from "node:crypto";
import { type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type RawData, type WebSocket, WebSocketServer } from "ws";
import type { ErrorReply } from "../../protocol/api.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import { ClientFrame, HEARTBEAT_MS, type ServerFrame, SOCKET_PATH, WINDOW_CLOSED } from "../../protocol/socket.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Host } from "../host.ts";
import { type Access, bearerToken, checkSource, checkToken } from "./access.ts";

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
    if (refusal) return refuse(stream, refusal.code === "UNAUTHORIZED" ? 401 : 403, refusal);
    if (url?.pathname !== SOCKET_PATH) {
      return refuse(stream, 404, { layer: "usage", code: "NOT_FOUND", message: `The socket is at ${SOCKET_PATH}.` });
    }
    if (sockets.clients.size >= MAX_SOCKETS) {
      const message = say("system.tooManySockets", { limit: MAX_SOCKETS });
      return refuse(stream, 429, worded({ layer: "usage", code: "BUSY", message, hint: say("system.closeWindow") }));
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

/** A client this far behind is dropped. It loses nothing: it connects again and catches up from the store. */
const MAX_BUFFERED_BYTES = 16 * 2 ** 20;
const CATCH_UP_BUFFER_BYTES = 2 ** 20;
const CATCH_UP_PAGE = 200;
const MAX_MISSED_PINGS = 3;
const BAD_FRAME = 1008;
const SERVER_FAULT = 1011;

interface Following {
  id: ConversationId;
  /** The last event sent. */
  seq: number;
  /** Until then, new events are left in the store for the catch-up to find. */
  caughtUp: boolean;
}

/** By what a frame carries. Every window is told of it in the same bytes. */
const encoded = new WeakMap<object, Buffer>();

/** One window's socket, from its opening to its end. */
function serveConnection(socket: WebSocket, stream: Duplex, host: Host, windowId: string): void {
  const window = host.openWindow(windowId);
  let following: Following | undefined;
  let missedPings = 0;

  function send(frame: ServerFrame, onWritten?: () => void): void {
    if (socket.readyState === socket.OPEN && socket.bufferedAmount > MAX_BUFFERED_BYTES) {
      host.log.warn({ windowId }, "dropped a client that does not keep up");
      socket.terminate();
    }

    // The frames of one pass of the event loop leave in one write.
    if (stream.writableCorked === 0) {
      stream.cork();
      setImmediate(() => stream.uncork());
    }
    socket.send(encode(frame), { binary: false }, onWritten);
  }

  async function catchUp(target: Following): Promise<void> {
    while (following === target) {
      const events = host.feed.eventsAfter(target.id, target.seq, CATCH_UP_PAGE);
      if (events.length === 0) {
        target.caughtUp = true;
        for (const output of host.feed.outputsOf(target.id)) send(output);
        return;
      }

      for (const event of events) {
        if (following !== target) return;
        target.seq = event.seq;
        const written = new Promise<void>((resolve) => send({ kind: "event", event }, resolve));
        if (socket.bufferedAmount > CATCH_UP_BUFFER_BYTES) await written;
      }
      if (events.length === CATCH_UP_PAGE) await yieldToEventLoop();
    }
  }

  async function receive(data: RawData): Promise<void> {
    const frame = parseFrame(data);
    if (!frame) return socket.close(BAD_FRAME, "Expected a follow or unfollow frame");

    following =
      frame.kind === "follow" ? { id: frame.conversationId, seq: frame.afterSeq, caughtUp: false } : undefined;
    window.show(following?.id);
    if (following) await catchUp(following);
  }

  const stopEvents = host.feed.onEvent((event, changed) => {
    if (following?.caughtUp && following.id === event.conversationId && event.seq > following.seq) {
      following.seq = event.seq;
      send({ kind: "event", event });
    }

    if (event.type === "conversation.deleted") send({ kind: "removed", conversationId: event.conversationId });
    else if (changed) send({ kind: "conversation", conversation: changed });
  });

  const stopLive = host.feed.onLive((live) => {
    if (live.kind === "fault" || (following?.caughtUp && following.id === live.conversationId)) send(live);
  });

  const stopSubjects = host.feed.onAnnounce((subject) => send({ kind: "changed", subject }));

  const heartbeat = setInterval(() => {
    missedPings += 1;
    if (missedPings > MAX_MISSED_PINGS) return socket.terminate();
    socket.ping();
    send({ kind: "heartbeat" });
  }, HEARTBEAT_MS);

  socket.on("pong", () => {
    missedPings = 0;
  });
  socket.on("message", (data) => {
    receive(data).catch((error: unknown) => {
      host.log.error({ err: error, windowId }, "could not follow a conversation");
      socket.close(SERVER_FAULT);
    });
  });
  socket.on("error", (error) => host.log.warn({ windowId, cause: error.message }, "socket failed"));
  socket.on("close", (code) => {
    following = undefined;
    clearInterval(heartbeat);
    stopEvents();
    stopLive();
    stopSubjects();
    window.leave(code === WINDOW_CLOSED ? "closed" : "dropped");
  });
}

function encode(frame: ServerFrame): Buffer {
  const news = frame.kind === "conversation" ? frame.conversation : frame.kind === "event" ? frame.event : frame;
  const bytes = encoded.get(news) ?? Buffer.from(JSON.stringify(frame));
  encoded.set(news, bytes);
  return bytes;
}

function parseFrame(data: RawData): ClientFrame | undefined {
  try {
    return ClientFrame.parse(JSON.parse(data.toString()));
  } catch {
    return undefined;
  }
}
