import { existsSync } from "node:fs";
import type { Argument, Command, Option } from "commander";
import { locateHome } from "../../host/base/home.ts";
import type { Api } from "../../protocol/api.ts";
import { ThinkingLevel } from "../../protocol/conversations.ts";
import { MODE_LABELS } from "../../protocol/permission.ts";
import { withClient } from "../client/client.ts";
import type { Build } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { exactLine, shorten } from "../terminal/text.ts";

const MAX_CONVERSATIONS = 30;
const MAX_ABOUT_CHARS = 70;

type Choice = [value: string, about?: string];
type Source = Choice[] | ":files" | ":folders" | ((api: Api) => Promise<Choice[]>);

/** What fills a place, by the first pattern that fits its command and its usage, as in `run --cwd <dir>`. */
const SOURCES: [RegExp, Source][] = [
  [/<mode>$/, Object.entries(MODE_LABELS)],
  [/--thinking /, ThinkingLevel.options.map((level) => [level])],
  [/--env /, Object.keys(process.env).map((name) => [name])],
  [/<(?:dir|folder)>$/, ":folders"],
  [/<(?:file|paths?|source|runs?|name\|folder)\W*$|\[(?:file|paths?)\W*$/, ":files"],
  [/<route\/model>$/, listModels],
  [/<route>$/, async (api) => (await api.getStatus({})).routes.map(({ id, name }) => [id, name])],
  [/--agent /, async (api) => (await api.getStatus({})).agents.map(({ id, name }) => [id, name])],
  [/--conversation |<conversation>$|^(?:attach|trace|conversations \S+) <id>$/, listConversations],
  [/^draft \S+ <id>$/, async (api) => (await api.listDrafts({ query: {} })).map(({ id, name }) => [shortId(id), name])],
  [/^inbox \S+ <id>$/, async (api) => (await api.listInbox({})).map(({ id, summary }) => [shortId(id), summary])],
  [/^schedule \S+ <id>$/, async (api) => (await api.listSchedules({})).map(({ id, prompt }) => [shortId(id), prompt])],
];

/** The lines for a shell's script. `words` follow `belay`, and the last is the one being typed. */
export async function suggest(program: Command, words: string[], build: Build): Promise<string> {
  const [, option = "", typed = ""] = /^(--[^=]+=)?(.*)$/s.exec(words.at(-1) ?? "") ?? [];
  const source = findSource(program, [...words.slice(0, -1), ...(option ? [option.slice(0, -1)] : [])], typed);
  if (typeof source === "string") return `${source}\n`;

  // Pressing Tab must not be what makes a home.
  const ask = async (list: (api: Api) => Promise<Choice[]>): Promise<Choice[]> =>
    existsSync(locateHome(process.env).root) ? withClient(build, { attended: false }, ({ api }) => list(api)) : [];
  const choices = typeof source === "function" ? await ask(source) : source;

  return choices
    .filter(([value]) => value.startsWith(typed) && exactLine(value) === value && !/\s/.test(value))
    .map(
      ([value, about = ""]) => `${option}${value}\t${shorten(exactLine(about).replace(/\s/g, " "), MAX_ABOUT_CHARS)}\n`,
    )
    .join("");
}

function findSource(program: Command, before: string[], typed: string): Source {
  let command = program;
  let open: Option | undefined;
  let operands = 0;

  for (const word of before) {
    const inner =
      operands === 0 && !open && command.commands.find((one) => [one.name(), ...one.aliases()].includes(word));
    if (inner) command = inner;
    else if (!open && !word.startsWith("-")) operands++;

    const named = open ? undefined : command.options.find(({ long, short }) => word === long || word === short);
    open = named?.required || named?.optional ? named : undefined;
  }

  if (open && !(open.optional && typed.startsWith("-"))) return sourceOf(command, open, open.flags);

  const help = command.createHelp();
  if (typed.startsWith("-"))
    return help.visibleOptions(command).map(({ long = "", description }) => [long, description]);
  if (operands === 0 && command.commands.length > 0) {
    return help.visibleCommands(command).map((inner) => [inner.name(), inner.description()]);
  }

  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands] ?? (last?.variadic ? last : undefined);
  return argument ? sourceOf(command, argument, `<${argument.name()}>`) : [];
}

function sourceOf(command: Command, { argChoices }: Option | Argument, usage: string): Source {
  if (argChoices) return argChoices.map((choice) => [choice]);

  const words = [usage];
  for (let outer = command; outer.parent; outer = outer.parent) words.unshift(outer.name());
  return SOURCES.find(([pattern]) => pattern.test(words.join(" ")))?.[1] ?? [];
}

async function listModels(api: Api): Promise<Choice[]> {
  const { routes } = await api.getStatus({});
  return routes.flatMap(({ models, problem }) => (problem ? [] : models.map(({ ref, name }): Choice => [ref, name])));
}

async function listConversations(api: Api): Promise<Choice[]> {
  const newest = await api.listConversations({ query: { limit: MAX_CONVERSATIONS } });
  return newest.map(({ id, name }) => [shortId(id), name]);
}
