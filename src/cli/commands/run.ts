import type { Command } from "commander";
import { type Build, usageError, withHost } from "../command.ts";
import { whenAskedToEnd } from "../exit.ts";
import { beginTurn, continues } from "../run/begin.ts";
import { addTurnOptions, allowedBy, type TurnFlags } from "../run/flags.ts";
import { readPrompt } from "../run/prompt.ts";
import { attendTurn } from "../run/turn.ts";
import { openKeyboard } from "../terminal/keyboard.ts";

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("give the agent one task: the reply goes to stdout, progress to stderr")
    .argument("[prompt]", "the task, in quotes; piped input is added to it; with none, --continue finishes a turn")
    .addHelpText("after", "\nExit codes: 0 finished, 1 failed, 2 bad usage, 3 a call needed approval, 130 interrupted.")
    .allowExcessArguments()
    .action((prompt: string | undefined, flags: TurnFlags) => {
      if (command.args.length > 1) throw usageError("There is more than one prompt.", "Put the whole task in quotes.");
      return run(prompt, flags, build);
    });
}

async function run(argument: string | undefined, flags: TurnFlags, build: Build): Promise<void> {
  const text = await readPrompt(argument, { needed: !continues(flags) });
  if (!text && (!continues(flags) || argument !== undefined)) {
    throw usageError(
      "There is no prompt.",
      'Give one in quotes, as in belay run "Explain this project", or pipe it in.',
    );
  }

  const keyboard = openKeyboard();
  const ending = whenAskedToEnd();
  const options = { attended: keyboard !== undefined, allowed: allowedBy(flags) };
  process.exitCode = await withHost(build, options, async (host) => {
    const start = await beginTurn(host, text, flags);
    return attendTurn(host, start, { keyboard, ending, json: flags.json ?? false });
  });
}
