import { type Command, InvalidArgumentError, Option } from "commander";
import { MODE_LABELS, Mode } from "../../protocol/permission.ts";
import { type Build, usageError, withHost } from "../command.ts";
import { whenAskedToEnd } from "../exit.ts";
import { beginTurn, parseConversationId, type TurnFlags } from "../run/begin.ts";
import { readPrompt } from "../run/prompt.ts";
import { attendTurn } from "../run/turn.ts";
import { openKeyboard } from "../terminal/keyboard.ts";

interface RunFlags extends TurnFlags {
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command
    .description("give the agent one task: the reply goes to stdout, progress to stderr")
    .argument("[prompt]", "the task, in quotes; piped input is added to it")
    .option("--cwd <dir>", "the folder to work in (default: this one)")
    .option("--agent <id>", "the agent (default: builtin)")
    .option("--model <route/model>", "the model (default: defaultModel in config.json)")
    .option("--mode <mode>", "what runs unasked: default (nothing), auto_edit (reads and edits) or yolo", parseMode)
    .option("--network", "let commands use the network")
    .option("--no-network", "take that back, in a continued conversation")
    .addOption(
      new Option("-c, --continue", "go on with this folder's newest conversation; with no prompt, finish its turn") //
        .conflicts("conversation"),
    )
    .option("--conversation <id>", "go on with this conversation", parseConversationId)
    .option("--json", "print the events, one a line, instead of the reply")
    .addHelpText("after", "\nExit codes: 0 finished, 1 failed, 2 bad usage, 3 a call needed approval, 130 interrupted.")
    .allowExcessArguments()
    .action((prompt: string | undefined, flags: RunFlags) => {
      if (command.args.length > 1) throw usageError("There is more than one prompt.", "Put the whole task in quotes.");
      return run(prompt, flags, build);
    });
}

async function run(argument: string | undefined, flags: RunFlags, build: Build): Promise<void> {
  const continues = Boolean(flags.continue || flags.conversation);
  const text = await readPrompt(argument, { needed: !continues });
  if (!text && (!continues || argument !== undefined)) {
    throw usageError(
      "There is no prompt.",
      'Give one in quotes, as in belay run "Explain this project", or pipe it in.',
    );
  }

  const keyboard = openKeyboard();
  const ending = whenAskedToEnd();
  process.exitCode = await withHost(build, { attended: keyboard !== undefined }, async (host) => {
    const start = await beginTurn(host, text, flags);
    return attendTurn(host, start, { keyboard, ending, json: flags.json ?? false });
  });
}

/** Takes a mode's id or its label, in any letter case and with any separator. */
function parseMode(text: string): Mode {
  const letters = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");
  const mode = Mode.options.find((id) => [id, MODE_LABELS[id]].map(letters).includes(letters(text)));
  if (!mode) throw new InvalidArgumentError(`Use one of ${Mode.options.join(", ")}.`);
  return mode;
}
