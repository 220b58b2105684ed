import { z } from "zod";
import { type Endpoint, ErrorReply, endpoints } from "../../protocol/api.ts";
import { Bytes } from "../../protocol/endpoints/endpoint.ts";

/** The OpenAPI document for the `endpoints` table. */
export function describeApi(version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [name, endpoint] of Object.entries<Endpoint>(endpoints)) {
    const path = endpoint.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = { ...paths[path], [endpoint.method.toLowerCase()]: describeEndpoint(name, endpoint) };
  }

  return {
    openapi: "3.1.0",
    info: { title: "Belay", version },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: { Failure: { description: "What went wrong", content: describeContent(ErrorReply, "output") } },
    },
  };
}

function describeEndpoint(operationId: string, { summary, params, query, body, reply }: Endpoint): object {
  return {
    operationId,
    summary,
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
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema,
  }));
}

function describeContent(type: z.ZodType, io: "input" | "output"): object {
  if (type === Bytes) return { "application/octet-stream": {} };

  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, { io });
  return { "application/json": { schema } };
}
