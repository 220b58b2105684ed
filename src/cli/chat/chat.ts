import { InvalidArgumentError } from "commander";
import type { Host } from "../../host/host.ts";
import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { EXIT, exitCodeOf, exitCodeOfSignal } from "../exit.ts";
import { attachPaths } from "../run/attach.ts";
import { openConversation } from "../run/begin.ts";
import type { TurnFlags } from "../run/flags.ts";
import { reportEndingJobs } from "../run/jobs.ts";
import { attendTurn } from "../run/turn.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice, printProblem } from "../terminal/output.ts";
import { prose } from "../terminal/text.ts";
import { type Chat, printSettings, runCommand } from "./commands.ts";
import { openInput } from "./input.ts";
import { ChatSignals } from "./signals.ts";

/** Returns the exit code: in a terminal 0, and from a pipe that of the first line that went wrong, which ends it. */
export async function holdChat(
  host: Host,
  flags: TurnFlags,
  keyboard: Keyboard | undefined,
  first = "",
): Promise<number> {
  const { conversations } = host;
  const signals = new ChatSignals();
  const { id, isNew, ...opened } = await openConversation(host, flags);
  let attached = opened.attached;
  let exitCode: number = EXIT.finished;
  let done = false;
  let hostClosed = false;

  const chat: Chat = {
    host,
    id,
    async attach(path) {
      const { files, folders } = await attachPaths(host, id, [path]);
      attached = { files: [...attached.files, ...files], folders: [...attached.folders, ...folders] };
      printNotice("It goes with your next message.");
    },
    async attend(start) {
      exitCode = await signals.duringTurn(async (ending) => {
        const before = conversations.snapshot(id, { limit: 20 });
        await start();
        return attendTurn(host, { id, before }, { keyboard, ending, json: flags.json ?? false, inChat: true });
      });
      // A signal that ends the chat during a turn closes the host.
      hostClosed = signals.leaving.aborted;
    },
    leave() {
      done = true;
    },
  };

  async function take(text: string): Promise<void> {
    if (text === "" || (await runCommand(chat, text))) return;
    if (text.length > MAX_MESSAGE_CHARS) throw usageError("The message is too long.", "Attach it as a file.");

    const command = text.startsWith("!") && text.slice(1).trim();
    if (command) return chat.attend(() => conversations.runShell(id, { command }));
    await chat.attend(async () => {
      await conversations.send(id, { text, ...attached });
      attached = { files: [], folders: [] };
    });
  }

  const interactive = process.stdin.isTTY;
  if (interactive) greet(chat);
  const readMessage = openInput();

  for (let text: string | undefined = first; text !== undefined; text = await readMessage(signals.leaving)) {
    await take(text.trim()).catch((error) => {
      if (!(error instanceof BelayError || error instanceof InvalidArgumentError)) throw error;
      printProblem(error.message);
      exitCode = error instanceof BelayError ? exitCodeOf(error.failure) : EXIT.usage;
    });
    if (done || signals.leaving.aborted || (!interactive && exitCode !== EXIT.finished)) break;
  }

  reportEndingJobs(host.jobs.list(id));
  if (!hostClosed) await takeLeave(host, id, isNew);
  if (signals.leaving.aborted) return exitCodeOfSignal(signals.leaving.reason);
  return interactive ? EXIT.finished : exitCode;
}

function greet(chat: Chat): void {
  printSettings(chat);
  const { conversation, messages } = chat.host.conversations.snapshot(chat.id, { limit: 20 });
  const last = messages.findLast((message) => message.type === "text");
  if (last) process.stderr.write(`${prose(`Going on with "${conversation.name}", after:\n${last.content.content}`)}\n`);
  printNotice("/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.");
}

/** A conversation in which nothing was said is not kept. */
async function takeLeave({ conversations }: Host, id: ConversationId, isNew: boolean): Promise<void> {
  const conversation = conversations.list().find((listed) => listed.id === id);
  if (isNew && conversation?.status === "pending") await conversations.remove(id);
  else if (conversation) printNotice(`To go on: belay chat --conversation ${shortId(id)}`);
}
