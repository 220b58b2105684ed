import type { Network } from "./network.ts";

const KEPT_BODY_BYTES = 64 * 1024;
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
}

export function requestIdOf({ headers }: Exchange): string | undefined {
  return REQUEST_ID_HEADERS.map((name) => headers[name]).find(Boolean);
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
    if (isStream || !response.body) return response;

    exchange.body = "";
    const body = response.body.pipeThrough(keepStart(exchange, !response.ok));
    return new Response(body, { status: response.status, headers: exchange.headers });
  };
}

function keepStart(exchange: Exchange, dropRest: boolean): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      if (bytes < KEPT_BODY_BYTES) exchange.body += decoder.decode(chunk, { stream: true });
      bytes += chunk.length;
      controller.enqueue(chunk);
      if (dropRest && bytes >= KEPT_BODY_BYTES) controller.terminate();
    },
  });
}
