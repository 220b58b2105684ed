import { open } from "node:fs/promises";
import { basename } from "node:path";
import type { ImageContent } from "@earendil-works/pi-ai";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { RunBroker } from "../broker/broker.ts";
import { MAX_IMAGES, readImage, type Viewer } from "../tools/files/image.ts";
import { type Outcome, ToolError } from "../tools/tool.ts";

/**
 * A message's text and the images among its files. The text gains a note on what was changed or left out, and the
 * person hears of the latter. Any other file is only named in the message, and `read` says what it is.
 */
export async function withImages(
  text: string,
  files: string[],
  { run, parts }: RunBroker,
): Promise<{ text: string; images: ImageContent[] }> {
  const viewer = { images: true, documents: parts.documents, signal: run.signal };
  const images: ImageContent[] = [];
  const notes: string[] = [];
  const surplus: string[] = [];

  function leaveOut(why: Text): void {
    notes.push(`Not shown: ${why}`);
    run.notice("warning", say("agents.imageNotShown", { why }));
  }

  for (const path of files) {
    const look = await findLook(path).catch(() => undefined);
    if (!look) continue;
    if (images.length >= MAX_IMAGES) {
      surplus.push(basename(path));
      continue;
    }

    try {
      const { text: note, images: shown = [] } = await look(viewer);
      images.push(...shown.map((image) => ({ type: "image" as const, ...image })));
      if (shown.length > 0) notes.push(note);
    } catch (error) {
      if (run.ending) break;
      leaveOut(error instanceof ToolError ? error.text : say("agents.imageUnreadable", { path: basename(path) }));
    }
  }

  if (surplus.length > 0) {
    leaveOut(say("agents.tooManyImages", { surplus: surplus.join(", "), limit: MAX_IMAGES }));
  }
  return { text: notes.length > 0 ? `${text}\n\n[${notes.join("\n")}]` : text, images };
}

/** How to look at a file, if it is one that has to be seen. */
async function findLook(path: string): Promise<((viewer: Viewer) => Promise<Outcome>) | undefined> {
  const { fileTypeFromFile } = await import("file-type");
  const type = (await fileTypeFromFile(path))?.mime;
  if (!type?.startsWith("image/")) return undefined;

  return async (viewer) => {
    await using file = await open(path);
    return await readImage(file, basename(path), type, viewer);
  };
}
