import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { on } from "node:events";
import type { LookupFunction } from "node:net";
import type { Dispatcher } from "undici";
import { messageOf } from "../../protocol/failure.ts";
import { PhrasedError, say } from "../../protocol/phrases/say.ts";
import { isLoopback } from "../sandbox/boundary/hosts.ts";
import { readProxies } from "../sandbox/network/upstream.ts";

/** Connections to providers. */
export interface Network {
  /** Follows no redirect, which would carry a key elsewhere, and sets no limit on silence: the caller does. */
  fetch(url: string | URL, init: RequestInit): Promise<Response>;
  /** The same for a request that is made at every step. It costs half as much, and asks for no compression. */
  request(url: string | URL, init: RequestInit): Promise<Dispatcher.ResponseData>;
  socket(url: string, signal: AbortSignal): Promise<Socket>;
  close(): Promise<void>;
}

/** A WebSocket that carries text. */
interface Socket extends Disposable {
  /** It ends when the other side closes, and throws if the connection breaks or has gone dead. */
  frames: AsyncIterable<string>;
  send(text: string): void;
}

const PING_MS = 30_000;
const PONGS = "undici:websocket:pong";

let loaded: Promise<typeof import("undici")> | undefined;

function loadUndici(): Promise<typeof import("undici")> {
  // In a bundle, a CommonJS module has only its default export, which undici's types describe in part.
  loaded ??= import("undici").then((module) => module.default as unknown as typeof import("undici"));
  return loaded;
}

/**
 * Node compiles a second undici, its own, once a library names one of these globals. Call it before they load. The
 * classes come from their own files, so that the HTTP client is loaded only for the first request.
 */
export async function shareUndici(): Promise<void> {
  // This one first: it sets up a converter that request.js takes for granted.
  const { Response } = (await import("undici/lib/web/fetch/response.js")).default;
  const { Request } = (await import("undici/lib/web/fetch/request.js")).default;
  const { Headers } = (await import("undici/lib/web/fetch/headers.js")).default;
  const { FormData } = (await import("undici/lib/web/fetch/formdata.js")).default;
  const { CloseEvent } = (await import("undici/lib/web/websocket/events.js")).default;
  const fetch: typeof import("undici").fetch = async (...args) => (await loadUndici()).fetch(...args);

  for (const [name, value] of Object.entries({ fetch, Headers, Request, Response, FormData, CloseEvent })) {
    // Replacing it in place would load the one that is replaced.
    Reflect.deleteProperty(globalThis, name);
    Reflect.set(globalThis, name, value);
  }
}

/** `lookup` stands in for the system's resolver. */
export function openNetwork(env: NodeJS.ProcessEnv, userAgent: string, lookup?: LookupFunction): Network {
  const limits = { headersTimeout: 0, bodyTimeout: 0, ...(lookup && { connect: { lookup } }) };
  let direct: Dispatcher | undefined;
  let proxied: Dispatcher | undefined;

  async function dispatcherFor(url: URL): Promise<Dispatcher> {
    const undici = await loadUndici();
    if (isLoopback(url)) {
      direct ??= new undici.Agent(limits);
      return direct;
    }

    proxied ??= new undici.EnvHttpProxyAgent({ ...limits, ...readProxies(env) });
    return proxied;
  }

  function headersOf({ headers }: RequestInit): Record<string, string> {
    return {
      ...Object.fromEntries(headers instanceof Headers ? headers : new Headers(headers)),
      "user-agent": userAgent,
    };
  }

  return {
    async fetch(url, init) {
      const undici = await loadUndici();
      const dispatcher = await dispatcherFor(new URL(url));
      const options = { ...init, headers: headersOf(init), redirect: "manual", dispatcher };
      return (await undici.fetch(url, options as Parameters<typeof undici.fetch>[1])) as unknown as Response;
    },

    async request(address, init) {
      const url = new URL(address);
      const { method = "GET", signal } = init;
      const headers = { ...headersOf(init), "accept-encoding": "identity" };
      const body = typeof init.body === "string" || !init.body ? init.body : await new Response(init.body).bytes();

      const dispatcher = await dispatcherFor(url);
      return dispatcher.request({ origin: url.origin, path: url.pathname + url.search, method, headers, body, signal });
    },

    async socket(url, signal) {
      const { WebSocket, ping } = await loadUndici();
      const socket = new WebSocket(url, { dispatcher: await dispatcherFor(new URL(url)) });
      const broken = new AbortController();
      socket.addEventListener("error", () => broken.abort(new PhrasedError(say("models.connectionBroke"))));

      // After a sleep or a change of network, only silence shows that the other side is gone.
      let isAnswered = false;
      socket.addEventListener("open", () => (isAnswered = true));
      const onPong = (pong: unknown): unknown => (isAnswered ||= (pong as { websocket: unknown }).websocket === socket);
      subscribe(PONGS, onPong);
      const timer = setInterval(() => {
        if (!isAnswered) return broken.abort(new PhrasedError(say("models.connectionSilent")));
        isAnswered = false;
        ping(socket);
      }, PING_MS);

      const events = on(socket, "message", { close: ["close"], signal: AbortSignal.any([signal, broken.signal]) });
      return {
        frames: (async function* () {
          for await (const [{ data }] of events) yield String(data);
        })(),
        send: (text) => socket.send(text),
        [Symbol.dispose]() {
          clearInterval(timer);
          unsubscribe(PONGS, onPong);
          socket.close();
        },
      };
    },

    async close() {
      await Promise.all([direct?.destroy(), proxied?.destroy()]);
    },
  };
}

/** Undici says only "fetch failed", and keeps the reason in a chain of causes. */
export function rootCause(error: unknown): string {
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner instanceof Error ? rootCause(inner) : messageOf(error);
}
