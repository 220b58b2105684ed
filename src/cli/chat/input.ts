import { addAbortListener } from "node:events";
import { createInterface, type Key } from "node:readline";
import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";

const PASTE_MARKS_ON = "\x1b[?2004h";
const PASTE_MARKS_OFF = "\x1b[?2004l";

/** Resolves with nothing when the person is done, or `signal` ends the wait. */
export type ReadMessage = (signal: AbortSignal) => Promise<string | undefined>;

export function openInput(): ReadMessage {
  return process.stdin.isTTY ? fromTerminal() : fromPipe();
}

function fromPipe(): ReadMessage {
  const lines = pipedLines();

  return async (signal) => {
    using _closeOnEnd = addAbortListener(signal, () => process.stdin.destroy());
    try {
      return (await lines.next()).value;
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    }
  };
}

/** Reads no further ahead than it must. A line that is too long for a message is given at once, to be refused. */
async function* pipedLines(): AsyncGenerator<string, undefined> {
  let rest = "";
  for await (const piece of process.stdin.setEncoding("utf8")) {
    const lines = (rest + piece).split(/\r\n?|\n/);
    rest = lines.pop()?.trimStart() ?? "";
    yield* lines;
    if (rest.trimEnd().length > MAX_MESSAGE_CHARS) break;
  }
  if (rest !== "") yield rest;
}

/** The terminal is read only while the prompt shows, so that approvals can have it during a turn. */
function fromTerminal(): ReadMessage {
  const { stdin: input, stderr: output } = process;
  const history: string[] = [];
  let typedAhead = "";

  return (signal) =>
    new Promise((resolve) => {
      const reader = createInterface({ input, output, prompt: "> ", history, signal });
      let lines: string[] = [];
      let pasting = false;
      let sent = false;

      function notePaste(_text: string, key?: Key): void {
        if (key?.name === "paste-start" || key?.name === "paste-end") pasting = key.name === "paste-start";
      }

      function prompt(): void {
        reader.setPrompt(lines.length > 0 ? "… " : "> ");
        reader.prompt();
      }

      reader.on("line", (line) => {
        const goesOn = !pasting && line.endsWith("\\");
        lines.push(goesOn ? line.slice(0, -1) : line);
        if (pasting || goesOn) return prompt();

        // Lines that arrive together, as from a terminal that does not mark a paste, are one message.
        sent = true;
        setImmediate(() => reader.close());
      });
      reader.on("SIGINT", () => {
        if (lines.length === 0 && reader.line === "") return reader.close();
        lines = [];
        reader.write(null, { ctrl: true, name: "e" });
        reader.write(null, { ctrl: true, name: "u" });
        prompt();
      });
      reader.on("error", () => reader.close());
      reader.once("close", () => {
        typedAhead = reader.line;
        input.off("keypress", notePaste);
        output.write(`${PASTE_MARKS_OFF}${sent ? "" : "\n"}`);
        resolve(sent ? lines.join("\n") : undefined);
      });

      input.on("keypress", notePaste);
      output.write(`${PASTE_MARKS_ON}\n`);
      prompt();
      reader.write(typedAhead);
    });
}
