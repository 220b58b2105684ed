import { open } from "node:fs/promises";
import type { ImageContent } from "@earendil-works/pi-ai";
import { IMAGE_TYPES, readImage } from "../tools/files/image.ts";

const MAX_IMAGES = 8;

/** The first images go along with a message. Any other file is only named in it, and `read` says what it is. */
export async function loadImages(files: string[]): Promise<ImageContent[]> {
  const images: ImageContent[] = [];
  for (const path of files) {
    const image = images.length < MAX_IMAGES && (await loadImage(path).catch(() => undefined));
    if (image) images.push(image);
  }
  return images;
}

async function loadImage(path: string): Promise<ImageContent | undefined> {
  const { fileTypeFromFile } = await import("file-type");
  const mimeType = (await fileTypeFromFile(path))?.mime ?? "";
  if (!IMAGE_TYPES.includes(mimeType)) return undefined;

  await using file = await open(path);
  const { image } = await readImage(file, path, mimeType, true);
  return image && { type: "image", ...image };
}
