import type { Dialog, DialogAnswer } from "../../protocol/extensions.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { prose, proseLine } from "../terminal/text.ts";

const QUESTIONS: Record<Dialog["kind"], string> = {
  confirm: "Yes or no? [y/N] ",
  select: "A number, or Enter for none: ",
  input: "> ",
  editor: "New text, or Enter to keep it: ",
};

/** Puts an extension's or a server's question to the person. Ctrl-D declines any. */
export async function askDialog(keyboard: Keyboard, dialog: Dialog, ended: AbortSignal): Promise<DialogAnswer> {
  const { extension, fromServer, kind, title, text, options } = dialog;
  const asker = fromServer ? "MCP server" : "extension";
  const choices = options.map((option, index) => `  ${index + 1}. ${proseLine(option)}`);
  const lines = [`The ${asker} "${proseLine(extension)}" asks: ${prose(title)}`, prose(text), ...choices];

  await keyboard.discardTypeAhead();
  if (!ended.aborted) process.stderr.write(`\n${lines.filter(Boolean).join("\n")}\n`);

  for (;;) {
    const line = await keyboard.ask(QUESTIONS[kind], ended);
    const answer = line === undefined ? null : readAnswer(dialog, line);
    if (answer !== undefined) return answer;
  }
}

function readAnswer({ kind, text, options }: Dialog, line: string): DialogAnswer | undefined {
  if (kind === "input") return line;
  if (kind === "editor") return line || text;

  const word = line.trim().toLowerCase();
  // A choice may itself be "No", or a number.
  const choice = options[Number(word) - 1] ?? options.find((option) => proseLine(option).toLowerCase() === word);
  if (word && choice !== undefined) return choice;

  if (["", "n", "no"].includes(word)) return null;
  return (kind === "confirm" && ["y", "yes"].includes(word)) || undefined;
}
