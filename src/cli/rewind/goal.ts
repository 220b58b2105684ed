import { resolve } from "node:path";
import type { Host } from "../../host/host.ts";
import type { RewindGoal, RewindPreview } from "../../protocol/changes.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { usageError } from "../command.ts";
import { findFolder } from "../run/begin.ts";

export interface RewindFlags {
  cwd?: string;
  conversation?: ConversationId;
  turns?: number;
  filesOnly?: boolean;
  conversationOnly?: boolean;
  undo?: boolean;
  overwrite?: string[] | true;
  yes?: boolean;
  json?: boolean;
}

export function chooseConversation(host: Host, { cwd, conversation }: RewindFlags): Conversation {
  if (conversation !== undefined) return host.conversations.get(conversation);

  const workspace = findFolder(cwd, host);
  const [newest] = host.conversations.list({ workspace, limit: 1 });
  if (!newest) throw usageError(`There is no conversation in ${workspace}.`, "Name one with --cwd or --conversation.");
  return newest;
}

/** With no flag that says otherwise, what was cut short is finished. */
export function chooseGoal({ state }: Conversation, flags: RewindFlags): RewindGoal {
  const { undo, turns, filesOnly, conversationOnly } = flags;
  const last = turns || filesOnly || conversationOnly ? undefined : state.lastRewind;
  if (undo || last?.unfinished === "undo") return { undo: true };
  if (last?.unfinished) return { turn: last.turn, what: last.what };

  const turn = state.turn - (turns ?? 1) + 1;
  if (state.turn === 0) throw usageError("The conversation has no turn to take back.");
  if (turn < 1) throw usageError(`--turns can be at most ${state.turn} in this conversation.`);
  return { turn, what: filesOnly ? "files" : conversationOnly ? "conversation" : "both" };
}

export function chooseOverwritten(
  { extra }: Conversation,
  { files }: RewindPreview,
  { overwrite = [] }: RewindFlags,
): string[] {
  if (overwrite === true) return files.flatMap(({ path, conflict }) => (conflict ? [path] : []));

  return overwrite.map((typed) => {
    const file = files.find(({ path }) => resolve(extra.workspace, path) === resolve(extra.workspace, typed));
    if (!file) throw usageError(`The rewind does not change ${typed}.`, "Name files as the preview shows them.");
    return file.path;
  });
}
