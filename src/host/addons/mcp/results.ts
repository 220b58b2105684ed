import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { messageOf } from "../../../protocol/failure.ts";
import { isNestedTooDeeply, MAX_NESTING } from "../../../protocol/nesting.ts";
import { MAX_IMAGES, readImage } from "../../tools/files/image.ts";
import { makeRoom } from "../../tools/output.ts";
import type { Outcome, ToolContext } from "../../tools/tool.ts";

const MAX_SAVED_FILES = 100;

/** Binary content is saved where the model can read it, and the first images are also shown. */
export async function readResult(
  result: CallToolResult,
  id: string,
  context: ToolContext & { signal: AbortSignal },
): Promise<Omit<Outcome, "state">> {
  const { content = [], structuredContent } = result;
  const folder = context.boundary.own.output;
  const images: NonNullable<Outcome["images"]> = [];
  const pictures: string[] = [];
  let savedFiles = 0;

  async function save(base64: string, place: number): Promise<string> {
    if (++savedFiles > MAX_SAVED_FILES) return `Left out: a result may have ${MAX_SAVED_FILES} files.`;

    const { fileTypeFromBuffer } = await import("file-type");
    const bytes = Buffer.from(base64, "base64");
    const { ext = "bin", mime = "binary data" } = (await fileTypeFromBuffer(bytes)) ?? {};
    const path = join(folder, `${id}-${place}.${ext}`);
    await makeRoom(folder);
    await writeFile(path, bytes, { flag: "wx", mode: 0o600 });
    if (images.length >= MAX_IMAGES || !mime.startsWith("image/")) {
      return `Saved ${path} (${mime}, ${bytes.length} bytes).`;
    }

    await using file = await open(path);
    const read = await readImage(file, path, mime, context);
    images.push(...(read.images ?? []));
    if (pictures.length < MAX_IMAGES) pictures.push(path);
    return read.text;
  }

  async function describe(block: ContentBlock, place: number): Promise<string> {
    const saved = async (base64: string): Promise<string> => `[${await save(base64, place).catch(messageOf)}]`;
    if (block.type === "text") return block.text;
    if (block.type === "resource_link")
      return `[Resource ${block.name}: ${block.uri}] ${block.description ?? ""}`.trim();
    if (block.type !== "resource") return saved(block.data);

    const { resource } = block;
    return `[Resource ${resource.uri}]\n${"text" in resource ? resource.text : await saved(resource.blob)}`;
  }

  const parts: string[] = [];
  for (const [index, block] of content.entries()) parts.push(await describe(block, index + 1));
  if (isNestedTooDeeply(structuredContent)) {
    parts.push(`[Structured content is left out: it is nested more than ${MAX_NESTING} levels deep.]`);
  } else if (structuredContent !== undefined && !repeats(structuredContent, content)) {
    parts.push(JSON.stringify(structuredContent));
  }
  return { text: parts.join("\n"), images, ...(pictures.length > 0 && { pictures }) };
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
