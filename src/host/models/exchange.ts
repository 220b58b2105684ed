import type { Network } from "./network.ts";

const KEPT_BODY_BYTES = 64 * 1024;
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

    const isStream = response.ok && exchange.headers["content-type"]?.includes("event-stream");
    if (!response.body) return response;

    if (!isStream) exchange.body = "";
    const body = response.body.pipeThrough(watchBody(exchange, !response.ok));
    return new Response(body, { status: response.status, headers: exchange.headers });
  };
}

function watchBody(exchange: Exchange, dropRest: boolean): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      if (exchange.body !== undefined && bytes < KEPT_BODY_BYTES)
        exchange.body += decoder.decode(chunk, { stream: true });
      bytes += chunk.length;
      controller.enqueue(chunk);
      if (dropRest && bytes >= KEPT_BODY_BYTES) controller.terminate();
      if (bytes > LONGEST_BODY_MEGABYTES * 1e6) {
        exchange.overrun = `${LONGEST_BODY_MEGABYTES} MB`;
        throw new Error(`The response is longer than ${exchange.overrun}.`);
      }
    },
  });
}
