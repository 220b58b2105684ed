import { create } from "zustand";
import type { EndpointName, ErrorReply, ReplyOf, RequestOf } from "../../../protocol/api.ts";
import type { Failure } from "../../../protocol/failure.ts";
import { t } from "../../text/translate.ts";
import { readToken } from "./identity.ts";
import { protocol } from "./protocol.ts";

interface Parts {
  params?: Record<string, string>;
  query?: Record<string, string | number | undefined>;
  body?: unknown;
}

type Arguments<Name extends EndpointName> = unknown extends RequestOf<Name> ? [] : [request: RequestOf<Name>];

/** True once the server has refused the token. */
export const useRefused = create<boolean>(() => false);

export class ApiError extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

export function failureOf(error: unknown): Failure {
  return error instanceof ApiError ? error.failure : { layer: "host", code: "INTERNAL", message: String(error) };
}

export async function call<Name extends EndpointName>(name: Name, ...given: Arguments<Name>): Promise<ReplyOf<Name>> {
  return (await request(name, ...given)).json();
}

/** Like `call`, for a reply that is not JSON. */
export async function request<Name extends EndpointName>(name: Name, ...given: Arguments<Name>): Promise<Response> {
  const { body, ...parts } = (given[0] ?? {}) as Parts;
  const headers = new Headers({ authorization: `Bearer ${readToken()}` });
  const { stream } = (body ?? {}) as { stream?: unknown };
  // Browsers stream a request's body only over HTTP/2.
  const bytes = stream instanceof ReadableStream ? await new Response(stream).blob() : undefined;
  if (body !== undefined) headers.set("content-type", bytes ? "application/octet-stream" : "application/json");

  const { method } = protocol.endpoints[name];
  const response = await fetch(addressOf(name, parts), { method, headers, body: bytes ?? JSON.stringify(body) }).catch(
    () => {
      throw unreachable();
    },
  );
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  return response;
}

export function addressOf(name: EndpointName, { params, query }: Parts): URL {
  const { path } = protocol.endpoints[name];
  const filled = path.replace(/:(\w+)/g, (_, key: string) => encodeURIComponent(params?.[key] ?? ""));
  const url = new URL(filled, location.origin);
  for (const [key, value] of Object.entries(query ?? {})) {
    if (value !== undefined) url.searchParams.set(key, String(value));
  }
  return url;
}

export function unreachable(): ApiError {
  const message = t("connection.unreachable");
  return new ApiError({ layer: "host", code: "UNREACHABLE", message, hint: t("connection.unreachableHint") });
}

export function refusal(status: number, reply: Partial<ErrorReply> | null): ApiError {
  if (status === 401) useRefused.setState(true);
  const message = t("connection.badReply", { status });
  return new ApiError(reply?.error ?? { layer: "host", code: "BAD_REPLY", message });
}
