import { type Finding, quote, unknown } from "./assessment.ts";
import { type Options, programName, readOptions } from "./options.ts";
import type { SimpleCommand, Word } from "./script.ts";

interface Wrapper extends Options {
  names: string;
  /** How many operands of its own stand before the command. */
  skips?: number;
  /** Whether it joins its operands and has a shell run them. */
  joins?: boolean;
  /** Whether it adds arguments that it reads when it runs. */
  feeds?: boolean;
  /** Why even a harmless command is in doubt behind it. */
  doubt?: string;
  /** Each ends where a command can follow. */
  examples: string[];
}

/** Programs that run the command that follows them. */
export const WRAPPERS: Wrapper[] = [
  { names: "env", flags: "-i -0 --ignore-environment", valued: "-u -C --unset --chdir", examples: ["env -u A CI=1"] },
  { names: "command builtin exec nohup setsid busybox", flags: "-p", examples: ["command", "exec", "nohup"] },
  { names: "time", flags: "-p -v", valued: "-f", examples: ["/usr/bin/time -v"] },
  { names: "nice ionice", valued: "-n -c --adjustment", examples: ["nice -n 5", "ionice -c3"] },
  { names: "stdbuf", valued: "-i -o -e", examples: ["stdbuf -oL"] },
  {
    names: "timeout",
    flags: "-v --foreground --preserve-status",
    valued: "-k -s --kill-after --signal",
    skips: 1,
    examples: ["timeout 5", "timeout -s KILL 1m"],
  },
  {
    names: "xargs",
    flags: "-0 -r -t -x --null --no-run-if-empty",
    valued: "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter",
    feeds: true,
    examples: ["xargs -0 -n1", "xargs -I {}"],
  },
  { names: "eval", joins: true, examples: ["eval"] },
  { names: "watch", flags: "-d -t -e -g", valued: "-n --interval", joins: true, examples: ["watch -n 1"] },
  {
    names: "sudo doas",
    flags: "-E -H -n -S -k -i -s",
    valued: "-u -g -D -p --user --group",
    doubt: "runs a command with another user's rights",
    examples: ["sudo", "sudo -n -u root"],
  },
  {
    names: "npx bunx uvx",
    flags: "-y --yes --no-install",
    valued: "-p --package --from",
    doubt: "runs a package's code",
    examples: ["npx -y"],
  },
];

const SHELLS = ["bash", "sh", "dash", "ash", "zsh", "ksh"];
const SHELL_OPTIONS = { flags: "-c -e -u -x -v -l -s --login --norc --noprofile", valued: "-o -O" };
const FIND_ACTION = /^-(?:exec|ok)(?:dir)?$/;
const HARMLESS_VARIABLE = /^(?:[a-z][a-z0-9]*|[A-Z]|CI|NO_COLOR|FORCE_COLOR|TERM|TZ|LANG|LC_\w+|NODE_ENV|PGPASSWORD)$/;
const FED: Word = { value: "{}", fixed: false };

export interface Unwrapped {
  commands?: SimpleCommand[];
  script?: Word;
  findings?: Finding[];
  wraps?: Finding[];
  /** Whether the commands get more than their words say. */
  feeds?: boolean;
}

export function judgeAssignment(name: string): Finding | undefined {
  return HARMLESS_VARIABLE.test(name)
    ? undefined
    : unknown(`It sets ${quote(name)}, which may change what programs do.`);
}

/** What a command has other programs run. */
export function unwrap({ words, input, outer = words }: SimpleCommand): Unwrapped {
  const name = programName(words[0]?.value);
  const args = words.slice(1);
  if (name === "find") return unwrapFind(args);
  if (SHELLS.includes(name)) return unwrapShell(name, args, input);

  const wrapper = WRAPPERS.find(({ names }) => names.split(" ").includes(name));
  if (!wrapper || (name === "command" && /^-[vV]$/.test(args[0]?.value ?? ""))) return {};

  const { operands, strange, values } = readOptions(args, wrapper, "operand");
  const findings = judgeOptions(name, strange);
  const wraps = wrapper.doubt ? [unknown(`${quote(name)} ${wrapper.doubt}.`)] : [];

  const start = operands.findIndex(({ value }, place) => place >= (wrapper.skips ?? 0) && !/^\w+=/.test(value));
  const inner = start < 0 ? [] : operands.slice(start);
  if (wrapper.joins) return { wraps, findings, script: join(operands) };

  const own = operands.slice(0, operands.length - inner.length);
  const assigned = own.flatMap(({ value }) => /^\w+(?==)/.exec(value) ?? []);
  const doubts = assigned.flatMap((variable) => judgeAssignment(variable) ?? []);
  if (!join([...own, ...values.map(({ word }) => word)]).fixed) doubts.push(unknown(lateArguments(name)));

  const placeholder = values.find(({ option }) => option === "-I")?.word.value;
  const command = wrapper.feeds
    ? { words: inner.length > 0 ? feed([...inner, FED], placeholder) : [] }
    : { words: inner, input, outer };
  return {
    wraps,
    findings: [...findings, ...doubts],
    commands: [command],
    feeds: wrapper.feeds || assigned.length > 0,
  };
}

export function judgeOptions(name: string, strange: string[]): Finding[] {
  return strange.map((option) => unknown(`Belay does not know the option ${quote(option)} of ${quote(name)}.`));
}

export function lateArguments(name: string): string {
  return `What ${quote(name)} does depends on arguments that are known only when it runs.`;
}

function unwrapShell(name: string, args: Word[], input: Word | undefined): Unwrapped {
  const { operands, strange } = readOptions(args, SHELL_OPTIONS, "operand");
  const options = args.slice(0, args.length - operands.length);
  const inline = options.some(({ value }) => /^-[a-z]+$/.test(value) && value.includes("c"));

  const script = inline ? operands[0] : operands.length === 0 ? input : undefined;
  return script ? { wraps: [], script, findings: judgeOptions(name, strange) } : {};
}

function unwrapFind(args: Word[]): Unwrapped {
  const commands: SimpleCommand[] = [];
  let open: Word[] | undefined;

  for (const word of args) {
    if (word.value === ";" || (word.value === "+" && open?.at(-1)?.value === "{}")) open = undefined;
    else if (open) open.push(word);
    else if (FIND_ACTION.test(word.value)) {
      open = [];
      commands.push({ words: open });
    }
  }
  return { commands: commands.map(({ words }) => ({ words: feed(words, "{}") })), feeds: commands.length > 0 };
}

function feed(words: Word[], placeholder: string | undefined): Word[] {
  return words.map((word) => (placeholder && word.value.includes(placeholder) ? { ...word, fixed: false } : word));
}

function join(words: Word[]): Word {
  return { value: words.map(({ value }) => value).join(" "), fixed: words.every(({ fixed }) => fixed) };
}
