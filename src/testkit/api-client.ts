import {
  type Endpoint,
  type EndpointName,
  ErrorReply,
  endpoints,
  type ReplyOf,
  type RequestOf,
} from "../protocol/api.ts";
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

  const response = await fetch(url, {
    method: endpoint.method,
    headers: { authorization: `Bearer ${address.token}`, "content-type": "application/json" },
    body: JSON.stringify(request.body),
  });
  const reply = await response.json();
  if (!response.ok) throw new ApiError(response.status, ErrorReply.parse(reply).error);
  return endpoint.reply.parse(reply);
}
