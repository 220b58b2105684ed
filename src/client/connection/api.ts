import { create } from "zustand";
import type { EndpointName, ErrorReply, ReplyOf, RequestOf } from "../../protocol/api.ts";
import type { Failure } from "../../protocol/failure.ts";
import { t } from "../text/translate.ts";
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

class ApiError extends Error {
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
  const { method, path } = protocol.endpoints[name];
  const { params, query, body } = (given[0] ?? {}) as Parts;

  const filled = path.replace(/:(\w+)/g, (_, key: string) => encodeURIComponent(params?.[key] ?? ""));
  const url = new URL(filled, location.origin);
  for (const [key, value] of Object.entries(query ?? {})) {
    if (value !== undefined) url.searchParams.set(key, String(value));
  }

  const headers = new Headers({ authorization: `Bearer ${readToken()}` });
  if (body !== undefined) headers.set("content-type", "application/json");

  const response = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError({
      layer: "host",
      code: "UNREACHABLE",
      message: t("connection.unreachable"),
      hint: t("connection.unreachableHint"),
    });
  });
  if (response.ok) return response.json();

  if (response.status === 401) useRefused.setState(true);
  const reply: Partial<ErrorReply> = await response.json().catch(() => ({}));
  const message = t("connection.badReply", { status: response.status });
  throw new ApiError(reply.error ?? { layer: "host", code: "BAD_REPLY", message });
}
