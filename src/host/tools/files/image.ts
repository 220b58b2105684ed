import type { FileHandle } from "node:fs/promises";
import { MAX_FILE_BYTES, readWhole } from "../documents/documents.ts";
import type { Problem } from "../documents/parser/exchange.ts";
import { MAX_IMAGE_BYTES, MAX_SIDE, orientationOf } from "../documents/parser/image-format.ts";
import { type Outcome, type ToolContext, ToolError } from "../tool.ts";

/** Those that can be decoded. */
export const IMAGE_TYPES = ["png", "jpeg", "gif", "webp", "bmp", "tiff", "x-icon"].map((type) => `image/${type}`);

/** Of one message or one result. */
export const MAX_IMAGES = 20;

const MAX_PIXELS = 52e6;

/** The types that every provider takes, with the bytes that a whole file ends in. */
const ENDINGS: Record<string, string> = { "image/png": "IEND\xaeB`\x82", "image/jpeg": "\xff\xd9" };

const CONVERT = "Save it as PNG or JPEG, for example with `magick`, or `sips` on macOS.";
const SHRINK = "Make a smaller copy with a command.";

export type Viewer = Pick<ToolContext, "images" | "documents"> & { signal: AbortSignal };

/** Gives an image in a form that every provider takes: one that is refused would fail each later request too. */
export async function readImage(file: FileHandle, name: string, type: string, viewer: Viewer): Promise<Outcome> {
  const mimeType = type === "image/apng" ? "image/png" : type;
  const { size } = await file.stat();
  const what = `${name} is an image (${mimeType}, ${size} bytes)`;
  if (!viewer.images) return { state: "completed", text: `${what}. This model cannot see images.` };
  if (!IMAGE_TYPES.includes(mimeType)) throw new ToolError(`${what} of a type that cannot be shown. ${CONVERT}`);
  if (size > MAX_FILE_BYTES) throw new ToolError(`${what}, over the limit of ${MAX_FILE_BYTES}. ${SHRINK}`);

  const bytes = await readWhole(file);
  const { width = 0, height = 0 } = await measure(bytes);
  const text = width && height ? `${what} of ${width}×${height} pixels` : what;
  if (width * height > MAX_PIXELS) throw new ToolError(`${text}, over ${MAX_PIXELS / 1e6} megapixels. ${SHRINK}`);

  const ending = ENDINGS[mimeType];
  const isWhole = ending && bytes.toString("latin1", bytes.length - ending.length) === ending;
  const fits = size <= MAX_IMAGE_BYTES && width * height > 0 && Math.max(width, height) <= MAX_SIDE;
  if (isWhole && fits && orientationOf(bytes) === 1) {
    return { state: "completed", text: `${text}.`, images: [{ mimeType, data: bytes.toString("base64") }] };
  }

  const converted = await viewer.documents.convertImage(bytes, viewer.signal);
  if ("problem" in converted) throw new ToolError(`${text}, but ${explain(converted.problem)}`);
  return { state: "completed", text: [`${text}.`, ...converted.notes].join(" "), images: converted.images };
}

function explain(problem: Problem): string {
  return problem === "broken"
    ? `it is damaged, or packed in a way that cannot be decoded. ${CONVERT}`
    : `it takes too much time or memory to convert. ${SHRINK}`;
}

async function measure(bytes: Buffer): Promise<{ width?: number; height?: number }> {
  const { imageSize } = await import("image-size");
  try {
    return imageSize(bytes);
  } catch {
    return {};
  }
}
