import type { FileHandle } from "node:fs/promises";
import { type Outcome, ToolError } from "../tool.ts";

/** As base64 this is 5 MB, the most that the strictest providers take. They also refuse longer sides. */
const MAX_IMAGE_BYTES = 3_750_000;
const MAX_IMAGE_SIDE = 8000;

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** An image that a provider would refuse is not sent: it would fail every later request of the conversation too. */
export async function readImage(file: FileHandle, name: string, mimeType: string, visible: boolean): Promise<Outcome> {
  const { size } = await file.stat();
  const what = `${name} is an image (${mimeType}, ${size} bytes)`;
  if (!visible) return { state: "completed", text: `${what}. This model cannot see images.` };
  if (size > MAX_IMAGE_BYTES)
    throw new ToolError(`${what}, over the limit of ${MAX_IMAGE_BYTES}. Read a smaller copy.`);

  const bytes = await file.readFile();
  const { width, height } = await measure(bytes);
  if (!width || !height) throw new ToolError(`${what}, but it is damaged.`);
  if (Math.max(width, height) > MAX_IMAGE_SIDE) {
    throw new ToolError(`${what} of ${width}×${height} pixels, over ${MAX_IMAGE_SIDE} a side. Read a smaller copy.`);
  }

  const image = { mimeType, data: bytes.toString("base64") };
  return { state: "completed", text: `${what} of ${width}×${height} pixels.`, image };
}

async function measure(bytes: Buffer): Promise<{ width?: number; height?: number }> {
  const { imageSize } = await import("image-size");
  try {
    return imageSize(bytes);
  } catch {
    return {};
  }
}
