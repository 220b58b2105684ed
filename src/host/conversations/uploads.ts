import { mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, extname, join, resolve } from "node:path";
import { MAX_UPLOAD_BYTES } from "../../protocol/conversations.ts";
import { BelayError, conflict, notFound } from "../../protocol/failure.ts";
import type { Upload } from "../../protocol/files.ts";
import { ConversationId } from "../../protocol/ids.ts";
import type { Home } from "../base/home.ts";
import { conversationFolders } from "../base/home.ts";
import type { Store } from "../store/store.ts";
import { codeOf } from "../tools/files/names.ts";

/** With an extension and a number, at three bytes a character, it stays under the 255 bytes that a name may have. */
const MAX_STEM_LENGTH = 64;
const MAX_EXTENSION_LENGTH = 16;

/** Long enough for a draft that is left over a holiday. */
const KEPT_UNCLAIMED_MS = 14 * 24 * 60 * 60 * 1000;

interface IncomingFile {
  name: string;
  stream: AsyncIterable<Uint8Array>;
  /** If it is known, a file that is too large is refused before any of it is read. */
  sizeBytes?: number;
}

export interface Uploads {
  /** The conversation need not exist yet. An upload that fails leaves nothing behind. */
  add(id: ConversationId, file: IncomingFile): Promise<Upload>;
  /** Refused once a message has it. */
  remove(id: ConversationId, path: string): Promise<void>;
  /** Deletes old uploads whose conversation was never started, and what a crash left half written. */
  sweep(): Promise<void>;
}

export function createUploads(home: Home, store: Store): Uploads {
  // Holds files as they arrive, and an empty marker named after each conversation that was not there yet.
  const incoming = join(home.root, "incoming");

  async function add(id: ConversationId, { name, stream, sizeBytes = 0 }: IncomingFile): Promise<Upload> {
    if (sizeBytes >= MAX_UPLOAD_BYTES) throw tooLarge(name);

    const partial = join(incoming, `${crypto.randomUUID()}.part`);
    await mkdir(incoming, { recursive: true });
    try {
      await writeFile(partial, withinLimit(stream, name), { flush: true });
      if (!store.conversations.get(id)) await writeFile(join(incoming, id), "");

      const { uploads } = conversationFolders(home, id);
      await mkdir(uploads, { recursive: true });
      const path = await reserveName(uploads, name);
      await rename(partial, path);
      return { path, name: basename(path), sizeBytes: (await stat(path)).size };
    } finally {
      await rm(partial, { force: true });
    }
  }

  async function remove(id: ConversationId, path: string): Promise<void> {
    const isUpload = resolve(path) === path && dirname(path) === conversationFolders(home, id).uploads;
    if (!isUpload || path.includes("\0")) throw notFound(`${path} is not an upload of this conversation.`);

    const queued = store.conversations.get(id)?.state.queue.some(({ files }) => files?.includes(path));
    if (queued || store.messages.attaches(id, path))
      throw conflict(`${basename(path)} belongs to a message, so it stays.`);
    await rm(path, { force: true });
  }

  async function sweep(): Promise<void> {
    for (const name of await readdir(incoming).catch(() => [])) {
      const entry = join(incoming, name);
      const id = ConversationId.safeParse(name).data;
      const claimed = id && store.conversations.get(id);
      const changedAt = (await stat(entry).catch(() => undefined))?.mtimeMs ?? Date.now();
      if (!claimed && Date.now() - changedAt < KEPT_UNCLAIMED_MS) continue;

      if (id && !claimed) await discardUploads(id);
      await rm(entry, { force: true });
    }
  }

  /** Anything else in the folder may be the work of a conversation that a restored database does not know. */
  async function discardUploads(id: ConversationId): Promise<void> {
    const { root, uploads } = conversationFolders(home, id);
    const names = await readdir(root).catch(() => []);
    if (names.every((name) => name === basename(uploads))) await rm(root, { recursive: true, force: true });
  }

  return { add, remove, sweep };
}

async function* withinLimit(stream: AsyncIterable<Uint8Array>, name: string): AsyncIterable<Uint8Array> {
  let sizeBytes = 0;
  for await (const chunk of stream) {
    sizeBytes += chunk.length;
    if (sizeBytes >= MAX_UPLOAD_BYTES) throw tooLarge(name);
    yield chunk;
  }
}

function tooLarge(name: string): BelayError {
  return new BelayError({
    layer: "usage",
    code: "TOO_LARGE",
    message: `${name} is too large: an upload must be under ${MAX_UPLOAD_BYTES / 2 ** 20} MiB.`,
    hint: "Attach its folder instead.",
  });
}

/** Makes an empty file under a harmless form of `wanted` that nothing else in the folder has. Returns its path. */
async function reserveName(folder: string, wanted: string): Promise<string> {
  const { default: filenamify } = await import("filenamify");
  const lastPart = wanted.toWellFormed().split(/[/\\]/).findLast(Boolean) ?? "";
  // A leading dash would make the name an option of the command that is given it.
  const name = filenamify(lastPart.trim() || "file", { replacement: "_", maxLength: Infinity }).replace(/^-/, "_");

  const extension = extname(name).length <= MAX_EXTENSION_LENGTH ? extname(name) : "";
  const stem = name.slice(0, Math.min(name.length - extension.length, MAX_STEM_LENGTH)).toWellFormed();

  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? stem + extension : `${stem} (${copy})${extension}`);
    try {
      await writeFile(path, "", { flag: "wx" });
      return path;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}
