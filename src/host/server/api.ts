import { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { type Context, Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { z } from "zod";
import {
  type Endpoint,
  type EndpointName,
  ErrorReply,
  endpoints,
  FAILURE_STATUSES,
  MAX_BODY_BYTES,
} from "../../protocol/api.ts";
import { WINDOW_HEADER } from "../../protocol/caller.ts";
import { type ByteStream, Bytes } from "../../protocol/endpoints/endpoint.ts";
import { BelayError, type Failure, notFound, toFailure, usageError } from "../../protocol/failure.ts";
import { isNestedTooDeeply, MAX_NESTING } from "../../protocol/nesting.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { ClientFrame, ServerFrame } from "../../protocol/socket.ts";
import { invalidInput } from "../base/config/invalid-input.ts";
import type { Host } from "../host.ts";
import { type Access, bearerToken, checkToken } from "./access.ts";
import { createHandlers } from "./handlers.ts";
import type { PreviewKeys } from "./preview-keys.ts";

/** Whatever a file holds, no browser takes it for a page or a script. */
const DOWNLOAD = { "Content-Type": "application/octet-stream", "Content-Disposition": "attachment" };

const MAX_WEBHOOK_BYTES = 2 ** 20;
const LINGER_MS = 2000;
const MAX_BODY_VALUES = 50_000;

/** Everything under `/api` but the socket, and the schedules' webhooks. */
export function createApi(host: Host, access: Access, version: string, previewKeys: PreviewKeys): Hono {
  const api = new Hono();

  api.use("/api/*", async (context, next) => {
    context.header("Cache-Control", "no-store");
    const refusal = checkToken(access, bearerToken(context.req.header("Authorization")));
    if (!refusal) return next();

    context.header("WWW-Authenticate", "Bearer");
    return replyWithFailure(context, refusal, 401);
  });

  const handlers = createHandlers(host, previewKeys);
  for (const [name, endpoint] of Object.entries<Endpoint>(endpoints)) {
    const handle = handlers[name as EndpointName] as (request: unknown, window?: string) => object | Promise<object>;
    if (endpoint.body && endpoint.body !== Bytes) api.on(endpoint.method, endpoint.path, limitBody(endpoint));

    api.on(endpoint.method, endpoint.path, async (context) => {
      // Hono answers HEAD by dropping the body of a GET, which would leave the file open.
      if (endpoint.reply === Bytes && context.req.method === "HEAD") return context.body(null, 405, { Allow: "GET" });

      const reply = await handle(await readRequest(context, endpoint), context.req.header(WINDOW_HEADER));
      return endpoint.reply === Bytes ? context.body((reply as ByteStream).stream, 200, DOWNLOAD) : context.json(reply);
    });
  }

  // A webhook has no token. Its signature is what lets it in.
  api.post("/hooks/:scheduleId", limitBody({ maxBodyBytes: MAX_WEBHOOK_BYTES }), async (context) => {
    const { req } = context;
    const delivery = { headers: req.header(), body: Buffer.from(await req.arrayBuffer()) };
    const isNew = (await host.schedules()).takeWebhook(req.param("scheduleId"), delivery);
    return context.json({ accepted: true, repeated: !isNew }, isNew ? 202 : 200);
  });

  api.get("/api/openapi.json", (context) => context.json(describeApi(version)));
  api.all("/api/*", ({ req }) => {
    throw notFound(say("system.noEndpoint", { method: req.method, path: req.path }), "See /api/openapi.json.");
  });

  api.onError((error, context) => {
    const unforeseen = !(error instanceof BelayError) && !context.req.raw.signal.aborted;
    if (unforeseen) host.log.error({ err: error, path: context.req.path }, "request failed");

    const failure = toFailure(error);
    if (statusOf(failure) === 500 && !context.req.raw.signal.aborted) host.diagnostics.report(failure);
    if (failure.code === "TOO_LARGE") return refuseLargeBody(context, failure);
    return replyWithFailure(context, failure, statusOf(failure));
  });
  return api;
}

export function replyWithFailure(context: Context, error: Failure, status: ContentfulStatusCode): Response {
  return context.json({ error } satisfies ErrorReply, status);
}

function statusOf({ code, layer }: Failure): ContentfulStatusCode {
  if (code === "NOT_FOUND") return 404;
  if (code === "UNAUTHORIZED") return 401;
  if (code === "TOO_MANY") return 429;
  if (code === "OUT_OF_BOUNDS") return 403;
  if (code === "BUSY" || code === "CONFLICT") return 409;
  if (layer === "usage" || layer === "config") return 400;
  return layer === "provider" ? 502 : 500;
}

/**
 * The rest of the body is never read, so the connection must close. The whole reply goes out at once, but its stream
 * ends late: closing under a sender that is still writing would reset the connection before the reply is read.
 */
function refuseLargeBody(context: Context, error: Failure): Response {
  const bytes = Buffer.from(JSON.stringify({ error } satisfies ErrorReply));
  async function* linger(): AsyncIterable<Uint8Array> {
    yield bytes;
    await setTimeout(LINGER_MS, undefined, { ref: false });
  }

  const headers = { "Content-Type": "application/json", "Content-Length": String(bytes.length), Connection: "close" };
  return context.body(Readable.toWeb(Readable.from(linger())) as ReadableStream, 413, headers);
}

function limitBody({ maxBodyBytes = MAX_BODY_BYTES }: Pick<Endpoint, "maxBodyBytes">): MiddlewareHandler {
  const limit = bodyLimit({
    maxSize: maxBodyBytes,
    onError() {
      throw usageError("TOO_LARGE", say("system.requestTooLarge", { limit: maxBodyBytes / 2 ** 20 }));
    },
  });
  // Hono's check turns every body into a web stream, which is slow. Node holds a sender to the length that it declares.
  return (context, next) =>
    Number(context.req.header("Content-Length")) <= maxBodyBytes ? next() : limit(context, next);
}

async function readRequest({ req }: Context, { params, query, body }: Endpoint): Promise<unknown> {
  return {
    params: params && parse(params, req.param()),
    query: query && parse(query, req.query()),
    body: body === Bytes ? readBytes(req.raw) : body && parse(body, parseJson(await req.text())),
  };
}

/** Millions of tiny values fit in a body, and would keep the host busy for seconds. */
function parseJson(text: string): unknown {
  let isInString = false;
  let values = 0;
  for (let index = 0; index < text.length; index++) {
    const sign = text[index];
    if (sign === "\\") index++;
    else if (sign === '"') isInString = !isInString;
    else if (!isInString && (sign === "," || sign === "[" || sign === "{") && ++values > MAX_BODY_VALUES) {
      throw invalid(say("system.tooManyValues", { limit: MAX_BODY_VALUES.toLocaleString("en") }));
    }
  }

  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw invalid(say("system.notJson"));
  }
  if (isNestedTooDeeply(value)) throw invalid(say("system.bodyTooDeep", { limit: MAX_NESTING }));
  return value;
}

function readBytes({ body, headers }: Request): ByteStream {
  const length = headers.get("Content-Length");
  return { stream: body ?? new Blob().stream(), sizeBytes: length === null ? undefined : Number(length) };
}

function parse(schema: z.ZodType, input: unknown): unknown {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;
  throw invalidInput(result.error.issues);
}

function invalid(message: Text): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message });
}

