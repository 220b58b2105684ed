import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { type Endpoint, ErrorReply } from "../../protocol/api.ts";
import { WINDOW_HEADER } from "../../protocol/caller.ts";
import { type ByteStream, Bytes } from "../../protocol/endpoints/endpoint.ts";
import { BelayError, type Failure } from "../../protocol/failure.ts";

export interface ServerAddress {
  origin: string;
  token: string;
}

export interface AnyRequest {
  params?: Record<string, string>;
  query?: Record<string, unknown>;
  body?: unknown;
  /** Of the caller that the request speaks for. */
  window?: string;
}

export class ApiError extends BelayError {
  readonly status: number;

  constructor(status: number, failure: Failure) {
    super(failure);
    this.status = status;
  }
}

/** A refusal rejects with an `ApiError`. It has an agent of its own, so that no proxy ever sees the token. */
export async function callEndpoint(address: ServerAddress, endpoint: Endpoint, parts: AnyRequest): Promise<unknown> {
  const path = endpoint.path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(parts.params?.[name] ?? ""));
  const url = new URL(path, address.origin);
  for (const [name, value] of Object.entries(parts.query ?? {})) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }

  const bytes = endpoint.body === Bytes ? (parts.body as ByteStream) : undefined;
  const headers = {
    authorization: `Bearer ${address.token}`,
    "content-type": bytes ? "application/octet-stream" : "application/json",
    ...(parts.window && { [WINDOW_HEADER]: parts.window }),
    ...(bytes?.sizeBytes !== undefined && { "content-length": bytes.sizeBytes }),
  };
  const sending = request(url, { method: endpoint.method, headers, agent: false });
  if (bytes)
    Readable.from(bytes.stream)
      .on("error", (error) => sending.destroy(error))
      .pipe(sending);
  else sending.end(JSON.stringify(parts.body));

  const [response] = (await once(sending, "response")) as [IncomingMessage];
  // A refusal may come, and the connection close, before all is sent.
  sending.on("error", () => {});
  const { statusCode = 0 } = response;
  if (statusCode !== 200) throw new ApiError(statusCode, ErrorReply.parse(await json(response)).error);
  return endpoint.reply === Bytes ? { stream: Readable.toWeb(response) } : json(response);
}
