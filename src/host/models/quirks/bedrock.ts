import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { BedrockRuntimeClient } from "@aws-sdk/client-bedrock-runtime";

// Pi's adapter takes no `fetch`, and keeps its client to itself. Left alone, that client would retry outside the budget
// and read a reply of any size. So each is given Belay's connection as it sends, known by the request's signal.

interface SdkRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  headers: Record<string, string>;
  body: BodyInit;
}

const NO_RETRIES = { retry: (next: (args: unknown) => unknown, args: unknown): unknown => next(args) };

const senders = new WeakMap<object, typeof fetch>();
const { send } = BedrockRuntimeClient.prototype;

export function sendThrough(sender: typeof fetch, signal: AbortSignal): void {
  senders.set(signal, sender);
}

function sendOnce(this: BedrockRuntimeClient, command: unknown, options: { abortSignal: AbortSignal }): unknown {
  const signal = options.abortSignal;
  const sender = senders.get(signal);
  if (!sender) throw new Error("A request to Bedrock has no connection of Belay's.");

  async function handle({ method, protocol, hostname, port, path, body, ...request }: SdkRequest): Promise<unknown> {
    const { host: _host, "content-length": _length, ...headers } = request.headers;
    const url = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}`;
    const response = await (sender as typeof fetch)(url, { method, headers, body, signal });
    const stream = Readable.from((response.body as ReadableStream | null) ?? [], { objectMode: false });
    return { response: { statusCode: response.status, headers: Object.fromEntries(response.headers), body: stream } };
  }

  Object.assign(this.config, { requestHandler: { handle }, retryStrategy: async () => NO_RETRIES });
  return Reflect.apply(send, this, [command, options]);
}

Object.assign(BedrockRuntimeClient.prototype, { send: sendOnce });
