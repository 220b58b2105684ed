import { type FileAddress, fetchFile } from "./content.ts";
import { extensionOf, kindOf } from "./kinds.ts";

const MAX_EMBEDDED_BYTES = 10 * 2 ** 20;

/** A file that a reply or another file refers to. Undefined if it is too large. */
export async function loadEmbedded(address: FileAddress): Promise<Blob | undefined> {
  const blob = await (await fetchFile(address, MAX_EMBEDDED_BYTES + 1)).blob();
  return blob.size > MAX_EMBEDDED_BYTES ? undefined : blob;
}

/** As a `data:` address, which has no origin even when it is opened in a tab of its own. */
export async function loadImage(address: FileAddress): Promise<string | undefined> {
  const kind = kindOf(address.path);
  const blob = (kind === "image" || kind === "svg") && (await loadEmbedded(address));
  if (!blob) return undefined;

  const reader = new FileReader();
  const type = kind === "svg" ? "image/svg+xml" : `image/${extensionOf(address.path)}`;
  reader.readAsDataURL(blob.slice(0, blob.size, type));
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  return reader.error ? undefined : String(reader.result);
}
