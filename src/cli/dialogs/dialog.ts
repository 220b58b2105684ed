import { readDialogAnswer } from "../../protocol/dialog-answers.ts";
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
    const answer = line === undefined ? null : readDialogAnswer(dialog, line);
    if (answer !== undefined) return answer;
  }
}
