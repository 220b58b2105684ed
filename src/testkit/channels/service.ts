import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type Server } from "node:http";
import { text } from "node:stream/consumers";
import { listen } from "../../host/base/listen.ts";

export interface Call {
  url: URL;
  headers: IncomingHttpHeaders;
  raw: string;
  // biome-ignore lint/suspicious/noExplicitAny: whatever the product sent
  body: any;
  /** Fires if the caller goes away. */
  gone: AbortSignal;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  body?: unknown;
}

/** What a send meets in place of success. `hang` and `cut` take the message, and never say so. */
export type Fault = Reply | "hang" | "cut";

/** A hosted service on loopback. By itself it is a webhook's receiver. */
export class Service implements AsyncDisposable {
  url = "";
  /** The sends that it took, and all that were tried. */
  readonly taken: Call[] = [];
  readonly tries: Call[] = [];
  /** One for each of the next sends. */
  readonly faults: Fault[] = [];

  protected readonly server: Server = createServer(async (request, response) => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const raw = await text(request).catch(() => undefined);
    if (raw === undefined) return;

    const url = new URL(request.url ?? "", this.url);
    const reply = await this.answer({
      url,
      headers: request.headers,
      raw,
      body: raw && JSON.parse(raw),
      gone: gone.signal,
    });
    if (reply === "cut") response.destroy();
    else if (reply !== "hang") response.writeHead(reply.status ?? 200, reply.headers).end(JSON.stringify(reply.body));
  });

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listen(this.server, "127.0.0.1", {})}`;
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, "close");
  }

  protected answer(call: Call): Fault | Promise<Fault> {
    return this.send(call, () => ({ body: { id: crypto.randomUUID() } }));
  }

  protected send(call: Call, take: () => Reply): Fault {
    this.tries.push(call);
    const fault = this.faults.shift();
    if (typeof fault === "object") return fault;

    this.taken.push(call);
    const reply = take();
    return fault ?? reply;
  }
}
