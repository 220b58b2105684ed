import { navigate } from "wouter/use-browser-location";
import type { Conversation } from "../../protocol/conversations.ts";
import { saveFile } from "../controls/save-file.ts";
import { call } from "../state/connection/api.ts";
import { isUsable } from "../state/host.ts";
import { conversationPath } from "../state/navigation.ts";
import { aimRewind } from "../state/rewind.ts";
import { language, t } from "../text/translate.ts";
import { routesFor } from "./agents/offer.ts";
import { type Choices, thinkingLevels } from "./choices.tsx";
import { showModel } from "./route-names.ts";

interface CommandOption {
  value: string;
  description: string;
  run(): unknown;
}

export interface Command {
  /** Without the slash. */
  name: string;
  description: string;
  /** What free text after the name means. */
  argument?: string;
  /** One of them must follow the name. */
  options?: CommandOption[];
  /** With neither this nor `options`, the line is sent as a message, for the host to expand. */
  run?(argument: string): unknown;
}

/** All that `/` offers, in order. A further source of commands, such as the host's skills, is one more line here. */
export function listCommands(choices: Choices, conversation?: Conversation): Command[] {
  const commands = [...choiceCommands(choices), ...(conversation ? conversationCommands(choices, conversation) : [])];
  const own = commands.filter(({ options }) => options?.length !== 0);
  const agents = (conversation?.extra.offers?.commands ?? [])
    .filter(({ name }) => !own.some((known) => known.name === name))
    .map(({ name, description, hint }) => ({ name, description, argument: hint }));
  return [...own, ...agents];
}

/** The command that a line begins with, and the rest of the line. */
export function findCommand(commands: Command[], text: string): { command: Command; rest: string } | undefined {
  const [start = "", name] = /^\/(\S+)\s*/.exec(text) ?? [];
  const command = commands.find((known) => known.name.toLowerCase() === name?.toLowerCase());
  return command && { command, rest: text.slice(start.length).trim() };
}

function choiceCommands(choices: Choices): Command[] {
  const { agent, routes, model, change } = choices;
  const models =
    model === undefined
      ? []
      : routesFor(agent, routes)
          .filter(isUsable)
          .flatMap((route) => route.models);

  const options = {
    model: models.map((info) => ({
      value: info.ref,
      description: showModel(info),
      run: () => change({ model: info.ref }),
    })),
    mode: agent.modes.map((mode) => ({
      value: mode,
      description: t(`composer.mode.${mode}.allows`),
      run: () => change({ mode }),
    })),
    thinking: thinkingLevels(choices).map((thinking) => ({
      value: thinking,
      description: t(`composer.thinking.${thinking}`),
      run: () => change({ thinking }),
    })),
    network: (["off", "on"] as const).map((value) => ({
      value,
      description: t(`composer.network.${value}`),
      run: () => change({ network: value === "on" }),
    })),
  };

  return (["model", "mode", "thinking", "network"] as const).map((name) => ({
    name,
    description: t(`composer.command.${name}`),
    options: options[name],
  }));
}

/** Those that need nothing after their name, so that the palette offers them too. */
export function turnCommands(agent: Choices["agent"], { id: conversationId, state }: Conversation): Command[] {
  const params = { conversationId };
  const canBranch = agent.abilities.includes("branch");
  const { turn, lastMessageId: messageId } = state;

  const commands: (Command | false)[] = [
    agent.abilities.includes("compact") && {
      name: "compact",
      description: t("composer.command.compact"),
      argument: t("composer.command.compactArgument"),
      run: (instructions) => call("compact", { params, body: { instructions: instructions || undefined } }),
    },
    turn > 0 && {
      name: "rewind",
      description: t("composer.command.rewind"),
      run: () => aimRewind({ turn, what: canBranch ? "both" : "files" }),
    },
    canBranch &&
      messageId !== null && {
        name: "fork",
        description: t("composer.command.fork"),
        async run() {
          const forked = await call("forkConversation", {
            params,
            body: { messageId, where: "at", mark: t("conversation.fork.mark") },
          });
          navigate(conversationPath(forked.conversation));
        },
      },
  ];
  return commands.filter((command) => command !== false);
}

function conversationCommands({ agent }: Choices, conversation: Conversation): Command[] {
  const params = { conversationId: conversation.id };

  return [
    ...turnCommands(agent, conversation),
    {
      name: "rename",
      description: t("composer.command.rename"),
      argument: t("composer.command.renameArgument"),
      run: (name) => call("changeConversation", { params, body: { name } }),
    },
    {
      name: "export",
      description: t("composer.command.export"),
      options: (["markdown", "jsonl"] as const).map((format) => ({
        value: format,
        description: t(`composer.command.${format}`),
        async run() {
          const { fileName, content } = await call("exportConversation", { params, query: { format, language } });
          saveFile(new Blob([content]), fileName);
        },
      })),
    },
    { name: "new", description: t("composer.command.new"), run: () => navigate("/") },
  ];
}
