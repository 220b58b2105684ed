import type { Dialog, DialogAnswer } from "../../protocol/extensions.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { prose, proseLine } from "../terminal/text.ts";

/** Puts an extension's question to the person. Ctrl-D declines any. */
export async function askDialog(keyboard: Keyboard, dialog: Dialog, ended: AbortSignal): Promise<DialogAnswer> {
  const { extension, kind, title, text, options } = dialog;
  const choices = options.map((option, index) => `  ${index + 1}. ${proseLine(option)}`);
  const lines = [`The extension "${proseLine(extension)}" asks: ${prose(title)}`, prose(text), ...choices];
  const question = { confirm: "Yes or no? [y/N] ", select: "A number, or Enter for none: ", input: "> " }[kind];

  await keyboard.discardTypeAhead();
  if (!ended.aborted) process.stderr.write(`\n${lines.filter(Boolean).join("\n")}\n`);

  for (;;) {
    const line = await keyboard.ask(question, ended);
    const answer = line === undefined ? null : readAnswer(dialog, line);
    if (answer !== undefined) return answer;
  }
}

function readAnswer({ kind, options }: Dialog, line: string): DialogAnswer | undefined {
  if (kind === "input") return line;

  const word = line.trim().toLowerCase();
  if (["", "n", "no"].includes(word)) return null;
  if (kind === "select") return options[Number(word) - 1];
  return ["y", "yes"].includes(word) || undefined;
}
