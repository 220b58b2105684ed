import { mkdir, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, extname, join, resolve } from "node:path";
import { MAX_UPLOAD_BYTES } from "../../protocol/conversations.ts";
import { type BelayError, conflict, notFound, usageError } from "../../protocol/failure.ts";
import type { Upload } from "../../protocol/files.ts";
import { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import { type ConversationFolders, conversationFolders, type Home } from "../base/home.ts";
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

export class Uploads {
  readonly #home: Home;
  readonly #store: Store;
  /** Holds files as they arrive, and an empty marker named after each conversation that was not there yet. */
  readonly #incoming: string;

  constructor(home: Home, store: Store) {
    this.#home = home;
    this.#store = store;
    this.#incoming = join(home.root, "incoming");
  }

  /** The conversation need not exist yet. An upload that fails leaves nothing behind. */
  async add(id: ConversationId, { name, stream, sizeBytes = 0 }: IncomingFile): Promise<Upload> {
    if (sizeBytes >= MAX_UPLOAD_BYTES) throw tooLarge(name);

    const partial = join(this.#incoming, `${crypto.randomUUID()}.part`);
    await mkdir(this.#incoming, { recursive: true });
    try {
      await writeFile(partial, withinLimit(stream, name), { flush: true });
      if (!this.#store.conversations.get(id)) await writeFile(join(this.#incoming, id), "");

      const { uploads } = conversationFolders(this.#home, id);
      await mkdir(uploads, { recursive: true });
      const path = await reserveName(uploads, name);
      await rename(partial, path);
      return { path, name: basename(path), sizeBytes: (await stat(path)).size };
    } finally {
      await rm(partial, { force: true });
    }
  }

  /** Refused once a message has it. */
  async remove(id: ConversationId, path: string): Promise<void> {
    const isUpload = resolve(path) === path && dirname(path) === conversationFolders(this.#home, id).uploads;
    if (!isUpload || path.includes("\0")) throw notFound(say("conversations.notAnUpload", { path }));

    const queued = this.#store.conversations.get(id)?.state.queue.some(({ files }) => files?.includes(path));
    if (queued || this.#store.messages.attaches(id, path))
      throw conflict(say("conversations.uploadInUse", { path: basename(path) }));
    await rm(path, { force: true });
  }

  /** Deletes old uploads whose conversation was never started, and what a crash left half written. */
  async sweep(): Promise<void> {
    for (const name of await readdir(this.#incoming).catch(() => [])) {
      const entry = join(this.#incoming, name);
      const id = ConversationId.safeParse(name).data;
      const claimed = id && this.#store.conversations.get(id);
      const changedAt = (await stat(entry).catch(() => undefined))?.mtimeMs ?? Date.now();
      if (!claimed && Date.now() - changedAt < KEPT_UNCLAIMED_MS) continue;

      if (id && !claimed) await discardUploads(conversationFolders(this.#home, id));
      await rm(entry, { force: true });
    }
  }
}

/** Anything else in the folder may be the work of a conversation that a restored database does not know. */
async function discardUploads({ root, uploads }: ConversationFolders): Promise<void> {
  const names = await readdir(root).catch(() => []);
  if (names.every((name) => name === basename(uploads))) await rm(root, { recursive: true, force: true });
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
  const message = say("conversations.uploadTooLarge", { name, limit: MAX_UPLOAD_BYTES / 2 ** 20 });
  return usageError("TOO_LARGE", message, say("conversations.attachFolder"));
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
