import { type Command, InvalidArgumentError, Option } from "commander";
import { type Build, withHost } from "../command.ts";
import type { RewindFlags } from "../rewind/goal.ts";

export function define(command: Command, build: Build): void {
  command
    .description("take the last turns back: their files, their messages, or both")
    .addOption(new Option("--cwd <dir>", "the folder whose newest conversation is meant").conflicts("conversation"))
    .option("--conversation <id>", "the conversation (default: this folder's newest)")
    .option("--turns <n>", "how many turns to take back (default: 1)", parseTurns)
    .addOption(
      new Option("--only <turn>", "take back this turn's changes to files alone, counted from 1, and keep later work")
        .argParser(parseTurns)
        .conflicts(["turns", "undo", "list", "conversationOnly"]),
    )
    .addOption(new Option("--files-only", "keep the conversation as it is").conflicts("conversationOnly"))
    .option("--conversation-only", "keep the files as they are")
    .addOption(new Option("--undo [id]", "undo the latest rewind that is not undone, or this one").conflicts("turns"))
    .addOption(new Option("--list", "list the rewinds and their undoings").conflicts(["turns", "undo"]))
    .option("--keep <paths...>", "leave these files as they are")
    .option("--overwrite [paths...]", "also rewind files that someone else changed: these, or all of them")
    .option("-y, --yes", "do not ask")
    .option("--json", "print the preview and the result as one JSON object")
    .action(async (flags: RewindFlags) => {
      const { rewind } = await import("../rewind/rewind.ts");
      process.exitCode = await withHost(build, { attended: false }, (host) => rewind(host, flags));
    });
}

function parseTurns(typed: string): number {
  if (!/^0*[1-9]\d*$/.test(typed.trim())) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(typed);
}
