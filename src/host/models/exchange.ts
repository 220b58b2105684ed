import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Network } from "./network.ts";

const KEPT_BODY_BYTES = 64 * 1024;
/** What the adapter gets at a time, since it parses all that it has without a break. */
const STEP_BYTES = 16 * 1024;
const LONGEST_BODY_MEGABYTES = 128;
const LONGEST_RETRY_AFTER_MS = 7 * 86_400_000;
const REQUEST_ID_HEADERS = ["x-request-id", "request-id", "x-amzn-requestid", "apim-request-id"];

/** What really passed on the wire in one attempt. Pi's adapters reduce it to a string. */
export interface Exchange {
  status?: number;
  headers: Record<string, string>;
  /** The start of the body. Absent for an event stream, and where the adapter makes its own connections. */
  body?: string;
  /** Why no response came. */
  error?: unknown;
  /** The limit on silence, if it ended the attempt. */
  silentSeconds?: number;
  /** The limit on a reply's size or duration, in words, if it ended the attempt. */
  overrun?: string;
}

export function requestIdOf({ headers }: Exchange): string | undefined {
  return REQUEST_ID_HEADERS.map((name) => headers[name]).find(Boolean);
}

/** `Retry-After`, in seconds or as a date, where it names a time that is yet to come. */
export function retryAfterMsOf({ headers }: Exchange): number | undefined {
  const value = headers["retry-after"] ?? "";
  const waitMs = value.includes(":") ? Date.parse(value) - Date.now() : Number(value) * 1000;
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), LONGEST_RETRY_AFTER_MS) : undefined;
}

/** A `fetch` that fills in `exchange`. With no key, it leaves out the placeholder that the adapters insist on. */
export function recordingFetch(network: Network, exchange: Exchange, hasKey: boolean): typeof fetch {
  return async (url, init = {}) => {
    const headers = new Headers(init.headers);
    if (!hasKey) for (const name of ["authorization", "x-api-key", "x-goog-api-key", "api-key"]) headers.delete(name);

    const response = await network.fetch(url as string | URL, { ...init, headers }).catch((error) => {
      exchange.error = error;
      throw error;
    });
    exchange.status = response.status;
    exchange.headers = Object.fromEntries(response.headers);

    const isStream = response.ok && /event-stream|ndjson/.test(exchange.headers["content-type"] ?? "");
    if (!response.body) return response;

    if (!isStream) exchange.body = "";
    const body = watchBody(response.body, exchange, !response.ok);
    return new Response(body, { status: response.status, headers: exchange.headers });
  };
}

function watchBody(
  body: ReadableStream<Uint8Array>,
  exchange: Exchange,
  dropRest: boolean,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unread: Uint8Array = new Uint8Array();
  let bytes = 0;

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (unread.length === 0) {
      const { done, value } = await reader.read();
      if (done) return controller.close();
      unread = value;
    }

    await yieldToEventLoop();
    const step = unread.subarray(0, STEP_BYTES);
    unread = unread.subarray(STEP_BYTES);
    if (exchange.body !== undefined && bytes < KEPT_BODY_BYTES) exchange.body += decoder.decode(step, { stream: true });
    bytes += step.length;
    controller.enqueue(step);

    if (dropRest && bytes >= KEPT_BODY_BYTES) {
      controller.close();
      await reader.cancel();
    } else if (bytes > LONGEST_BODY_MEGABYTES * 1e6) {
      exchange.overrun = `${LONGEST_BODY_MEGABYTES} MB`;
      await reader.cancel();
      throw new Error(`The response is longer than ${exchange.overrun}.`);
    }
  }

  return new ReadableStream({ pull, cancel: (reason) => reader.cancel(reason) }, { highWaterMark: 0 });
}
