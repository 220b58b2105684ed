import { resolve } from "node:path";
import type { Host } from "../../host/host.ts";
import type { PastRewind, RewindGoal, RewindPreview } from "../../protocol/changes.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { usageError } from "../command.ts";
import { findFolder } from "../run/begin.ts";

export interface RewindFlags {
  cwd?: string;
  conversation?: ConversationId;
  turns?: number;
  only?: number;
  filesOnly?: boolean;
  conversationOnly?: boolean;
  undo?: string | true;
  list?: boolean;
  keep?: string[];
  overwrite?: string[] | true;
  yes?: boolean;
  json?: boolean;
}

export function chooseConversation(host: Host, { cwd, conversation }: RewindFlags): Conversation {
  if (conversation !== undefined) return host.conversations.get(conversation);

  const workspace = findFolder(cwd, host);
  const { conversations } = host;
  const newest =
    conversations.list({ workspace, limit: 1 })[0] ??
    conversations.list().find(({ extra }) => extra.workTree === workspace);
  if (!newest) throw usageError(`There is no conversation in ${workspace}.`, "Name one with --cwd or --conversation.");
  return newest;
}

/** With no flag that says otherwise, what was cut short is finished. */
export function chooseGoal({ state }: Conversation, flags: RewindFlags, past: PastRewind[]): RewindGoal {
  const { undo, turns, filesOnly, conversationOnly } = flags;
  if (flags.only) return { turn: flags.only, what: "files", only: true };

  const only = filesOnly ? "files" : conversationOnly ? "conversation" : undefined;
  const last = turns || only ? undefined : state.lastRewind;
  if (typeof undo === "string") return { undo: true, id: findRewind(past, undo), what: only };
  if (last?.unfinished === "undo") return { undo: true, id: last.undoes, what: last.undoes ? last.what : undefined };
  if (undo) return { undo: true, what: only };
  if (last?.unfinished) return { turn: last.turn, what: last.what, only: last.only };

  const turn = state.turn - (turns ?? 1) + 1;
  if (state.turn === 0) throw usageError("The conversation has no turn to take back.");
  if (turn < 1) throw usageError(`--turns can be at most ${state.turn} in this conversation.`);
  return { turn, what: only ?? "both" };
}

function findRewind(past: PastRewind[], typed: string): string {
  const [found, another] = past.filter(({ id }) => typed !== "" && id.startsWith(typed));
  if (found && !another) return found.id;
  throw usageError(`${found ? "More than one" : "No"} rewind starts with "${typed}".`, 'See "belay rewind --list".');
}

export interface FileChoice {
  overwrite: string[];
  keep: string[];
}

export function chooseFiles({ extra }: Conversation, { files }: RewindPreview, flags: RewindFlags): FileChoice {
  function find(typed: string): string {
    const file = files.find(({ path }) => resolve(extra.workspace, path) === resolve(extra.workspace, typed));
    if (!file) throw usageError(`The rewind does not change ${typed}.`, "Name files as the preview shows them.");
    return file.path;
  }

  const { overwrite = [], keep = [] } = flags;
  const conflicts = files.flatMap(({ path, conflict }) => (conflict ? [path] : []));
  return { overwrite: overwrite === true ? conflicts : overwrite.map(find), keep: keep.map(find) };
}