/** The OpenAPI document for the `endpoints` table. */
function describeApi(version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, endpoint] of Object.entries<Endpoint>(endpoints)) {
    const path = endpoint.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [endpoint.method.toLowerCase()]: describeEndpoint(name, endpoint) };
  }

  const statuses = Object.entries(FAILURE_STATUSES).map(([status, when]) => `- ${status}: ${when}`);
  return {
    openapi: "3.1.0",
    info: { title: "Belay", version },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: { ClientFrame: describeType(ClientFrame, "input"), ServerFrame: describeType(ServerFrame, "output") },
      responses: { Failure: { description: statuses.join("\n"), content: describeContent(ErrorReply, "output") } },
    },
  };
}

function describeEndpoint(operationId: string, { summary, description, params, query, body, reply }: Endpoint): object {
  return {
    operationId,
    summary,
    description,
    parameters: [...describeParameters(params, "path"), ...describeParameters(query, "query")],
    requestBody: body && { required: true, content: describeContent(body, "input") },
    responses: {
      200: { description: "Success", content: describeContent(reply, "output") },
      default: { $ref: "#/components/responses/Failure" },
    },
  };
}

function describeParameters(parameters: z.ZodObject | undefined, place: "path" | "query"): object[] {
  if (!parameters) return [];

  const { properties = {}, required = [] } = z.toJSONSchema(parameters);
  const entries = Object.entries(properties);
  return entries.map(([name, schema]) => ({ name, in: place, required: required.includes(name), schema }));
}

function describeContent(type: z.ZodType, io: "input" | "output"): object {
  if (type === Bytes) return { "application/octet-stream": {} };
  return { "application/json": { schema: describeType(type, io) } };
}

function describeType(type: z.ZodType, io: "input" | "output"): object {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, { io });
  return schema;
}
