import { InvalidArgumentError } from "commander";
import { BelayError } from "../../protocol/failure.ts";
import type { Client } from "../client/client.ts";
import { ENDING_SIGNALS, type EndingSignal, EXIT, exitCodeOf, exitCodeOfSignal } from "../exit.ts";
import { attachPaths } from "../run/attach.ts";
import { openConversation } from "../run/begin.ts";
import type { TurnFlags } from "../run/flags.ts";
import { attendTurn } from "../run/turn.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice, printProblem } from "../terminal/output.ts";
import { prose } from "../terminal/text.ts";
import { type Chat, COMMANDS, takeLine } from "./commands.ts";
import { openInput } from "./input.ts";
import { takeLeave } from "./leaving.ts";

/**
 * A chat with no screen to draw on: each line is a turn, shown as by `belay run`. Returns the exit code: for typed
 * lines 0, and from a pipe that of the first line that went wrong, which ends it.
 */
export async function holdLines(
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
    commands: COMMANDS,
    keys: [["Ctrl-C", "stop the turn, or leave"]],
    say: (text) => void process.stderr.write(`${prose(text)}\n`),
    edit: async (text, name) => (await import("../terminal/editor.ts")).editText(text, name),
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

  function send(text: string): Promise<void> {
    return chat.attend(async () => {
      await api.sendMessage({ params, body: { text, ...attached } });
      attached = { files: [], folders: [] };
    });
  }

  const isTyped = process.stdin.isTTY;
  if (isTyped) await COMMANDS.get("mode")?.run(chat, "");
  const readLine = openInput();

  for (let line: string | undefined = first; line !== undefined; line = await readLine(signals.leaving)) {
    const text = line.trim();
    await takeLine(chat, text, () => send(text)).catch((error) => {
      if (!(error instanceof BelayError || error instanceof InvalidArgumentError)) throw error;
      printProblem(error.message);
      exitCode = error instanceof BelayError ? exitCodeOf(error.failure) : EXIT.usage;
    });
    if (done || signals.leaving.aborted || (!isTyped && exitCode !== EXIT.finished)) break;
  }

  // A host in this process has then closed, and a turn in the server may go on.
  if (!leftInTurn) await takeLeave(client, id, { isNew, beganTurn: true });
  if (signals.leaving.aborted) return exitCodeOfSignal(signals.leaving.reason);
  return isTyped ? EXIT.finished : exitCode;
}

/** Ctrl-C during a turn stops only that turn. Any other signal, or Ctrl-C at another time, ends the chat. */
class ChatSignals {
  readonly #leaving = new AbortController();
  #stopTurn: ((signal: EndingSignal) => void) | undefined;
  #asked = false;

  /** Its reason is the signal. */
  readonly leaving = this.#leaving.signal;

  constructor() {
    for (const signal of ENDING_SIGNALS) process.on(signal, () => this.#hear(signal));
  }

  async duringTurn<Result>(work: (ending: Promise<EndingSignal>) => Promise<Result>): Promise<Result> {
    const { promise, resolve } = Promise.withResolvers<EndingSignal>();
    this.#stopTurn = resolve;
    try {
      return await work(promise);
    } finally {
      this.#stopTurn = undefined;
      this.#asked = false;
    }
  }

  #hear(signal: EndingSignal): void {
    if (this.#asked) process.exit(exitCodeOfSignal(signal));
    this.#asked = true;

    if (signal !== "SIGINT" || !this.#stopTurn) this.#leaving.abort(signal);
    this.#stopTurn?.(signal);
  }
}
