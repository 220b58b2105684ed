import { ReadableStream } from "node:stream/web";
import type { Text } from "../../protocol/phrases/fill.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Network } from "./network.ts";

const KEPT_BODY_BYTES = 64 * 1024;
/** What the adapter gets at a time, since it parses all that it has without a break. */
const STEP_BYTES = 16 * 1024;
const KEPT_STEPS = 16;
const LONGEST_BODY_MEGABYTES = 128;
const WITHOUT_BODY = [204, 205, 304];
const REQUEST_ID_HEADERS = ["x-request-id", "request-id", "x-amzn-requestid", "apim-request-id"];

/** What really passed on the wire in one attempt. Pi's adapters reduce it to a string. */
export interface Exchange {
  status?: number;
  headers: Record<string, string>;
  /** The start of the body. Absent for an event stream. */
  body?: string;
  /** The last pieces of the body, where an error inside a stream is. */
  tail?: Uint8Array[];
  /** The provider's own word for why the reply ended. */
  stopReason?: string;
  /** Why no response came. */
  error?: unknown;
  /** The limit on silence, if it ended the attempt. */
  silentSeconds?: number;
  /** The limit on a reply's size or duration, in words, if it ended the attempt. */
  overrun?: Text;
}

export function requestIdOf({ headers }: Exchange): string | undefined {
  return REQUEST_ID_HEADERS.map((name) => headers[name]).find(Boolean);
}

/** A `fetch` that fills in `exchange`. With no key, it leaves out the placeholder that the adapters insist on. */
export function recordingFetch(network: Network, exchange: Exchange, hasKey: boolean): typeof fetch {
  return async (url, init = {}) => {
    const headers = init.headers instanceof Headers ? init.headers : new Headers(init.headers);
    if (!hasKey) for (const name of ["authorization", "x-api-key", "x-goog-api-key", "api-key"]) headers.delete(name);

    const response = await network.request(url as string | URL, { ...init, headers }).catch((error) => {
      exchange.error = error;
      throw error;
    });
    const { statusCode: status } = response;
    exchange.status = status;
    exchange.headers = Object.fromEntries(Object.entries(response.headers).map(([name, value]) => [name, `${value}`]));

    const ok = status >= 200 && status < 300;
    if (!ok || !/event-?stream|ndjson/.test(exchange.headers["content-type"] ?? "")) exchange.body = "";

    const body = WITHOUT_BODY.includes(status) ? null : ReadableStream.from(watchBody(response.body, exchange, !ok));
    if (!body) await response.body.dump();
    return new Response(body as BodyInit | null, { status, headers: exchange.headers });
  };
}

async function* watchBody(
  body: AsyncIterable<Uint8Array>,
  exchange: Exchange,
  dropRest: boolean,
): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  const tail: Uint8Array[] = [];
  exchange.tail = tail;
  let bytes = 0;

  for await (const chunk of body) {
    for (let start = 0; start < chunk.length; start += STEP_BYTES) {
      await yieldToEventLoop();
      const step = chunk.subarray(start, start + STEP_BYTES);
      if (exchange.body !== undefined && bytes < KEPT_BODY_BYTES)
        exchange.body += decoder.decode(step, { stream: true });
      if (tail.push(step) > KEPT_STEPS) tail.shift();
      bytes += step.length;
      yield step;

      if (dropRest && bytes >= KEPT_BODY_BYTES) return;
      if (bytes > LONGEST_BODY_MEGABYTES * 1e6) {
        exchange.overrun = `${LONGEST_BODY_MEGABYTES} MB`;
        throw new Error(`The response is longer than ${exchange.overrun}.`);
      }
    }
  }
}
