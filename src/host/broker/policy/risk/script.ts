import { posix } from "node:path";
import type { Command, Redirect, SyntaxNode } from "unbash";
import type { Text } from "../../../../protocol/phrases/fill.ts";
import { say } from "../../../../protocol/phrases/say.ts";
import { type Finding, quote, unknown } from "./assessment.ts";
import { type Options, programName, readOptions } from "./options.ts";

const MAX_DEPTH = 12;
/** A substitution in an `eval` is read both as an argument and as code, so the work could double at each level. */
const MAX_PARSES = 200;
/** Parsing holds the event loop, and nested substitutions make it slow. */
const MAX_PARSED_CHARACTERS = 10_000;
const LITERAL_NODES = new Set(["Word", "Literal", "SingleQuoted", "DoubleQuoted"]);
const PLAIN_NODES = new Set([
  ...LITERAL_NODES,
  ...["Script", "Statement", "AndOr", "Pipeline", "Command", "Subshell", "BraceGroup", "CompoundList"],
  ...["Redirected", "Redirect", "FileDescriptor", "Time", "Negation"],
]);
/** Bash evaluates a variable's text in these, and so runs any substitution that the text holds. */
const EVALUATING_NODES = new Set(["ArithmeticExpansion", "ArithmeticCommand", "ArithmeticFor", "Slice", "Transform"]);
const NO_FILE = /^\/dev\/(?:null|stdout|stderr)$/;
const DISK = /^\/dev\/(?:sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper)/;
const TOO_DEEP = unknown(say("risks.tooDeep"));
const TOO_LONG = unknown(say("risks.tooLong"));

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
    doubt: say("risks.otherUser"),
    examples: ["sudo", "sudo -n -u root"],
  },
  {
    names: "npx bunx uvx",
    flags: "-y --yes --no-install",
    valued: "-p --package --from",
    doubt: say("risks.runsPackage"),
    examples: ["npx -y"],
  },
];

const SHELLS = ["bash", "sh", "dash", "ash", "zsh", "ksh"];
const SHELL_OPTIONS = { flags: "-c -e -u -x -v -l -s --login --norc --noprofile", valued: "-o -O" };
const FIND_ACTION = /^-(?:exec|ok)(?:dir)?$/;
const HARMLESS_VARIABLE = /^(?:[a-z][a-z0-9]*|[A-Z]|CI|NO_COLOR|FORCE_COLOR|TERM|TZ|LANG|LC_\w+|NODE_ENV|PGPASSWORD)$/;
const FED: Word = { value: "{}", fixed: false };

type Parser = typeof import("unbash");

export interface Word {
  /** Without its quotes. An expansion stays as it was typed. */
  value: string;
  /** Whether the program gets exactly `value`. */
  fixed: boolean;
}

export interface SimpleCommand {
  words: Word[];
  /** What it gets on stdin, where the script spells that out. */
  input?: Word;
  /** The whole command that ends in this one, as `timeout 5 make` ends in `make`. */
  outer?: Word[];
  /** Set if it only starts another command of the script: what it adds to that command's risk. */
  wraps?: Finding[];
}

/** What a shell script would run. */
export interface Script {
  /** With those in substitutions, behind wrappers and in `bash -c` strings. */
  commands: SimpleCommand[];
  /** What the shell itself does, such as a redirect. */
  findings: Finding[];
  /** Whether the commands' words say it all: there is no assignment, expansion, redirect to a file or control flow. */
  plain: boolean;
  /** The files that its redirects write. Each is also one of the findings. */
  written: Word[];
  /** The text that was past the limits, and is not in `commands`. */
  unread: string[];
}

export async function readScript(source: string): Promise<Script> {
  const reader = new Reader(await import("unbash"));
  reader.read(source, 0);
  return reader.script;
}

class Reader {
  readonly script: Script = { commands: [], findings: [], plain: true, written: [], unread: [] };
  readonly #parser: Parser;
  #parses = 0;
  #characters = 0;

  constructor(parser: Parser) {
    this.#parser = parser;
  }

