import type { Api } from "../../protocol/api.ts";
import { ConversationChange, type Extra, MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { MODE_LABELS, Mode } from "../../protocol/permission.ts";
import { planIn } from "../../protocol/plan-mode.ts";
import { usageError } from "../command.ts";
import { parseMode, parseThinking } from "../run/flags.ts";
import { editPlan, endsWithPlan } from "../run/plan.ts";
import { exactLine, shorten } from "../terminal/text.ts";

export interface Chat {
  api: Api;
  id: ConversationId;
  commands: ReadonlyMap<string, ChatCommand>;
  /** For the help. */
  keys: [key: string, meaning: string][];
  say(text: string): void;
  /** Lets the person change `text` in their editor, as a file of that name. */
  edit(text: string, name: string): Promise<string>;
  /** Sent with the next message. */
  attach(path: string): Promise<void>;
  /** `start` begins a run, which gets this terminal's variables and is shown. */
  attend(start: () => unknown): Promise<void>;
  leave(): void;
}

export interface ChatCommand<Kind extends Chat = Chat> {
  argument?: string;
  summary: string;
  run(chat: Kind, argument: string): void | Promise<void>;
}

export const COMMANDS = new Map<string, ChatCommand>(
  Object.entries<ChatCommand>({
    model: setting("ROUTE/MODEL", "change the model", (model) => ({ model })),
    mode: setting("MODE", `change the mode: ${Mode.options.join(", ")}`, (text) => ({ mode: parseMode(text) })),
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
      run: (chat, focus) =>
        chat.attend(() =>
          chat.api.compact({ params: { conversationId: chat.id }, body: { instructions: focus || undefined } }),
        ),
    },
    continue: {
      summary: "pick up a turn that did not finish",
      run: (chat) => chat.attend(() => chat.api.continueRun({ params: { conversationId: chat.id } })),
    },
    approve: {
      argument: "[MODE] [edit] [draft]",
      summary: "leave plan mode, and have the plan carried out",
      async run(chat, text) {
        const { api, id } = chat;
        const params = { conversationId: id };
        const words = text.toLowerCase().split(/\s+/);
        const named = words.filter((word) => word !== "edit" && word !== "draft").join(" ");
        const mode = named ? parseMode(named) : undefined;
        if (mode === "plan") throw usageError("A plan cannot be carried out in plan mode.");

        const snapshot = words.includes("edit") ? await api.getConversation({ params, query: {} }) : undefined;
        const plan = snapshot && endsWithPlan(snapshot) ? await editPlan(planIn(snapshot), chat) : undefined;
        return chat.attend(() => api.approvePlan({ params, body: { mode, plan, draft: words.includes("draft") } }));
      },
    },
    rename: {
      argument: "NAME",
      summary: "name the conversation",
      async run(chat, name) {
        const { data: body } = ConversationChange.safeParse({ name });
        if (!body) throw usageError("A name has 1 to 200 characters.");
        await chat.api.changeConversation({ params: { conversationId: chat.id }, body });
        chat.say(`The conversation is now "${body.name}".`);
      },
    },
    help: { summary: "list the commands and keys", run: printHelp },
    exit: { summary: "leave, as Ctrl-D does", run: (chat) => chat.leave() },
  }),
);

/** Runs a command of the chat's or of the shell's. Any other text is a message, for which it calls `send`. */
export async function takeLine(chat: Chat, text: string, send: () => Promise<void>): Promise<void> {
  if (text === "" || (await runCommand(chat, text))) return;
  if (text.length > MAX_MESSAGE_CHARS) {
    const most = MAX_MESSAGE_CHARS.toLocaleString("en");
    throw usageError(
      `The message is too long: the most is ${most} characters.`,
      "Save it as a file, and /attach that.",
    );
  }

  const command = text.startsWith("!") && text.slice(1).trim();
  if (!command) return send();
  await chat.attend(() => chat.api.runShell({ params: { conversationId: chat.id }, body: { command } }));
}

/** Returns false for a line that is no command, such as one that begins with a path. */
async function runCommand(chat: Chat, line: string): Promise<boolean> {
  const [, name, argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/is.exec(line) ?? [];
  if (!name) return false;

  const command = chat.commands.get(name.toLowerCase());
  if (!command) {
    const added = await listAddedCommands(chat);
    if (added.some((other) => other.name.toLowerCase() === name.toLowerCase())) return false;
    throw usageError(`There is no command /${name}.`, "/help lists them.");
  }
  await command.run(chat, argument);
  return true;
}

/** Those of templates, skills, extensions and another agent. They are sent as messages, which their owner takes. */
export async function listAddedCommands(chat: Chat): Promise<{ name: string; description: string }[]> {
  const extra = await readExtra(chat);
  const folder = extra.ownWorkspace ? undefined : extra.workspace;
  const [skills, { extensions }] = await Promise.all([
    chat.api.listSkillCommands({ query: { folder } }),
    chat.api.listExtensions({ query: { workspace: folder } }),
  ]);

  return [
    ...skills.map(({ kind, name, description }) => ({ name: kind === "skill" ? `skill:${name}` : name, description })),
    ...extensions.flatMap(({ commands }) => commands),
    ...(extra.offers?.commands ?? []),
  ].filter(({ name }) => !chat.commands.has(name.toLowerCase()));
}

async function readExtra({ api, id }: Chat): Promise<Extra> {
  return (await api.getConversation({ params: { conversationId: id }, query: { limit: 1 } })).conversation.extra;
}

async function printSettings(chat: Chat): Promise<void> {
  const { model, sessionMode, thinking = "medium", network, workspace } = await readExtra(chat);
  const switches = [`thinking ${thinking}`, `network ${network ? "on" : "off"}`];
  chat.say([`${model.id}/${model.useModel}`, MODE_LABELS[sessionMode], ...switches, workspace].join(" · "));
}

/** With no argument, it shows how things stand. */
function setting(argument: string, summary: string, read: (text: string) => ConversationChange): ChatCommand {
  async function run(chat: Chat, text: string): Promise<void> {
    if (text) await chat.api.changeConversation({ params: { conversationId: chat.id }, body: read(text) });
    await printSettings(chat);
  }
  return { argument, summary, run };
}

function parseSwitch(text: string): boolean {
  if (!/^(on|off)$/i.test(text)) throw usageError("Use on or off.");
  return text.toLowerCase() === "on";
}

/** It waits for the MCP servers to start. */
export async function listPrompts(chat: Chat): Promise<{ name: string; description: string }[]> {
  const { ownWorkspace, workspace } = await readExtra(chat);
  return chat.api.listMcpPrompts({ query: { workspace: ownWorkspace ? undefined : workspace } });
}

async function printHelp(chat: Chat): Promise<void> {
  const added = [...(await listAddedCommands(chat)), ...(await listPrompts(chat))];
  const rows: [string, string][] = [
    ...Array.from(chat.commands, ([name, { argument = "", summary }]): [string, string] => [
      `/${name} ${argument}`,
      summary,
    ]),
    ...added.map(({ name, description }): [string, string] => [`/${name} `, shorten(description, 80)]),
    ["!COMMAND", "run a shell command in the sandbox; the agent sees its result"],
    ...chat.keys,
  ];
  chat.say(rows.map(([keys, summary]) => exactLine(`${keys.padEnd(19)} ${summary}`)).join("\n"));
}
