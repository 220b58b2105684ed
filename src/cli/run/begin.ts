import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { InvalidArgumentError } from "commander";
import type { Host } from "../../host/host.ts";
import type { Conversation, ConversationChange, Snapshot } from "../../protocol/conversations.ts";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import { ConversationId } from "../../protocol/ids.ts";
import type { Mode } from "../../protocol/permission.ts";
import { usageError } from "../command.ts";

export interface TurnFlags {
  cwd?: string;
  agent?: string;
  model?: string;
  mode?: Mode;
  network?: boolean;
  continue?: boolean;
  conversation?: ConversationId;
}

/** A turn that has begun. */
export interface TurnStart {
  id: ConversationId;
  /** The conversation as it stood before. Absent for a new one. */
  before?: Snapshot;
}

/** Sends `text` to the conversation that the flags pick. With no text, picks up its unfinished turn. */
export async function beginTurn(host: Host, text: string, flags: TurnFlags): Promise<TurnStart> {
  const { conversations } = host;
  const { agent, model, mode, network } = flags;

  if (!flags.continue && !flags.conversation) {
    const workspace = findFolder(flags.cwd, host);
    const { id } = await conversations.create({ agent, workspace, model, mode, network, message: { text } });
    return { id };
  }

  const conversation = findConversation(host, flags);
  const { id } = conversation;
  const before = conversations.snapshot(id, { limit: 20 });
  if (!text && conversation.state.lastOutcome === "finished") {
    throw usageError("The conversation's last turn finished, so there is nothing to pick up.", "Add a prompt.");
  }

  await applyChange(host, conversation, { model, mode, network });
  await (text ? conversations.send(id, { text }) : conversations.resume(id));
  return { id, before };
}

function findConversation(host: Host, flags: TurnFlags): Conversation {
  const conversation = flags.conversation
    ? host.conversations.get(flags.conversation)
    : findNewest(host, findFolder(flags.cwd, host));

  const { type, extra } = conversation;
  if (flags.agent !== undefined && flags.agent !== type) {
    throw usageError(`The conversation belongs to the agent ${type}.`, "Leave out --agent, or start a new one.");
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

async function applyChange(host: Host, { id, status }: Conversation, change: ConversationChange): Promise<void> {
  if (Object.values(change).every((value) => value === undefined)) return;

  // The message is about to be refused, and must not leave another process's run with a wider mode.
  if (status === "running") {
    const message = "The conversation is running in another Belay process.";
    throw new BelayError({ layer: "usage", code: "BUSY", message, hint: "Wait for it, or stop it there." });
  }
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

export function parseConversationId(text: string): ConversationId {
  const id = ConversationId.safeParse(text.trim().toLowerCase());
  if (!id.success) throw new InvalidArgumentError("Use a conversation's whole id, which is a UUID.");
  return id.data;
}
