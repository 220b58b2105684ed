import type { ClientFrame, ServerFrame } from "../../../protocol/socket.ts";
import { readToken, windowId } from "./identity.ts";
import { protocol } from "./protocol.ts";

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
const SILENCE_MS = protocol.heartbeatMs * 2.5;

/** Any code but that of a closed window, which would end the approvals that this window shows. */
const GIVEN_UP = 4000;

export interface SocketListener {
  opened(): void;
  received(frame: ServerFrame): void;
  lost(): void;
}

let socket: WebSocket | undefined;

/** A frame sent while the connection is down is dropped: `opened` is the place to send it again. */
export function send(frame: ClientFrame): void {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
}

/** Keeps the page's one socket open for as long as the page lives. */
export function connect(listener: SocketListener, firstRetryMs = FIRST_RETRY_MS): void {
  const url = new URL(protocol.socketPath, location.origin.replace(/^http/, "ws"));
  url.search = new URLSearchParams({ token: readToken(), window: windowId() }).toString();

  const current = new WebSocket(url);
  const attached = new AbortController();
  const { signal } = attached;
  let retryMs = firstRetryMs;
  let watchdog = setTimeout(giveUp, SILENCE_MS);
  socket = current;

  // A dead connection may never report its close, so this does not wait for one.
  function giveUp(): void {
    attached.abort();
    clearTimeout(watchdog);
    current.close(GIVEN_UP);
    listener.lost();
    setTimeout(() => connect(listener, Math.min(retryMs * 2, LONGEST_RETRY_MS)), retryMs);
  }

  function open(): void {
    retryMs = FIRST_RETRY_MS;
    listener.opened();
  }

  function receive({ data }: MessageEvent<string>): void {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENCE_MS);
    listener.received(JSON.parse(data));
  }

  current.addEventListener("open", open, { signal });
  current.addEventListener("message", receive, { signal });
  current.addEventListener("close", giveUp, { signal });
}
