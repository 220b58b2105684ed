import {
  type Endpoint,
  type EndpointName,
  ErrorReply,
  endpoints,
  type ReplyOf,
  type RequestOf,
} from "../protocol/api.ts";
import { type ByteStream, Bytes } from "../protocol/endpoints/endpoint.ts";
import { BelayError, type Failure } from "../protocol/failure.ts";

/** One function for each endpoint: `api.sendMessage({ params: { conversationId }, body: { text } })`. */
export type ApiClient = { [Name in EndpointName]: (request?: Partial<RequestOf<Name>>) => Promise<ReplyOf<Name>> };

export interface ServerAddress {
  origin: string;
  token: string;
}

export class ApiError extends BelayError {
  readonly status: number;

  constructor(status: number, failure: Failure) {
    super(failure);
    this.status = status;
  }
}

interface AnyRequest {
  params?: Record<string, string>;
  query?: Record<string, unknown>;
  body?: unknown;
}

/** Every reply is checked against its schema, and a refusal rejects with an `ApiError`. */
export function createApiClient(address: () => ServerAddress): ApiClient {
  const calls = Object.entries<Endpoint>(endpoints).map(([name, endpoint]) => [
    name,
    (request: AnyRequest = {}) => callEndpoint(address(), endpoint, request),
  ]);
  return Object.fromEntries(calls) as ApiClient;
}

async function callEndpoint(address: ServerAddress, endpoint: Endpoint, request: AnyRequest): Promise<unknown> {
  const path = endpoint.path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(request.params?.[name] ?? ""));
  const url = new URL(path, address.origin);
  for (const [name, value] of Object.entries(request.query ?? {})) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }

  const raw = endpoint.body === Bytes;
  const type = raw ? "application/octet-stream" : "application/json";
  const init = {
    method: endpoint.method,
    headers: { authorization: `Bearer ${address.token}`, "content-type": type },
    body: raw ? (request.body as ByteStream).stream : JSON.stringify(request.body),
    duplex: "half" as const,
  };
  const response = await fetch(url, init);
  if (response.ok && endpoint.reply === Bytes) return { stream: response.body };

  const reply = await response.json();
  if (!response.ok) throw new ApiError(response.status, ErrorReply.parse(reply).error);
  return endpoint.reply.parse(reply);
}
