import { stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { MAX_ATTACHED_FOLDERS, type OutgoingMessage, type QueuedMessage } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import { isWithin, realPath } from "../base/paths.ts";
import type { RunHandle } from "../run/handle.ts";
import { isStillThere } from "../sandbox/boundary/boundary.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";

/** Real paths, each once. One that is gone is kept as it was named, and is explained when the turn starts. */
export async function resolveAttachedFolders(home: Home, paths: string[]): Promise<string[]> {
  const resolve = async (path: string): Promise<string> =>
    isAbsolute(path) && !(await stat(path).catch(() => undefined)) ? realPath(path) : resolveFolder(home, path);
  return [...new Set(await Promise.all(paths.map(resolve)))];
}

export async function acceptMessage(
  home: Home,
  conversationId: ConversationId,
  attached: string[],
  { id = crypto.randomUUID(), text, steer, ...wanted }: OutgoingMessage,
): Promise<QueuedMessage> {
  const { uploads } = conversationFolders(home, conversationId);
  for (const file of wanted.files ?? []) {
    const isUpload = isWithin(uploads, realPath(file)) && (await stat(file).catch(() => undefined))?.isFile();
    if (!isUpload) throw invalid(`${file} is not an upload of this conversation.`, "Attach the file again.");
  }

  const folders = await resolveAttachedFolders(home, wanted.folders ?? []);
  if (new Set([...attached, ...folders]).size > MAX_ATTACHED_FOLDERS) {
    throw invalid(`A conversation can have ${MAX_ATTACHED_FOLDERS} attached folders.`, "Remove one first.");
  }

  const files = [...new Set(wanted.files)];
  return {
    id,
    text,
    steer,
    files: files.length > 0 ? files : undefined,
    folders: folders.length > 0 ? folders : undefined,
  };
}

export function explainMissingFolders(scope: RunHandle): void {
  for (const folder of scope.conversation().extra.attachedDirs ?? []) {
    if (isStillThere(folder)) continue;
    scope.notice("warning", `The attached folder ${folder} is no longer there, so the agent goes on without it.`);
  }
}

function invalid(message: string, hint: string): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint });
}
