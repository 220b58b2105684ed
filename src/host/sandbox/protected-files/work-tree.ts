import type { Command, SyntaxNode } from "unbash";

const REWRITES = "checkout|switch|stash|rebase|merge|pull|reset|restore|cherry-pick|revert|bisect|am";
const MAY_REWRITE = new RegExp(`\\s(?:${REWRITES})\\b`);
const REWRITING = REWRITES.split("|");
/** What often comes with those, and writes no file of the work tree. */
const OTHER_GIT = ["add", "branch", "commit", "diff", "fetch", "log", "rev-parse", "show", "status", "tag"];
const OTHER_PROGRAMS = ["cd", "pwd", "echo", "true", "ls", "cat", "head", "tail", "grep", "wc"];

/** A command, as its words with a space between them. */
export const OPENS_NO_FILE: RegExp = /^(?:(?:cd|echo|pwd|true)(?: .*)?|(?:head|tail|wc|cat|sort)(?: -\w+| \d+)*)$/s;

const NO_EDITOR = /^(?:GIT_EDITOR|GIT_SEQUENCE_EDITOR|core\.editor)=(?:true|:)$/;
/** Git takes any start of a long option. */
const RUNS_OR_WRITES = /^(?:--(?:ex|out|upl|open)|-[a-z]*x)/;
const PLAIN_NODES = new Set([
  ...["Script", "Statement", "AndOr", "Pipeline", "Command", "Subshell", "BraceGroup", "CompoundList", "Redirected"],
  ...["Word", "Literal", "SingleQuoted", "DoubleQuoted", "FileDescriptor"],
]);
const MAX_PARSED_CHARS = 4000;

/** Whether a script has git rewrite the work tree, and runs nothing else that could write to it. */
export async function onlyRewritesWorkTree(script: string): Promise<boolean> {
  if (!script.includes("git") || !MAY_REWRITE.test(script)) return false;

  const commands = await plainCommands(script);
  const subcommands = commands.filter(([program = ""]) => !OTHER_PROGRAMS.includes(program)).map(gitSubcommand);
  return (
    subcommands.some((name) => REWRITING.includes(name)) &&
    subcommands.every((name) => REWRITING.includes(name) || OTHER_GIT.includes(name))
  );
}

/** Whether a script may have git write files of a work tree, among whatever else it does. */
export function mayCheckOut(script: string): boolean {
  return script.includes("git") && (MAY_REWRITE.test(script) || /\s(?:clone|worktree|submodule)\b/.test(script));
}

/** The words of each command of a script. None if it does more than run them, as by a substitution or a redirection. */
export async function plainCommands(script: string): Promise<string[][]> {
  if (script.length > MAX_PARSED_CHARS) return [];

  const { parse, forEachChild } = await import("unbash");
  const commands: string[][] = [];
  const queue: SyntaxNode[] = [];
  try {
    queue.push(parse(script));
  } catch {
    return [];
  }

  for (const node of queue) {
    if (!isPlain(node)) return [];
    if (node.type === "Command") commands.push(wordsOf(node));
    forEachChild(node, (child) => void queue.push(child));
  }
  return commands;
}

function isPlain(node: SyntaxNode): boolean {
  if (node.type === "Script") return !node.errors?.length;
  if (node.type === "Assignment") return NO_EDITOR.test(node.text);
  if (node.type !== "Redirect") return PLAIN_NODES.has(node.type);

  const target = node.target?.text ?? "";
  return target === "/dev/null" || (node.operator === ">&" && /^\d$/.test(target));
}

function wordsOf({ name, args }: Command): string[] {
  return [name?.value ?? "", ...args.map((arg) => (arg.type === "Word" ? arg.value : arg.text))];
}

/** Empty for another program, and for a git that is told to run or write something. */
function gitSubcommand([program, ...args]: string[]): string {
  while (args[0] === "-C" || (args[0] === "-c" && NO_EDITOR.test(args[1] ?? ""))) args.splice(0, 2);

  const [name = "", ...rest] = args;
  const runsMore =
    name === "bisect" ? rest[0] === "run" : name !== "cherry-pick" && rest.some((arg) => RUNS_OR_WRITES.test(arg));
  return program === "git" && !runsMore ? name : "";
}
