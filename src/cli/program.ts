import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import type { Build, CommandModule } from "./command.ts";
import { EXIT, exitCodeOf } from "./exit.ts";
import { printProblem } from "./terminal/output.ts";

/** To add a command, write its file and list it here. Only the command that is called is loaded, unless it is to complete the others. */
const COMMANDS: Record<string, () => Promise<CommandModule>> = {
  serve: () => import("./commands/serve.ts"),
  service: () => import("./commands/service.ts"),
  desktop: () => import("./commands/desktop.ts"),
  run: () => import("./commands/run.ts"),
  chat: () => import("./commands/chat.ts"),
  attach: () => import("./commands/attach.ts"),
  inbox: () => import("./commands/inbox.ts"),
  receipt: () => import("./commands/receipt.ts"),
  channel: () => import("./commands/channel.ts"),
  schedule: () => import("./commands/schedule.ts"),
  conversations: () => import("./commands/conversations.ts"),
  usage: () => import("./commands/usage.ts"),
  trace: () => import("./commands/trace.ts"),
  auth: () => import("./commands/auth.ts"),
  models: () => import("./commands/models.ts"),
  extensions: () => import("./commands/extensions.ts"),
  mcp: () => import("./commands/mcp.ts"),
  memory: () => import("./commands/memory.ts"),
  search: () => import("./commands/search.ts"),
  draft: () => import("./commands/draft.ts"),
  rewind: () => import("./commands/rewind.ts"),
  effects: () => import("./commands/effects.ts"),
  grants: () => import("./commands/grants.ts"),
  trust: () => import("./commands/trust.ts"),
  skills: () => import("./commands/skills.ts"),
  subagents: () => import("./commands/subagents.ts"),
  eval: () => import("./commands/eval.ts"),
  doctor: () => import("./commands/doctor.ts"),
  backup: () => import("./commands/backup.ts"),
  restore: () => import("./commands/restore.ts"),
  completions: () => import("./commands/completions.ts"),
};

/** Sets `process.exitCode`, and never rejects. */
export async function runProgram(args: string[], distFolder: string): Promise<void> {
  try {
    const { version } = JSON.parse(readFileSync(join(distFolder, "manifest.json"), "utf8")) as { version: string };
    if (args[0] === "--version" || args[0] === "-V") {
      process.stdout.write(`${version}\n`);
      return;
    }

    if (looksLikePrompt(args)) {
      printProblem('That is no command. To give the agent a task, use belay run "the task", or belay chat.');
      process.exitCode = EXIT.usage;
      return;
    }

    const words = namesNoCommand(args) ? ["serve", "--open", ...args] : args;
    const program = await createProgram(words[0], { distFolder, version });
    await program.parseAsync(words, { from: "user" });
  } catch (error) {
    process.exitCode = await report(error);
  }
}

/** A single unknown word is more likely a slip, for which the parser suggests a command. */
function looksLikePrompt([first = ""]: string[]): boolean {
  return !first.startsWith("-") && /[^\w-]/.test(first);
}

function namesNoCommand([first]: string[]): boolean {
  return first === undefined || (first.startsWith("-") && first !== "--help" && first !== "-h");
}

/** With no command `called`, it has them all. */
export async function createProgram(called: string | undefined, build: Build): Promise<Command> {
  const program = new Command("belay")
    .description(
      "A local workbench where AI agents work on your folders.\nWith no command, it starts and opens the app.",
    )
    .usage("[command] [options]")
    .version(build.version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (message) => printProblem(reword(message, called)) });

  const all = Object.entries(COMMANDS);
  const named = all.filter(([name]) => name === called && name !== "completions");
  for (const [name, load] of named.length > 0 ? named : all) {
    const { define } = await load();
    define(program.command(name), build);
  }
  return program;
}

/** The parser hands a misspelt subcommand to the default one, which then complains of an argument. */
function reword(message: string, called = ""): string {
  const word = /too many arguments for 'list'\. Expected 0 arguments but got \d+: ([^\s,.]+)/.exec(message)?.[1];
  if (!word) return message.replace(/^error: /, "");
  return `"belay ${called}" has no command "${word}". "belay ${called} --help" lists them.`;
}

async function report(error: unknown): Promise<number> {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.finished : EXIT.usage;

  const { BelayError, describeFailure, toFailure } = await import("../protocol/failure.ts");
  const failure = toFailure(error);
  printProblem(describeFailure(failure));
  if (process.env.BELAY_DEBUG && !(error instanceof BelayError)) console.error(error);
  return exitCodeOf(failure);
}
