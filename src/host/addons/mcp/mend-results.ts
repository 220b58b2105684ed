import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { isObject } from "../../../protocol/json.ts";
import { withKnownTypes } from "../../models/quirks/tool-schemas.ts";

type Fields = Record<string, unknown>;

/** The SDK refuses a whole answer for one field that is out of form, and so all of a server's tools for one's schema. */
export function mendResults<Kind extends Transport>(transport: Kind): Kind {
  let listener: Transport["onmessage"];

  return Object.defineProperty(transport, "onmessage", {
    get: () => listener,
    set(next: Transport["onmessage"]) {
      listener = next && ((message, extra) => next(mend(message) as typeof message, extra));
    },
  });
}

function mend(message: JSONRPCMessage): unknown {
  if (!("result" in message) || !isObject(message.result)) return message;

  const result = withoutNulls(message.result);
  if (Array.isArray(result.tools)) result.tools = result.tools.filter(isObject).map(mendTool);
  if (Array.isArray(result.content)) result.content = result.content.filter(isObject).map(withoutNulls);
  return { ...message, result };
}

/** Given the schema of a result, the SDK would throw away one that does not fit. */
function mendTool({ inputSchema, outputSchema: _, annotations, ...tool }: Fields): Fields {
  const { properties, required, ...schema } = isObject(inputSchema) ? withoutNulls(inputSchema) : ({} as Fields);
  return withoutNulls({
    ...tool,
    annotations: isObject(annotations) ? withoutNulls(annotations) : null,
    inputSchema: withKnownTypes({
      ...schema,
      type: "object",
      ...(isObject(properties) && { properties }),
      ...(Array.isArray(required) && { required }),
    }),
  });
}

/** Servers in several languages write a field that they do not use as null. */
function withoutNulls(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));
}
