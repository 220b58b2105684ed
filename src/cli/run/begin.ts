import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Host } from "../../host/host.ts";
import type { Conversation, ConversationChange, Snapshot } from "../../protocol/conversations.ts";
import { messageOf } from "../../protocol/failure.ts";
import { type ConversationId, newId } from "../../protocol/ids.ts";
import { usageError } from "../command.ts";
import { findByPrefix } from "../conversations/find.ts";
import { type Attached, attachPaths } from "./attach.ts";
import type { TurnFlags } from "./flags.ts";

/** A turn that has begun. */
export interface TurnStart {
  id: ConversationId;
  /** The conversation as it stood before. Absent for a new one. */
  before?: Snapshot;
}

interface Opened {
  id: ConversationId;
  isNew: boolean;
  attached: Attached;
}

export function continues(flags: TurnFlags): boolean {
  return Boolean(flags.continue) || flags.conversation !== undefined;
}

/** Sends `text` to the conversation that the flags pick. With no text, picks up its unfinished turn. */
export async function beginTurn(host: Host, text: string, flags: TurnFlags): Promise<TurnStart> {
  const { conversations } = host;
  host.extensions.setFlags(flags.flag ?? {});
  if (!continues(flags)) return { id: (await create(host, flags, text)).id };

  const conversation = findConversation(host, flags);
  const before = conversations.snapshot(conversation.id, { limit: 20 });
  if (!text && flags.attach) throw usageError("--attach needs a prompt to go with.");
  if (!text && conversation.state.lastOutcome === "finished") {
    throw usageError("The conversation's last turn finished, so there is nothing to pick up.", "Add a prompt.");
  }

  const { id, attached } = await reopen(host, conversation, flags);
  await (text ? conversations.send(id, { text, ...attached }) : conversations.resume(id));
  return { id, before };
}

/** The conversation that the flags pick, ready for a message. */
export function openConversation(host: Host, flags: TurnFlags): Promise<Opened> {
  host.extensions.setFlags(flags.flag ?? {});
  return continues(flags) ? reopen(host, findConversation(host, flags), flags) : create(host, flags);
}

async function create(host: Host, flags: TurnFlags, text?: string): Promise<Opened> {
  const { assistant, agent, model, thinking, mode, network, env } = flags;
  const id = newId<ConversationId>();
  const workspace = findFolder(flags.cwd, host);
  const attached = await attachPaths(host, id, flags.attach);

  const message = text ? { text, ...attached } : undefined;
  const input = { id, assistant, agent, workspace, model, thinking, mode, network, env, message };
  await host.conversations.create(input, host.attended ? host.defaultMode() : undefined);
  return { id, isNew: true, attached };
}

async function reopen(host: Host, conversation: Conversation, flags: TurnFlags): Promise<Opened> {
  const { model, thinking, mode, network, env } = flags;
  const attached = await attachPaths(host, conversation.id, flags.attach);
  await applyChange(host, conversation, { model, thinking, mode, network, env });
  return { id: conversation.id, isNew: false, attached };
}

function findConversation(host: Host, flags: TurnFlags): Conversation {
  const conversation =
    flags.conversation !== undefined
      ? findByPrefix(host, flags.conversation)
      : findNewest(host, findFolder(flags.cwd, host));

  const { type, extra } = conversation;
  if (flags.agent !== undefined && flags.agent !== type) {
    throw usageError(`The conversation belongs to the agent ${type}.`, "Leave out --agent, or start a new one.");
  }
  if (flags.assistant !== undefined && flags.assistant !== extra.assistant?.id) {
    throw usageError(
      "A conversation keeps the assistant that it began with.",
      "Leave out --assistant, or start a new one.",
    );
  }
  if (flags.cwd !== undefined && findFolder(flags.cwd, host) !== extra.workspace) {
    throw usageError(`The conversation works in ${extra.workspace}.`, "Leave out --cwd, or start a new one.");
  }
  return conversation;
}

function findNewest(host: Host, workspace: string): Conversation {
  const [newest] = host.conversations.list({ workspace, limit: 1 });
  if (!newest) throw usageError(`There is no conversation in ${workspace} yet.`, "Leave out --continue to start one.");
  return newest;
}

async function applyChange(host: Host, { id }: Conversation, change: ConversationChange): Promise<void> {
  if (Object.values(change).every((value) => value === undefined)) return;

  // The message is about to be refused, and must not leave another process's run with a wider mode.
  host.conversations.refuseIfElsewhere(id);
  await host.conversations.change(id, change);
}

export function findFolder(typed: string | undefined, { home }: Host): string {
  if (typed === "") throw usageError("--cwd is empty.", "Give it a folder, or leave it out.");

  // A shell leaves the tilde in --cwd=~/project alone.
  const path = resolve((typed ?? ".").replace(/^~(?=$|\/)/, () => home.userHome));
  try {
    if (statSync(path).isDirectory()) return realpathSync.native(path);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw usageError(missing ? `The folder ${path} does not exist.` : `Cannot use ${path}: ${messageOf(error)}.`);
  }
  throw usageError(`${path} is not a folder.`);
}
