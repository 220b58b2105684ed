import { type Command, findCommand } from "./commands.ts";

/** What sending a text would do. */
export type Intent =
  | { kind: "nothing" }
  | { kind: "message" }
  | { kind: "shell"; command: string }
  | { kind: "command"; run(): unknown }
  | { kind: "no_option"; name: string };

export function readIntent(commands: Command[], text: string): Intent {
  if (/^!?\s*$/.test(text)) return { kind: "nothing" };
  // `![` begins an image in Markdown.
  if (/^!(?!\[)/.test(text)) return { kind: "shell", command: text.slice(1).trim() };

  const found = findCommand(commands, text);
  if (!found) return { kind: "message" };

  const { name, options, argument, run } = found.command;
  if (options) {
    const option = options.find(({ value }) => value.toLowerCase() === found.rest.toLowerCase());
    return option ? { kind: "command", run: option.run } : { kind: "no_option", name };
  }

  // Words after a command that takes none would be thrown away.
  if (!run || (found.rest && !argument)) return { kind: "message" };
  return { kind: "command", run: () => run(found.rest) };
}
