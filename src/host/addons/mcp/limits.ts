import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";

export const MAX_MESSAGE_MEGABYTES = 32;
/** Every tool's description and schema go with every request to the model. */
const MAX_TOOLS = 500;
const MAX_SCHEMA_CHARS = 100_000;

const NEWLINE = 0x0a;
const WAY_OUT = 'Name what you do not need in its "disabledTools".';

/** Throws unless the tools that are switched on are within the limits. */
export function checkTools(tools: ListedTool[], disabled: string[]): void {
  const skipped = new Set(disabled);
  const offered = tools.filter(({ name }) => !skipped.has(name));
  if (offered.length > MAX_TOOLS) {
    throw new Error(`It offers ${offered.length} tools, and a server may have ${MAX_TOOLS}. ${WAY_OUT}`);
  }

  for (const { name, inputSchema } of offered) {
    if (!isNestedTooDeeply(inputSchema) && JSON.stringify(inputSchema).length <= MAX_SCHEMA_CHARS) continue;
    const limits = `${MAX_SCHEMA_CHARS.toLocaleString("en")} characters or ${MAX_NESTING} levels`;
    throw new Error(`The schema of its tool ${name.slice(0, 100)} has more than ${limits}. ${WAY_OUT}`);
  }
}

/** Breaks off a remote server's response at the limit. An event stream may last for ever, so there each line counts. */
export function limitResponse(response: Response): Response {
  const isStream = response.headers.get("content-type")?.includes("event-stream");
  let bytes = 0;

  const body = response.body?.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        const lineEnd = isStream ? chunk.lastIndexOf(NEWLINE) : -1;
        bytes = lineEnd === -1 ? bytes + chunk.length : chunk.length - lineEnd;
        if (bytes > MAX_MESSAGE_MEGABYTES * 2 ** 20) {
          throw new Error(`It sent a message of more than ${MAX_MESSAGE_MEGABYTES} MB.`);
        }
        controller.enqueue(chunk);
      },
    }),
  );
  return body ? new Response(body, response) : response;
}
