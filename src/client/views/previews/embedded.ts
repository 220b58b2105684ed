import { type FileAddress, fetchFile } from "./content.ts";
import { extensionOf, kindOf } from "./kinds.ts";

const MAX_EMBEDDED_BYTES = 10 * 2 ** 20;

/** As a `data:` address, which has no origin even when it is opened in a tab of its own. */
export async function loadImage(address: FileAddress): Promise<string | undefined> {
  const kind = kindOf(address.path);
  if (kind !== "image" && kind !== "svg") return undefined;

  const blob = await (await fetchFile(address, MAX_EMBEDDED_BYTES + 1)).blob();
  if (blob.size > MAX_EMBEDDED_BYTES) return undefined;

  const reader = new FileReader();
  const type = kind === "svg" ? "image/svg+xml" : `image/${extensionOf(address.path)}`;
  reader.readAsDataURL(blob.slice(0, blob.size, type));
  await new Promise((resolve) => reader.addEventListener("loadend", resolve));
  return reader.error ? undefined : String(reader.result);
}
