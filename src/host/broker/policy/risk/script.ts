import { posix } from "node:path";
import type { Command, Redirect, SyntaxNode } from "unbash";
import { type Finding, quote, unknown } from "./assessment.ts";
import { judgeAssignment, unwrap } from "./wrappers.ts";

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
  /** The text that was past the limits, and is not in `commands`. */
  unread: string[];
}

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
const TOO_DEEP = unknown("It is nested too deeply to follow.");
const TOO_LONG = unknown("It is too long to follow.");

export async function readScript(source: string): Promise<Script> {
  const reader = new Reader(await import("unbash"));
  reader.read(source, 0);
  return reader.script;
}

class Reader {
  readonly script: Script = { commands: [], findings: [], plain: true, unread: [] };
  readonly #parser: Parser;
  #parses = 0;
  #characters = 0;

  constructor(parser: Parser) {
    this.#parser = parser;
  }

  read(source: string, depth: number): void {
    this.#parses++;
    this.#characters += source.length;
    if (this.#parses > MAX_PARSES || this.#characters > MAX_PARSED_CHARACTERS) {
      this.#note(this.#parses > MAX_PARSES ? TOO_DEEP : TOO_LONG);
      this.script.unread.push(source);
      return;
    }

    try {
      this.#visit(this.#parser.parse(source), depth);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#note(TOO_DEEP);
      this.script.unread.push(source);
    }
  }

  #note(finding?: Finding): void {
    this.script.plain = false;
    if (finding) this.script.findings.push(finding);
  }

  #visit(node: SyntaxNode, depth: number, piped?: Word): void {
    if (!PLAIN_NODES.has(node.type)) this.#note(judgeSyntax(node));
    if (node.type === "Script" && node.errors?.length) this.#note(unknown("It is not valid shell syntax."));
    if (node.type === "Word" && node.text.startsWith("~")) this.#note();
    if (node.type === "Redirect" && !isHarmless(node)) this.#note(judgeRedirect(node));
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
    if (script && !script.fixed) this.#note(unknown("It runs shell code that is put together only when it runs."));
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

    const value = args.map((word) => word.value).join(" ");
    return { value, fixed: args.every(({ fixed }) => fixed) && !/^-|[\\%]/.test(value) };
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
  if (node.type === "Function") return unknown(`It defines the function ${quote(node.name.value)}.`);

  const evaluates =
    EVALUATING_NODES.has(node.type) ||
    (node.type === "ParameterExpansion" && (node.prefix === "!" || node.index !== undefined)) ||
    ((node.type === "TestBinary" || node.type === "TestUnary") && /^-(?:eq|ne|lt|le|gt|ge|v)$/.test(node.operator));
  return evaluates ? unknown("It has the shell evaluate a value, which can run commands.") : undefined;
}

function isHarmless({ operator, target }: Redirect): boolean {
  const text = target?.text ?? "";
  return NO_FILE.test(text) || (operator.endsWith("&") && /^(?:\d+|-)$/.test(text));
}

function judgeRedirect({ operator, target }: Redirect): Finding | undefined {
  const path = posix.normalize(target?.value ?? "");
  if (/^\/dev\/(?:tcp|udp)\//.test(path)) return unknown(`It opens a network connection, ${quote(path)}.`);
  if (operator === "<") return undefined;
  if (DISK.test(path)) return { risk: "destructive", text: `It writes over the disk ${quote(path)}.` };
  return { risk: "changing", text: `It ${operator.endsWith(">>") ? "appends to" : "writes"} ${quote(path)}.` };
}