  read(source: string, depth: number): void {
    this.#parses++;
    this.#characters += source.length;
    try {
      if (this.#parses > MAX_PARSES) this.#skip(source, TOO_DEEP);
      else if (this.#characters > MAX_PARSED_CHARACTERS) this.#skip(source, TOO_LONG);
      else this.#visit(this.#parser.parse(source), depth);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#skip(source, TOO_DEEP);
    }
  }

  #skip(source: string, why: Finding): void {
    this.#note(why);
    this.script.unread.push(source);
  }

  #note(finding?: Finding): void {
    this.script.plain = false;
    if (finding) this.script.findings.push(finding);
  }

  #visit(node: SyntaxNode, depth: number, piped?: Word): void {
    if (!PLAIN_NODES.has(node.type)) this.#note(judgeSyntax(node));
    if (node.type === "Script" && node.errors?.length) this.#note(unknown(say("risks.badSyntax")));
    if (node.type === "Word" && node.text.startsWith("~")) this.#note();
    if (node.type === "Redirect" && !isHarmless(node)) this.#note(judgeRedirect(node));
    if (node.type === "Redirect" && node.target && node.operator !== "<" && !isHarmless(node))
      this.script.written.push({ value: node.target.value, fixed: this.#isLiteral(node.target) });
    if (node.type === "Command") this.#add(this.#toCommand(node, piped), depth);

    let previous: SyntaxNode | undefined;
    this.#parser.forEachChild(node, (child) => {
      const printed = node.type === "Pipeline" && previous?.type === "Command" ? this.#printedBy(previous) : undefined;
      this.#visit(child, depth, printed);
      previous = child;
    });
  }

  #add(command: SimpleCommand, depth: number): void {
    if (command.words.length === 0) return;

    const { commands = [], script, findings = [], wraps, feeds } = unwrap(command);
    this.script.commands.push({ ...command, wraps });
    for (const finding of findings) this.#note(finding);
    if (feeds) this.#note();
    if (depth >= MAX_DEPTH) {
      this.#note(TOO_DEEP);
      return;
    }

    for (const inner of commands) this.#add(inner, depth + 1);
    if (script && !script.fixed) this.#note(unknown(say("risks.builtAtRunTime")));
    if (script) this.read(script.value, depth + 1);
  }

  #toCommand({ name, args, redirects }: Command, piped?: Word): SimpleCommand {
    const words = (name ? [name, ...args] : []).map((word) => ({
      value: word.type === "Word" ? word.value : word.text,
      fixed: this.#isLiteral(word),
    }));

    const source = redirects.findLast(({ operator }) => operator.startsWith("<"));
    if (!source) return { words, input: piped };
    if (source.descriptor || source.type === "Redirect") return { words };
    if (source.type === "HereString") {
      return { words, input: source.target && { value: source.target.value, fixed: this.#isLiteral(source.target) } };
    }
    const { text } = source.body;
    return { words, input: { value: text, fixed: source.delimiter?.quoted === true || !/[$`\\]/.test(text) } };
  }

  /** What `echo` or a bare `cat` passes down a pipe. */
  #printedBy(node: Command): Word | undefined {
    const { words, input } = this.#toCommand(node);
    const [program, ...args] = words;
    if (program?.value === "cat" && args.length === 0) return input;
    if (program?.value !== "echo" && program?.value !== "printf") return undefined;

    const { value, fixed } = join(args);
    return { value, fixed: fixed && !/^-|[\\%]/.test(value) };
  }

  #isLiteral(node: SyntaxNode): boolean {
    let literal = LITERAL_NODES.has(node.type);
    this.#parser.forEachChild(node, (child) => {
      literal &&= this.#isLiteral(child);
    });
    return literal;
  }
}

function judgeSyntax(node: SyntaxNode): Finding | undefined {
  if (node.type === "Assignment") return judgeAssignment(node.name);
  if (node.type === "For" || node.type === "Select") return judgeAssignment(node.name.value);
  if (node.type === "Function") return unknown(say("risks.definesFunction", { name: quote(node.name.value) }));

  const evaluates =
    EVALUATING_NODES.has(node.type) ||
    (node.type === "ParameterExpansion" && (node.prefix === "!" || node.index !== undefined)) ||
    ((node.type === "TestBinary" || node.type === "TestUnary") && /^-(?:eq|ne|lt|le|gt|ge|v)$/.test(node.operator));
  return evaluates ? unknown(say("risks.evaluates")) : undefined;
}

function isHarmless({ operator, target }: Redirect): boolean {
  const text = target?.text ?? "";
  return NO_FILE.test(text) || (operator.endsWith("&") && /^(?:\d+|-)$/.test(text));
}

function judgeRedirect({ operator, target }: Redirect): Finding | undefined {
  const path = posix.normalize(target?.value ?? "");
  if (/^\/dev\/(?:tcp|udp)\//.test(path)) return unknown(say("risks.connects", { path: quote(path) }));
  if (operator === "<") return undefined;
  if (DISK.test(path)) return { risk: "destructive", text: say("risks.overwritesDisk", { path: quote(path) }) };
  return {
    risk: "changing",
    text: say(operator.endsWith(">>") ? "risks.appends" : "risks.writes", { path: quote(path) }),
  };
}

interface Wrapper extends Options {
  names: string;
  /** How many operands of its own stand before the command. */
  skips?: number;
  /** Whether it joins its operands and has a shell run them. */
  joins?: boolean;
  /** Whether it adds arguments that it reads when it runs. */
  feeds?: boolean;
  /** Why even a harmless command is in doubt behind it. */
  doubt?: Text;
  /** Each ends where a command can follow. */
  examples: string[];
}

interface Unwrapped {
  commands?: SimpleCommand[];
  script?: Word;
  findings?: Finding[];
  wraps?: Finding[];
  /** Whether the commands get more than their words say. */
  feeds?: boolean;
}

function judgeAssignment(name: string): Finding | undefined {
  if (HARMLESS_VARIABLE.test(name)) return undefined;
  return unknown(say("risks.setsEnvironment", { name: quote(name) }));
}

/** What a command has other programs run. */
function unwrap({ words, input, outer = words }: SimpleCommand): Unwrapped {
  const name = programName(words[0]?.value);
  const args = words.slice(1);
  if (name === "find") return unwrapFind(args);
  if (SHELLS.includes(name)) return unwrapShell(name, args, input);

  const wrapper = WRAPPERS.find(({ names }) => names.split(" ").includes(name));
  if (!wrapper || (name === "command" && /^-[vV]$/.test(args[0]?.value ?? ""))) return {};

  const { operands, strange, values } = readOptions(args, wrapper, "operand");
  const findings = judgeOptions(name, strange);
  const wraps = wrapper.doubt ? [unknown(say("risks.does", { subject: quote(name), does: wrapper.doubt }))] : [];

  const start = operands.findIndex(({ value }, place) => place >= (wrapper.skips ?? 0) && !/^\w+=/.test(value));
  const inner = start < 0 ? [] : operands.slice(start);
  if (wrapper.joins) return { wraps, findings, script: join(operands) };

  const own = operands.slice(0, operands.length - inner.length);
  const assigned = own.flatMap(({ value }) => /^\w+(?==)/.exec(value) ?? []);
  findings.push(...assigned.flatMap((variable) => judgeAssignment(variable) ?? []));
  if (!join([...own, ...values.map(({ word }) => word)]).fixed) findings.push(lateArguments(name));

  const placeholder = values.find(({ option }) => option === "-I")?.word.value;
  const command = wrapper.feeds
    ? { words: inner.length > 0 ? feed([...inner, FED], placeholder) : [] }
    : { words: inner, input, outer };
  return { wraps, findings, commands: [command], feeds: wrapper.feeds || assigned.length > 0 };
}

export function judgeOptions(name: string, strange: string[]): Finding[] {
  return strange.map((option) => unknown(say("risks.unknownOption", { option: quote(option), name: quote(name) })));
}

export function lateArguments(name: string): Finding {
  return unknown(say("risks.argumentsUnknown", { name: quote(name) }));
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
