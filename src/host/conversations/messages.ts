import { stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import type { OutgoingMessage, QueuedMessage } from "../../protocol/conversations.ts";
import { MAX_ATTACHED_FOLDERS } from "../../protocol/conversations.ts";
import { BelayError, conflict } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Home } from "../base/home.ts";
import { conversationFolders } from "../base/home.ts";
import { isWithin, realPath } from "../base/paths.ts";
import type { RunHandle } from "../run/handle.ts";
import { isStillThere } from "../sandbox/boundary/boundary.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";

const MAX_QUEUED = 100;
/** The queue is part of the conversation's state, which is stored and sent to every window with each change. */
const MAX_QUEUED_CHARS = 2_000_000;

/** Real paths, each once. One that is gone is kept as it was named, and is explainErrors when the turn starts. */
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

export function explainMissingFolders(run: RunHandle): void {
  for (const folder of run.conversation().extra.attachedDirs ?? []) {
    if (isStillThere(folder)) continue;
    run.notice("warning", `The attached folder ${folder} is no longer there, so the agent goes on without it.`);
  }
}

function invalid(message: string, hint: string): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint });
}

/** Throws unless the message fits beside the others. */
export function checkRoom(others: QueuedMessage[], message: QueuedMessage): void {
  if (others.length >= MAX_QUEUED) throw conflict(`${MAX_QUEUED} messages are queued already.`);

  const parts = [...others, message].flatMap(({ text, files = [], folders = [] }) => [text, ...files, ...folders]);
  if (parts.reduce((sum, part) => sum + part.length, 0) > MAX_QUEUED_CHARS) {
    const limit = MAX_QUEUED_CHARS.toLocaleString("en");
    throw conflict(`The queued messages may have ${limit} characters in all. Send this one when the turn has ended.`);
  }
}
