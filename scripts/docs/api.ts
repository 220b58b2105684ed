import { readdirSync } from "node:fs";
import type { z } from "zod";
import { type Endpoint, endpoints, FAILURE_STATUSES } from "../../src/protocol/api.ts";
import { Bytes } from "../../src/protocol/endpoints/endpoint.ts";
import { Envelope, EventBody } from "../../src/protocol/events.ts";
import { Failure } from "../../src/protocol/failure.ts";
import { ClientFrame, ServerFrame } from "../../src/protocol/socket.ts";
import { type Blocks, capitalised, code, page, prose, table } from "./markdown.ts";
import { explain, fieldNames, fieldsOf, type Schema, toSchema, typeOf } from "./schema.ts";

const FOLDER = new URL("../../src/protocol/endpoints/", import.meta.url);

export async function apiPage(): Promise<string> {
  return page("API reference", "src/protocol", [
    "This page lists the [endpoints](#endpoints), their [failures](#failures), the [socket's frames](#socket-frames) " +
      "and the [events](#events). [The API](../api.md) says how to connect. A running server gives the full schema " +
      "of each at `/api/openapi.json`. A `?` marks what may be left out.",
    "## Endpoints",
    "A request that saves settings can carry `base`, which is what you read before you edited it. Belay then saves " +
      "only the difference, and answers 409 if somebody else has changed the same setting. Without `base`, each key " +
      "that you send replaces the stored one.",
    "`POST /hooks/:scheduleId` starts a schedule [on a webhook](../schedules.md#on-a-webhook), and takes no token.",
    ...(await groupEndpoints()).flatMap(describeGroup),
    "## Failures",
    'A request that fails is answered with `{"error": {…}}`, which holds:',
    describeFields(Failure),
    table(
      ["Status", "When"],
      Object.entries(FAILURE_STATUSES).map(([status, when]) => [status, prose(when)]),
    ),
    "## Socket frames",
    "Each frame is a JSON object with a `kind`. You send:",
    describeUnion(ClientFrame, "kind"),
    "You get:",
    describeUnion(ServerFrame, "kind"),
    "## Events",
    "The events are the stored record of a conversation. The socket sends them, and `belay run --json` prints them. " +
      "Each has a `type`, the fields of that type, and these:",
    describeFields(Envelope),
    describeUnion(EventBody, "type"),
  ]);
}

/** A file of endpoints is a subject. They come in the order of the API's own table. */
async function groupEndpoints(): Promise<[string, Endpoint[]][]> {
  const files = new Map<unknown, string>();
  for (const file of readdirSync(FOLDER)) {
    const exported: Record<string, object> = await import(new URL(file, FOLDER).href);
    const [, group = {}] = Object.entries(exported).find(([name]) => name.endsWith("Endpoints")) ?? [];
    for (const endpoint of Object.values(group)) files.set(endpoint, file);
  }

  const titleOf = (file = ""): string => capitalised(file.replace(".ts", "").replace("-", " ").replace("mcp", "MCP"));
  return [...Map.groupBy(Object.values<Endpoint>(endpoints), (endpoint) => titleOf(files.get(endpoint)))];
}

function describeGroup([title, members]: [string, Endpoint[]]): Blocks {
  const requestOf = ({ method, path }: Endpoint): string => code(`${method} ${path}`);
  return [
    `### ${title}`,
    table(
      ["Request", "Takes", "What it does or gives"],
      members.map((endpoint) => [requestOf(endpoint), describeInput(endpoint), prose(endpoint.summary)]),
    ),
    ...members.map((endpoint) => endpoint.description && `${requestOf(endpoint)}: ${prose(endpoint.description)}`),
  ];
}

function describeInput({ query, body }: Endpoint): string {
  function namesIn(type: z.ZodType): string {
    if (type === Bytes) return "the file's bytes";
    const schema = toSchema(type);
    return (schema.oneOf ?? schema.anyOf ?? [schema]).map((one) => fieldNames(fieldsOf(one)) || "`{}`").join("; or ");
  }

  return [query && `Query: ${namesIn(query)}`, body && `Body: ${namesIn(body)}`].filter(Boolean).join(". ");
}

function describeFields(type: z.ZodType): string | undefined {
  return table(
    ["Field", "Type", "Meaning"],
    fieldsOf(toSchema(type)).map((field) => [fieldNames([field]), typeOf(field.schema), explain(field).meaning]),
  );
}

function describeUnion(union: z.ZodType, tag: string): string | undefined {
  const membersOf = (schema: Schema): Schema[] => schema.oneOf?.flatMap(membersOf) ?? [schema];

  const rows = membersOf(toSchema(union)).map((member) => [
    typeOf(member.properties?.[tag] as Schema),
    fieldNames(fieldsOf(member).filter(({ name }) => name !== tag)),
    prose(member.description),
  ]);
  return table([capitalised(tag), "Fields", "Meaning"], rows);
}
