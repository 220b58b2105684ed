import { getEncoding } from "encoding-sniffer/sniffer";
import type { ConversationId } from "../../../protocol/ids.ts";
import { saveFile } from "../../controls/save-file.ts";
import { request } from "../../state/connection/api.ts";
import { language } from "../../text/translate.ts";
import { extensionOf, kindOf } from "./kinds.ts";

const MAX_EMBEDDED_BYTES = 10 * 2 ** 20;

export interface FileAddress {
  conversationId: ConversationId;
  path: string;
}

/** What a viewer is given. */
export interface Content extends FileAddress {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
  /** The file goes on after `bytes`. */
  cut: boolean;
}

/** With its slash. */
export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

export function fetchFile({ conversationId, path }: FileAddress, limit?: number): Promise<Response> {
  return request("getFileBytes", { params: { conversationId }, query: { path, limit } });
}

/** A link cannot carry the token, so the bytes are fetched first. They keep the host's inert type. */
export async function download(address: FileAddress, name: string): Promise<void> {
  saveFile(await (await fetchFile(address)).blob(), name);
}

/** UTF-8, unless a byte-order mark says otherwise. Lines end in a line feed. */
export function textOf({ bytes, cut }: Content): string {
  const encoding = getEncoding(bytes, { transportLayerEncodingLabel: "utf-8" });
  return new TextDecoder(encoding).decode(bytes, { stream: cut }).replace(/\r\n?/g, "\n");
}

export function formatSize(sizeBytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB"];
  const step = Math.min(Math.floor(Math.log2(sizeBytes || 1) / 10), units.length - 1);
  return `${(sizeBytes / 1024 ** step).toLocaleString(language, { maximumFractionDigits: 1 })} ${units[step]}`;
}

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
