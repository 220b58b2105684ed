import { InvalidArgumentError } from "commander";
import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Client } from "../client/client.ts";
import { usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { EXIT, exitCodeOf, exitCodeOfSignal } from "../exit.ts";
import { attachPaths } from "../run/attach.ts";
import { openConversation } from "../run/begin.ts";
import type { TurnFlags } from "../run/flags.ts";
import { endJobs } from "../run/jobs.ts";
import { attendTurn } from "../run/turn.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice, printProblem } from "../terminal/output.ts";
import { prose } from "../terminal/text.ts";
import { type Chat, printSettings, runCommand } from "./commands.ts";
import { openInput } from "./input.ts";
import { ChatSignals } from "./signals.ts";

/** Returns the exit code: in a terminal 0, and from a pipe that of the first line that went wrong, which ends it. */
export async function holdChat(
  client: Client,
  flags: TurnFlags,
  keyboard: Keyboard | undefined,
  first = "",
): Promise<number> {
  const { api } = client;
  const signals = new ChatSignals();
  const { id, isNew, ...opened } = await openConversation(client, flags, keyboard !== undefined);
  const params = { conversationId: id };
  let attached = opened.attached;
  let exitCode: number = EXIT.finished;
  let done = false;
  let leftInTurn = false;

  const chat: Chat = {
    api,
    id,
    async attach(path) {
      const { files, folders } = await attachPaths(client, id, [path]);
      attached = { files: [...attached.files, ...files], folders: [...attached.folders, ...folders] };
      printNotice("It goes with your next message.");
    },
    async attend(start) {
      exitCode = await signals.duringTurn(async (ending) => {
        await client.take(id);
        const before = await api.getConversation({ params, query: { limit: 20 } });
        await start();
        return attendTurn(client, { id, before }, { keyboard, ending, json: flags.json ?? false, inChat: true });
      });
      leftInTurn = signals.leaving.aborted;
    },
    leave() {
      done = true;
    },
  };

  async function take(text: string): Promise<void> {
    if (text === "" || (await runCommand(chat, text))) return;
    if (text.length > MAX_MESSAGE_CHARS) throw usageError("The message is too long.", "Attach it as a file.");

    const command = text.startsWith("!") && text.slice(1).trim();
    if (command) return chat.attend(() => api.runShell({ params, body: { command } }));
    await chat.attend(async () => {
      await api.sendMessage({ params, body: { text, ...attached } });
      attached = { files: [], folders: [] };
    });
  }

  const interactive = process.stdin.isTTY;
  if (interactive) await greet(chat);
  const readMessage = openInput();

  for (let text: string | undefined = first; text !== undefined; text = await readMessage(signals.leaving)) {
    await take(text.trim()).catch((error) => {
      if (!(error instanceof BelayError || error instanceof InvalidArgumentError)) throw error;
      printProblem(error.message);
      exitCode = error instanceof BelayError ? exitCodeOf(error.failure) : EXIT.usage;
    });
    if (done || signals.leaving.aborted || (!interactive && exitCode !== EXIT.finished)) break;
  }

  // A host in this process has then closed, and a turn in the server may go on.
  if (!leftInTurn) await takeLeave(client, id, isNew);
  if (signals.leaving.aborted) return exitCodeOfSignal(signals.leaving.reason);
  return interactive ? EXIT.finished : exitCode;
}

async function greet(chat: Chat): Promise<void> {
  await printSettings(chat);
  const params = { conversationId: chat.id };
  const { conversation, messages } = await chat.api.getConversation({ params, query: { limit: 20 } });
  const last = messages.findLast((message) => message.type === "text");
  if (last) process.stderr.write(`${prose(`Going on with "${conversation.name}", after:\n${last.content.content}`)}\n`);
  printNotice("/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.");
}

/** A conversation in which nothing was said is not kept. */
async function takeLeave(client: Client, id: ConversationId, isNew: boolean): Promise<void> {
  await endJobs(client, id);
  const conversation = (await client.api.listConversations({ query: {} })).find((listed) => listed.id === id);
  if (isNew && conversation?.status === "pending")
    await client.api.deleteConversation({ params: { conversationId: id } });
  else if (conversation) printNotice(`To go on: belay chat --conversation ${shortId(id)}`);
}
