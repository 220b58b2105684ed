import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { z } from "zod";
import { type Endpoint, type EndpointName, type ErrorReply, endpoints, MAX_BODY_BYTES } from "../../protocol/api.ts";
import { BelayError, type Failure, toFailure } from "../../protocol/failure.ts";
import type { Host } from "../host.ts";
import { type Access, bearerToken, checkToken } from "./access.ts";
import { createHandlers } from "./handlers.ts";
import { describeApi } from "./openapi.ts";

/** Everything under `/api` but the socket. */
export function createApi(host: Host, access: Access, version: string): Hono {
  const api = new Hono();

  api.use("/api/*", async (context, next) => {
    context.header("Cache-Control", "no-store");
    const refusal = checkToken(access, bearerToken(context.req.header("Authorization")));
    if (!refusal) return next();

    context.header("WWW-Authenticate", "Bearer");
    return replyWithFailure(context, refusal.failure, refusal.status);
  });
  api.use("/api/*", bodyLimit({ maxSize: MAX_BODY_BYTES, onError: refuseLargeBody }));

  const handlers = createHandlers(host);
  for (const [name, endpoint] of Object.entries<Endpoint>(endpoints)) {
    const handle = handlers[name as EndpointName] as (request: unknown) => object | Promise<object>;
    api.on(endpoint.method, endpoint.path, async (context) => {
      return context.json(await handle(await readRequest(context, endpoint)));
    });
  }

  api.get("/api/openapi.json", (context) => context.json(describeApi(version)));
  api.all("/api/*", ({ req }) => {
    const message = `The API has no ${req.method} ${req.path}.`;
    throw new BelayError({ layer: "usage", code: "NOT_FOUND", message, hint: "See /api/openapi.json." });
  });

  api.onError((error, context) => {
    if (!(error instanceof BelayError)) host.log.error({ err: error, path: context.req.path }, "request failed");
    const failure = toFailure(error);
    return replyWithFailure(context, failure, statusOf(failure));
  });
  return api;
}

export function replyWithFailure(context: Context, error: Failure, status: ContentfulStatusCode): Response {
  return context.json({ error } satisfies ErrorReply, status);
}

function statusOf({ code, layer }: Failure): ContentfulStatusCode {
  if (code === "NOT_FOUND") return 404;
  if (code === "BUSY" || code === "CONFLICT") return 409;
  if (layer === "usage" || layer === "config") return 400;
  return layer === "provider" ? 502 : 500;
}

function refuseLargeBody(context: Context): Response {
  const message = `The request is larger than ${MAX_BODY_BYTES / 2 ** 20} MiB.`;
  // The rest of the body is never read, so the connection cannot carry another request.
  context.header("Connection", "close");
  return replyWithFailure(context, { layer: "usage", code: "TOO_LARGE", message }, 413);
}

async function readRequest({ req }: Context, { params, query, body }: Endpoint): Promise<unknown> {
  const readBody = (): Promise<unknown> =>
    req.json().catch(() => {
      throw invalid("The request's body is not JSON.");
    });

  return {
    params: params && parse(params, req.param(), "path"),
    query: query && parse(query, req.query(), "query"),
    body: body && parse(body, await readBody(), "body"),
  };
}

function parse(schema: z.ZodType, input: unknown, part: string): unknown {
  const result = schema.safeParse(input);
  if (result.success) return result.data;

  const problems = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => `${[part, ...path].join(".")}: ${message}`);
  throw invalid(`${problems.join("; ").slice(0, 1000)}.`);
}

function invalid(message: string): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message });
}
