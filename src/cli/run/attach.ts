import { constants, createReadStream } from "node:fs";
import { access, stat } from "node:fs/promises";
import { basename } from "node:path";
import { Readable } from "node:stream";
import { absolutePath } from "../../host/base/paths.ts";
import { MAX_ATTACHED_FILES } from "../../protocol/conversations.ts";
import { messageOf } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";

export interface Attached {
  files: string[];
  folders: string[];
}

/** Files are copied into the conversation's uploads, once every path has been found good. */
export async function attachPaths({ api, home }: Client, id: ConversationId, typed: string[] = []): Promise<Attached> {
  if (typed.includes("")) throw usageError("There is no path to attach.");

  const paths = new Set(typed.map((path) => absolutePath(path, process.cwd(), home.userHome)));
  const found = await Promise.all(Array.from(paths, inspect));
  const wanted = found.filter(({ isFolder }) => !isFolder);
  if (wanted.length > MAX_ATTACHED_FILES) {
    throw usageError(`A message can have ${MAX_ATTACHED_FILES} files.`, "Attach their folder instead.");
  }

  const files: string[] = [];
  for (const { path, sizeBytes } of wanted) {
    const body = { stream: Readable.toWeb(createReadStream(path)) as ReadableStream, sizeBytes };
    const upload = await api.upload({ params: { conversationId: id }, query: { name: basename(path) }, body });
    files.push(upload.path);
  }
  return { files, folders: found.filter(({ isFolder }) => isFolder).map(({ path }) => path) };
}

async function inspect(path: string): Promise<{ path: string; isFolder: boolean; sizeBytes: number }> {
  await access(path, constants.R_OK).catch((error: NodeJS.ErrnoException) => {
    throw usageError(`Cannot attach ${path}: ${error.code === "ENOENT" ? "it does not exist" : messageOf(error)}.`);
  });

  const found = await stat(path);
  if (!found.isFile() && !found.isDirectory()) throw usageError(`Cannot attach ${path}: it is no file or folder.`);
  return { path, isFolder: found.isDirectory(), sizeBytes: found.size };
}
