import type { Command } from "commander";
import { withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { EXIT, whenAskedToEnd } from "../exit.ts";
import { beginTurn, continues } from "../run/begin.ts";
import { addTurnOptions, type TurnFlags, termsOf } from "../run/flags.ts";
import { readPrompt } from "../run/prompt.ts";
import { attendTurn } from "../run/turn.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

interface RunFlags extends TurnFlags {
  detach?: boolean;
}

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("give the agent one task: the reply goes to stdout, progress to stderr")
    .argument("[prompt]", "the task, in quotes; piped input is added to it; with none, --continue finishes a turn")
    .option("--detach", "leave it to the server, which is started if need be, and print the conversation's id")
    .addHelpText("after", "\nExit codes: 0 finished, 1 failed, 2 bad usage, 3 a call needed approval, 130 interrupted.")
    .allowExcessArguments()
    .action((prompt: string | undefined, flags: RunFlags) => {
      if (command.args.length > 1) throw usageError("There is more than one prompt.", "Put the whole task in quotes.");
      return run(prompt, flags, build);
    });
}

async function run(argument: string | undefined, flags: RunFlags, build: Build): Promise<void> {
  const text = await readPrompt(argument, { needed: !continues(flags) });
  if (!text && (!continues(flags) || argument !== undefined)) {
    throw usageError(
      "There is no prompt.",
      'Give one in quotes, as in belay run "Explain this project", or pipe it in.',
    );
  }

  const keyboard = openKeyboard();
  const ending = whenAskedToEnd();
  const { detach = false, json = false } = flags;
  const attended = detach || keyboard !== undefined;
  const options = { ...termsOf(flags), attended, needsServer: detach, detached: detach };

  process.exitCode = await withClient(build, options, async (client) => {
    const start = await beginTurn(client, text, flags, keyboard !== undefined);
    if (!detach) return attendTurn(client, start, { keyboard, ending, json });

    process.stdout.write(json ? jsonLine({ id: start.id }) : `${start.id}\n`);
    if (process.stderr.isTTY) printNotice(`To follow it: belay attach ${shortId(start.id)}`);
    return EXIT.finished;
  });
}
