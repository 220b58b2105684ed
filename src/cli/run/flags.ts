import { type Command, InvalidArgumentError, Option } from "commander";
import type { Caller } from "../../protocol/caller.ts";
import type { Rule } from "../../protocol/config.ts";
import { ThinkingLevel, VariableName } from "../../protocol/conversations.ts";
import type { Flags } from "../../protocol/extensions.ts";
import { HOST_FORMS, NamedHost } from "../../protocol/hosts.ts";
import { MODE_LABELS, Mode } from "../../protocol/permission.ts";

export interface TurnFlags {
  cwd?: string;
  assistant?: string;
  agent?: string;
  model?: string;
  thinking?: ThinkingLevel;
  mode?: Mode;
  draft?: boolean;
  network?: boolean;
  allow?: Rule[];
  allowHost?: Rule[];
  env?: string[];
  attach?: string[];
  continue?: boolean;
  conversation?: string;
  json?: boolean;
  flag?: Flags;
}

/** Those that a schedule takes too. */
export function addTermOptions(command: Command): Command {
  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, path];

  return command
    .option("--cwd <dir>", "the folder to work in (default: this one)")
    .option("--assistant <id>", "start from review, research, documents, data, or a preset in config.json")
    .option("--agent <id>", "the agent (default: builtin)")
    .option("--model <route/model>", "the model (default: defaultModel in config.json)")
    .option("--thinking <level>", `how much the model thinks: ${ThinkingLevel.options.join(", ")}`, parseThinking)
    .option(
      "--mode <mode>",
      `what runs unasked: ${Mode.options.join(", ")} (default: defaultMode, or default in a script)`,
      parseMode,
    )
    .option("--draft", "work unasked on a private copy of the folder, to review and apply afterwards")
    .option("--network", "let commands reach every public host")
    .option("--no-network", "turn --network off again, in a continued conversation")
    .option(
      "--allow <tool[:match]>",
      'an allow rule for this run, such as "bash:npm test"; a deny rule still wins; can be repeated',
      parseRule,
    )
    .option("--allow-host <host[:port]>", "let this run reach a host, public or local; can be repeated", parseHost)
    .option("--env <name>", "pass this variable on to commands; can be repeated", parseVariable)
    .option(
      "--attach <path>",
      "a further folder to work in, or a file under 100 MiB to send along; can be repeated",
      collect,
    );
}

export function addTurnOptions(command: Command): Command {
  return addTermOptions(command)
    .option("--flag <name[=value]>", "set a flag of an extension; can be repeated", parseFlag)
    .addOption(new Option("-c, --continue", "go on with this folder's newest conversation").conflicts("conversation"))
    .option("--conversation <id>", "go on with this conversation; the start of its id is enough")
    .option("--json", "print the events, one a line, instead of the reply");
}

function parseRule(text: string, earlier: Rule[] = []): Rule[] {
  const [, tool, match] = /^([^:\s]+)(?::(.*\S.*))?$/s.exec(text.trim()) ?? [];
  if (!tool) throw new InvalidArgumentError('Use TOOL or TOOL:MATCH, such as read:~/notes or "bash:npm test".');
  return [...earlier, { tool, match: match?.trim(), decision: "allow" }];
}

function parseHost(text: string, earlier: Rule[] = []): Rule[] {
  if (NamedHost.safeParse(text).success) return [...earlier, { tool: "host", match: text.trim(), decision: "allow" }];
  throw new InvalidArgumentError(`Use ${HOST_FORMS}. For every public host, use --network.`);
}

/** What the flags add for this run alone. */
export function termsOf({ allow = [], allowHost = [], flag }: TurnFlags): Pick<Caller, "allowed" | "flags"> {
  return { allowed: [...allow, ...allowHost], flags: flag };
}

export function parseVariable(text: string, earlier: string[] = []): string[] {
  if (VariableName.safeParse(text).success) return [...earlier, text];
  throw new InvalidArgumentError("Give only its name, as in: NODE_ENV=test belay run --env NODE_ENV.");
}

function parseFlag(text: string, earlier: Flags = {}): Flags {
  const [, name, value = "true"] = /^([^=\s]+)(?:=(.*))?$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Use NAME or NAME=VALUE.");
  return { ...earlier, [name]: value === "true" || (value !== "false" && value) };
}

/** Takes a mode's id or its label, in any letter case and with any separator. */
export function parseMode(text: string): Mode {
  const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");
  const mode = Mode.options.find((id) => [id, MODE_LABELS[id]].map(letters).includes(letters(text)));
  if (!mode) throw new InvalidArgumentError(`Use one of ${Mode.options.join(", ")}.`);
  return mode;
}

export function parseThinking(text: string): ThinkingLevel {
  const { data: level } = ThinkingLevel.safeParse(text.trim().toLowerCase());
  if (!level) throw new InvalidArgumentError(`Use one of ${ThinkingLevel.options.join(", ")}.`);
  return level;
}
