import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { CallToolResult, ContentBlock, Tool as ListedTool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";
import { IMAGE_TYPES, readImage } from "../../tools/files/image.ts";
import { cutOutput, makeRoom } from "../../tools/output.ts";
import type { Execution, Outcome, Tool, ToolContext } from "../../tools/tool.ts";
import { ToolError } from "../../tools/tool.ts";
import type { Connection } from "./connection.ts";
import { nameTools } from "./names.ts";

const MAX_SAVED_FILES = 100;

const MAX_DESCRIPTION_CHARS = 4000;
const MAX_SUMMARY_CHARS = 200;
const CANCELED = "Stopped. The server was told to cancel the call, which may have run in part or in full.";

const Arguments = z.record(z.string(), z.unknown());
type Arguments = z.infer<typeof Arguments>;

/** A server's tools as they stand now. */
export function toolsOf(connection: Connection): Tool<Arguments>[] {
  const { name, disabledTools } = connection.server;
  const listed = new Map(connection.tools.map((tool) => [tool.name, tool]));

  return [...nameTools(name, [...listed.keys()])]
    .filter(([own]) => !disabledTools.includes(own))
    .map(([own, offered]) => createTool(connection, listed.get(own) as ListedTool, offered));
}

function createTool(connection: Connection, listed: ListedTool, name: string): Tool<Arguments> {
  const server = connection.server.name;

  async function run(args: Arguments, { boundary, images }: ToolContext, execution: Execution): Promise<Outcome> {
    try {
      const result = await connection.call(listed.name, args, execution);
      const redact = (text: string): string => connection.redact(text);
      const { id, maxBytes } = execution;
      return await toOutcome(result, { folder: boundary.own.output, id, maxBytes, images, redact });
    } catch (error) {
      if (execution.signal.aborted && !(error instanceof ToolError)) return { state: "canceled", text: CANCELED };
      throw error;
    }
  }

  return {
    name,
    category: "mcp",
    description: shorten(listed.description || listed.title || listed.name, MAX_DESCRIPTION_CHARS),
    parameters: Arguments,
    schema: flatten(listed.inputSchema),
    describe: (args) => (Object.keys(args).length > 0 ? shorten(JSON.stringify(args), MAX_SUMMARY_CHARS) : ""),
    plan: (args, context) => ({
      target: `${server}/${listed.name}`,
      needs: [{ kind: "mcp", args, hints: listed.annotations }],
      prepare: async () => ({
        preview: { kind: "arguments", provider: server, json: JSON.stringify(args, null, 2) },
        run: (execution) => run(args, context, execution),
      }),
    }),
  };
}

/** Providers refuse a whole request over one schema with no `properties`, or with alternatives at its top. */
function flatten({ anyOf, oneOf, allOf, ...schema }: Record<string, unknown>): Record<string, unknown> {
  const parts = [anyOf, oneOf, allOf, schema].flat() as ({ properties?: object } | undefined)[];
  return { ...schema, properties: Object.assign({}, ...parts.map((part) => part?.properties)) };
}

function shorten(text: string, maxChars: number): string {
  return text.length > maxChars ? `${text.slice(0, maxChars).toWellFormed()}…` : text;
}

interface Destination {
  /** `boundary.own.output`. */
  folder: string;
  id: string;
  maxBytes?: number;
  /** Whether the model can see images. */
  images: boolean;
  redact(text: string): string;
}

/** Binary content is saved where the model can read it, and the first image is also shown. */
async function toOutcome(
  result: CallToolResult,
  { folder, id, maxBytes, images, redact }: Destination,
): Promise<Outcome> {
  const { content = [], structuredContent, isError } = result;
  let image: Outcome["image"];
  let savedFiles = 0;

  async function save(base64: string, place: number): Promise<string> {
    if (++savedFiles > MAX_SAVED_FILES) return `Left out: a result may have ${MAX_SAVED_FILES} files.`;

    const { fileTypeFromBuffer } = await import("file-type");
    const bytes = Buffer.from(base64, "base64");
    const { ext = "bin", mime = "binary data" } = (await fileTypeFromBuffer(bytes)) ?? {};
    const path = join(folder, `${id}-${place}.${ext}`);
    await makeRoom(folder);
    await writeFile(path, bytes, { flag: "wx", mode: 0o600 });
    if (image || !IMAGE_TYPES.includes(mime)) return `Saved ${path} (${mime}, ${bytes.length} bytes).`;

    await using file = await open(path);
    const read = await readImage(file, path, mime, images);
    image = read.image;
    return read.text;
  }

  async function describe(block: ContentBlock, place: number): Promise<string> {
    const saved = async (base64: string): Promise<string> => `[${await save(base64, place).catch(messageOf)}]`;
    switch (block.type) {
      case "text":
        return block.text;
      case "resource_link":
        return `[Resource ${block.name}: ${block.uri}] ${block.description ?? ""}`.trim();
      case "resource": {
        const { resource } = block;
        return `[Resource ${resource.uri}]\n${"text" in resource ? resource.text : await saved(resource.blob)}`;
      }
      default:
        return saved(block.data);
    }
  }

  const parts: string[] = [];
  for (const [index, block] of content.entries()) parts.push(await describe(block, index + 1));
  if (isNestedTooDeeply(structuredContent)) {
    parts.push(`[Structured content is left out: it is nested more than ${MAX_NESTING} levels deep.]`);
  } else if (structuredContent !== undefined && !repeats(structuredContent, content)) {
    parts.push(JSON.stringify(structuredContent));
  }

  const text = redact(parts.join("\n")).toWellFormed();
  const output = await cutOutput(text.trim() ? text : "[No output]", { folder, id, maxBytes, keep: "head" });
  return { state: isError ? "failed" : "completed", ...output, image };
}

/** Most servers send structured content a second time as text, or wrap their content in an object of one key. */
function repeats(structured: unknown, content: ContentBlock[]): boolean {
  const squeeze = (text: string): string => text.replace(/\s/g, "");
  const values = Object.values(structured ?? {});
  const forms = [structured, ...(values.length === 1 ? values : [])].map((form) =>
    squeeze(typeof form === "string" ? form : JSON.stringify(form)),
  );
  const sent = [JSON.stringify(content), ...content.flatMap((block) => (block.type === "text" ? [block.text] : []))];
  return sent.some((text) => forms.includes(squeeze(text)));
}
