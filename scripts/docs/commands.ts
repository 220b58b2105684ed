import type { Argument, Command, Option } from "commander";
import { slug } from "github-slugger";
import { COMMANDS } from "../../src/cli/chat/commands.ts";
import { KEYS } from "../../src/cli/chat/screen/keys.ts";
import { SCREEN_COMMANDS } from "../../src/cli/chat/screen/pickers.ts";
import { createProgram } from "../../src/cli/program.ts";
import { type Blocks, capitalised, code, codeList, fence, page, prose, table } from "./markdown.ts";

export function wholeProgram(): Promise<Command> {
  return createProgram(undefined, { distFolder: "", version: "0" });
}

/** The subcommand that runs when none is named. Commander has no public way to ask. */
export function defaultOf(command: Command): Command | undefined {
  const name: unknown = Reflect.get(command, "_defaultCommandName");
  return command.commands.find((inner) => inner.name() === name);
}

export async function commandsPage(): Promise<string> {
  const { commands } = await wholeProgram();

  return page("Commands", "src/cli", [
    "`belay` alone starts the server and opens the app, and takes the options of [`belay serve`](#belay-serve). " +
      "`belay --version` prints the version, and `--help` works on every command. " +
      "[Scripts and CI](../guides/scripts.md) explains input, output and exit codes.",
    overview(commands),
    "The chat in the terminal has [commands](#chat-commands) and [keys](#chat-keys) of its own.",
    ...commands.flatMap((command) => describeCommand(command, "##")),
    "## Chat commands",
    "Type these in [`belay chat`](../chat.md). `/help` also lists those of your skills, templates, extensions and " +
      "MCP servers. `!COMMAND` runs a shell command in the sandbox, and the agent sees its output.",
    table(
      ["Command", "Works from a pipe", "What it does"],
      Array.from(SCREEN_COMMANDS, ([name, { argument = "", summary }]) => [
        code(`/${name} ${argument}`.trim()),
        COMMANDS.has(name) ? "Yes" : "No",
        capitalised(summary),
      ]),
    ),
    "## Chat keys",
    table(
      ["Key", "What it does"],
      KEYS.map(([key, meaning]) => [prose(key), capitalised(meaning)]),
    ),
  ]);
}

function nameOf(command: Command): string {
  return command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();
}

function overview(commands: readonly Command[]): string | undefined {
  const link = (name: string): string => `[${code(name)}](#${slug(name)})`;
  return table(
    ["Command", "What it does"],
    commands.map((command) => [link(nameOf(command)), capitalised(command.description())]),
  );
}

function describeCommand(command: Command, level: string): Blocks {
  const options = command.options.filter(({ hidden }) => !hidden);
  const parts = [...command.registeredArguments, ...options];
  const isOnlyGroup = command.commands.length > 0 && parts.length === 0;
  const usage = [nameOf(command), options.length > 0 && "[options]", ...command.registeredArguments.map(usageOf)];
  const usual = defaultOf(command);

  const summary = [
    `${capitalised(command.description())}.`,
    usual && `With no subcommand, it runs ${code(usual.name())}.`,
    command.aliases().length > 0 && `It is also called ${codeList(command.aliases())}.`,
  ];
  return [
    `${level} ${nameOf(command)}`,
    summary.filter(Boolean).join(" "),
    !isOnlyGroup && fence("text", usage.filter(Boolean).join(" ")),
    table(
      ["Argument or option", "Meaning"],
      parts.map((part) => [code("flags" in part ? part.flags : usageOf(part)), meaningOf(part)]),
    ),
    ...(isOnlyGroup ? [] : notesOf(command)),
    overview(command.commands),
    ...command.commands.flatMap((inner) => describeCommand(inner, `${level}#`)),
  ];
}

function usageOf(argument: Argument): string {
  const name = `${argument.name()}${argument.variadic ? "..." : ""}`;
  return argument.required ? `<${name}>` : `[${name}]`;
}

function meaningOf({ description, argChoices, defaultValue, defaultValueDescription }: Argument | Option): string {
  if (!description) return "";

  const isShown = ["string", "number"].includes(typeof defaultValue);
  const fallback = defaultValueDescription ?? (isShown ? String(defaultValue) : undefined);
  return [
    capitalised(description),
    fallback && ` (default: ${prose(fallback)})`,
    argChoices && `. One of ${codeList(argChoices)}`,
  ].join("");
}

/** The paragraphs that `--help` prints after the options. One with indented lines keeps its layout. */
function notesOf(command: Command): Blocks {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();

  const paragraphs = help.slice(command.helpInformation().length).trim().split("\n\n");
  return paragraphs.map((text) => (/^ /m.test(text) ? fence("text", text) : prose(text)));
}
