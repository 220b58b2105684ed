import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { ReadStream } from "node:tty";

const DISCARD_MS = 50;
const CTRL_C = 0x03;

export interface Keyboard {
  /** Throws away what was typed earlier, so that it cannot answer a question that the person has not seen. */
  discardTypeAhead(): Promise<void>;
  /** Resolves with nothing at Ctrl-D, and when `signal` takes the question away. Ctrl-C is the usual SIGINT. */
  ask(question: string, signal: AbortSignal): Promise<string | undefined>;
}

/** The person's terminal, also when stdin is a pipe. Nothing when there is nobody to ask. */
export function openKeyboard(): Keyboard | undefined {
  const input = process.stderr.isTTY ? openInput() : undefined;
  if (!input) return undefined;

  // A terminal that has gone away is reported by SIGHUP.
  input.on("error", () => {});
  return { discardTypeAhead: () => discardTypeAhead(input), ask: (question, signal) => ask(input, question, signal) };
}

/** Whether the person's terminal is all three streams, and can be drawn on. */
export function hasScreen(): boolean {
  return [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY) && process.env.TERM !== "dumb";
}

function openInput(): ReadStream | undefined {
  if (process.stdin.isTTY) return process.stdin;
  try {
    return new ReadStream(openSync("/dev/tty", "r"));
  } catch {
    return undefined;
  }
}

async function discardTypeAhead(input: ReadStream): Promise<void> {
  const discard = (keys: Buffer): void => {
    if (keys.includes(CTRL_C)) interrupt();
  };

  input.setRawMode(true).on("data", discard).resume();
  await setTimeout(DISCARD_MS);
  input.off("data", discard).pause().setRawMode(false);
}

function ask(input: ReadStream, question: string, signal: AbortSignal): Promise<string | undefined> {
  if (signal.aborted) return Promise.resolve(undefined);

  return new Promise((resolve) => {
    const reader = createInterface({ input, output: process.stderr, prompt: question, signal });
    let answer: string | undefined;

    reader.on("SIGINT", interrupt);
    reader.on("error", () => reader.close());
    reader.once("line", (line) => {
      answer = line;
      reader.close();
    });
    reader.once("close", () => {
      if (answer === undefined) process.stderr.write("\r\x1b[2K");
      resolve(answer);
    });
    reader.prompt();
  });
}

/** In raw mode Ctrl-C is only a key. */
function interrupt(): void {
  process.emit("SIGINT", "SIGINT");
}
