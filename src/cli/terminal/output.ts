import { styleText } from "node:util";
import { exactLine, proseLine } from "./text.ts";

export type Style = Parameters<typeof styleText>[0];

/** Styles text for stderr, unless that is no terminal or the person has turned colour off. */
export function paint(style: Style, text: string): string {
  return styleText(style, text, { stream: process.stderr });
}

export function printProblem(message: string): void {
  process.stderr.write(`${paint("red", "belay:")} ${proseLine(message)}\n`);
}

export function printNotice(message: string): void {
  process.stderr.write(`${proseLine(message)}\n`);
}

/** Takes safe text. */
export function printLines(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
}

/** For lines that hold a file's or a model's words. */
export function printExactLines(lines: string[]): void {
  printLines(lines.map((line) => exactLine(line)));
}

let lostOutput: Error | undefined;

/** A reader that has gone, such as `head`, is no failure. Output lost in any other way, as to a full disk, is. */
export function ignoreClosedPipes(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE" && error.code !== "ECONNRESET") lostOutput ??= error;
  });
}

/** Waits for a slow reader, which `process.exit` would cut short. */
export async function flushOutput(): Promise<void> {
  await flush(process.stdout);
  if (lostOutput) {
    printProblem(`Could not write the output: ${lostOutput.message}.`);
    process.exitCode ||= 1;
  }
  await flush(process.stderr);
}

function flush(stream: NodeJS.WriteStream): Promise<void> {
  return new Promise((resolve) => stream.write("", () => setImmediate(resolve)));
}
