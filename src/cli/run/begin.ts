import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { namesAssistant } from "../../protocol/assistants.ts";
import type { Conversation, ConversationChange, Snapshot } from "../../protocol/conversations.ts";
import { messageOf } from "../../protocol/failure.ts";
import { type ConversationId, newId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";
import { pickByPrefix } from "../conversations/find.ts";
import { type Attached, attachPaths } from "./attach.ts";
import type { TurnFlags } from "./flags.ts";

/** A turn that has begun. */
export interface TurnStart {
  id: ConversationId;
  /** The conversation as it stood before. Absent for a new one. */
  before?: Snapshot;
  /** For a turn that this terminal did not begin: the conversation as it found it. */
  joined?: Snapshot;
}

export interface Opened {
  id: ConversationId;
  isNew: boolean;
  attached: Attached;
}

export function continues(flags: TurnFlags): boolean {
  return Boolean(flags.continue) || flags.conversation !== undefined;
}

/** Sends `text` to the conversation that the flags pick. With no text, picks up its unfinished turn. */
export async function beginTurn(
  client: Client,
  text: string,
  flags: TurnFlags,
  inTerminal: boolean,
): Promise<TurnStart> {
  const { api } = client;
  if (!continues(flags)) return { id: (await create(client, flags, inTerminal, text)).id };

  const conversation = await findConversation(client, flags);
  const params = { conversationId: conversation.id };
  const before = await api.getConversation({ params, query: { limit: 20 } });
  if (!text && flags.attach) throw usageError("--attach needs a prompt to go with.");
  if (!text && conversation.state.lastOutcome === "finished") {
    throw usageError("The conversation's last turn finished, so there is nothing to pick up.", "Add a prompt.");
  }

  // The server may have picked the turn up by itself.
  const { status, state } = before.conversation;
  const isGoing = client.isServer && (status === "running" || state.waiting > 0);
  if (isGoing && !text && !changeFor(flags)) return { id: conversation.id, joined: before };

  const { id, attached } = await reopen(client, conversation, flags);
  await (text ? api.sendMessage({ params, body: { text, ...attached } }) : api.continueRun({ params }));
  return { id, before };
}

/** The conversation that the flags pick, ready for a message. */
export async function openConversation(client: Client, flags: TurnFlags, inTerminal: boolean): Promise<Opened> {
  if (!continues(flags)) return create(client, flags, inTerminal);
  return reopen(client, await findConversation(client, flags), flags);
}

/** As `openConversation`, for a terminal that can also follow a turn which is going, if it is to change nothing. */
export async function joinConversation(client: Client, flags: TurnFlags): Promise<Opened> {
  if (!continues(flags)) return create(client, flags, true);

  const conversation = await findConversation(client, flags);
  if (conversation.status !== "running" || changeFor(flags) || flags.attach) return reopen(client, conversation, flags);
  return { id: conversation.id, isNew: false, attached: { files: [], folders: [] } };
}

async function create(client: Client, flags: TurnFlags, interactive: boolean, text?: string): Promise<Opened> {
  const { assistant, agent, draft } = flags;
  const id = newId<ConversationId>();
  const workspace = findFolder(flags.cwd, client);
  await client.take(id);
  const attached = await attachPaths(client, id, flags.attach);

  const message = text ? { text, ...attached } : undefined;
  const body = { id, assistant, agent, draft, workspace, interactive, message, ...changeFor(flags) };
  await client.api.createConversation({ body });
  return { id, isNew: true, attached };
}

/** It is taken first, so that a message which is refused does not leave another's run with a wider mode. */
async function reopen(client: Client, { id }: Conversation, flags: TurnFlags): Promise<Opened> {
  await client.take(id);
  const attached = await attachPaths(client, id, flags.attach);

  const body = changeFor(flags);
  if (body) await client.api.changeConversation({ params: { conversationId: id }, body });
  return { id, isNew: false, attached };
}

function changeFor({ model, thinking, mode, network, env }: TurnFlags): ConversationChange | undefined {
  const change = { model, thinking, mode, network, env };
  return Object.values(change).some((value) => value !== undefined) ? change : undefined;
}

async function findConversation(client: Client, flags: TurnFlags): Promise<Conversation> {
  const conversation =
    flags.conversation !== undefined
      ? pickByPrefix(await client.api.listConversations({ query: {} }), flags.conversation)
      : await findNewest(client, findFolder(flags.cwd, client));

  const { type, extra } = conversation;
  if (flags.agent !== undefined && flags.agent !== type) {
    throw usageError(`The conversation belongs to the agent ${type}.`, "Leave out --agent, or start a new one.");
  }
  if (flags.assistant !== undefined && !(extra.assistant && namesAssistant(flags.assistant, extra.assistant))) {
    throw usageError(
      "A conversation keeps the assistant that it began with.",
      "Leave out --assistant, or start a new one.",
    );
  }
  if (flags.draft && !extra.draft) {
    throw usageError("The conversation works in the folder itself.", "Leave out --draft, or start a new one.");
  }
  if (flags.cwd !== undefined && ![extra.workspace, extra.draft?.folder].includes(findFolder(flags.cwd, client))) {
    throw usageError(`The conversation works in ${extra.workspace}.`, "Leave out --cwd, or start a new one.");
  }
  return conversation;
}

async function findNewest({ api }: Client, workspace: string): Promise<Conversation> {
  const [newest] = await api.listConversations({ query: { workspace, limit: 1 } });
  if (!newest) throw usageError(`There is no conversation in ${workspace} yet.`, "Leave out --continue to start one.");
  return newest;
}

export function findFolder(typed: string | undefined, { home }: Pick<Client, "home">): string {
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
