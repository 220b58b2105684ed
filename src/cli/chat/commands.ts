import type { Host } from "../../host/host.ts";
import type { ConversationChange } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { MODE_LABELS, Mode } from "../../protocol/permission.ts";
import { usageError } from "../command.ts";
import { change } from "../conversations/changes.ts";
import { parseMode, parseThinking } from "../run/flags.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, shorten } from "../terminal/text.ts";

export interface Chat {
  host: Host;
  id: ConversationId;
  /** Sent with the next message. */
  attach(path: string): Promise<void>;
  /** Shows the run that `start` begins, until it has ended. */
  attend(start: () => Promise<void>): Promise<void>;
  leave(): void;
}

interface ChatCommand {
  argument?: string;
  summary: string;
  run(chat: Chat, argument: string): void | Promise<void>;
}

const COMMANDS = new Map<string, ChatCommand>(
  Object.entries<ChatCommand>({
    model: setting("ROUTE/MODEL", "change the model", (model) => ({ model })),
    mode: setting("MODE", Mode.options.join(", "), (text) => ({ mode: parseMode(text) })),
    thinking: setting("LEVEL", "how much the model thinks", (text) => ({ thinking: parseThinking(text) })),
    network: setting("on|off", "whether commands may use the network", (text) => ({ network: parseSwitch(text) })),
    attach: {
      argument: "PATH",
      summary: "send a file or folder with the next message",
      run: (chat, path) => chat.attach(path),
    },
    compact: {
      argument: "[FOCUS]",
      summary: "summarise the earlier messages, to free the model's context",
      run: ({ host, id, attend }, focus) => attend(() => host.conversations.compact(id, focus || undefined)),
    },
    continue: {
      summary: "pick up a turn that did not finish",
      run: ({ host, id, attend }) => attend(() => host.conversations.resume(id)),
    },
    approve: {
      argument: "[MODE]",
      summary: "leave plan mode, and have the plan carried out",
      run({ host, id, attend }, text) {
        const mode = text ? parseMode(text) : undefined;
        if (mode === "plan") throw usageError("A plan cannot be carried out in plan mode.");
        return attend(() => host.conversations.approvePlan(id, { mode }));
      },
    },
    rename: {
      argument: "NAME",
      summary: "name the conversation",
      run: ({ host, id }, name) => change(host, id, { name }),
    },
    help: { summary: "show this", run: printHelp },
    exit: { summary: "leave, as Ctrl-D does", run: (chat) => chat.leave() },
  }),
);

/** Returns false for a line that is no command, such as one that begins with a path. */
export async function runCommand(chat: Chat, line: string): Promise<boolean> {
  const [, name, argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(line) ?? [];
  if (!name) return false;

  const command = COMMANDS.get(name.toLowerCase());
  if (!command) {
    const added = await listAddedCommands(chat);
    if (added.some((other) => other.name.toLowerCase() === name.toLowerCase())) return false;
    throw usageError(`There is no command /${name}.`, "/help lists them.");
  }
  await command.run(chat, argument);
  return true;
}

/** Those of templates, skills and extensions. They are sent as messages, which the host or an extension takes. */
async function listAddedCommands({ host, id }: Chat): Promise<{ name: string; description: string }[]> {
  const { extra } = host.conversations.get(id);
  const folder = extra.ownWorkspace ? undefined : extra.workspace;
  const [skills, { extensions }] = await Promise.all([host.skills.commands(folder), host.extensions.list(folder)]);

  return [
    ...skills.map(({ kind, name, description }) => ({ name: kind === "skill" ? `skill:${name}` : name, description })),
    ...extensions.flatMap(({ commands }) => commands),
  ].filter(({ name }) => !COMMANDS.has(name.toLowerCase()));
}

export function printSettings({ host, id }: Chat): void {
  const { model, sessionMode, thinking = "medium", network, workspace } = host.conversations.get(id).extra;
  const switches = [`thinking ${thinking}`, `network ${network ? "on" : "off"}`];
  printNotice([`${model.id}/${model.useModel}`, MODE_LABELS[sessionMode], ...switches, workspace].join(" · "));
}

/** With no argument, it shows how things stand. */
function setting(argument: string, summary: string, read: (text: string) => ConversationChange): ChatCommand {
  async function run(chat: Chat, text: string): Promise<void> {
    if (text) await chat.host.conversations.change(chat.id, read(text));
    printSettings(chat);
  }
  return { argument, summary, run };
}

function parseSwitch(text: string): boolean {
  if (!/^(on|off)$/i.test(text)) throw usageError("Use on or off.");
  return text.toLowerCase() === "on";
}

async function printHelp(chat: Chat): Promise<void> {
  const { extra } = chat.host.conversations.get(chat.id);
  const prompts = await (await chat.host.mcp()).prompts(extra.ownWorkspace ? undefined : extra.workspace);
  const added = [...(await listAddedCommands(chat)), ...prompts];
  const rows: [string, string][] = [
    ...Array.from(COMMANDS, ([name, { argument = "", summary }]): [string, string] => [
      `/${name} ${argument}`,
      summary,
    ]),
    ...added.map(({ name, description }): [string, string] => [`/${name} `, shorten(description, 80)]),
    ["!COMMAND", "run a shell command in the sandbox; the agent sees its result"],
    ["\\ at a line's end", "go on in the next line"],
    ["Ctrl-C", "stop the turn, or clear the line"],
  ];
  process.stderr.write(rows.map(([keys, summary]) => `${exactLine(keys.padEnd(20) + summary)}\n`).join(""));
}
