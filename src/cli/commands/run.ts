import { type Command, Option } from "commander";
import { toFailure } from "../../protocol/failure.ts";
import { withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { EXIT, exitCodeOf, whenAskedToEnd } from "../exit.ts";
import { beginTurn, continues } from "../run/begin.ts";
import { addTurnOptions, type TurnFlags, termsOf } from "../run/flags.ts";
import { readPrompt } from "../run/prompt.ts";
import { Result } from "../run/result.ts";
import { attendTurn } from "../run/turn.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

interface RunFlags extends TurnFlags {
  detach?: boolean;
  output?: "text" | "json";
  schema?: string;
}

const NOTES = `
Put -- before a prompt that begins with a dash. A continued conversation keeps
its model, thinking level, mode, network switch and names of variables, until
an option changes them.

Exit codes: 0 finished, 1 failed, 2 bad usage, 3 a call needed approval, 130 interrupted.`;

export function define(command: Command, build: Build): void {
  addTurnOptions(command)
    .description("give the agent one task: the reply goes to stdout, progress to stderr")
    .argument("[prompt]", "the task, in quotes; piped input is added to it; with none, --continue finishes a turn")
    .option("--detach", "leave it to the server, which is started if need be, and print the conversation's id")
    .addOption(
      new Option("--output <format>", "with json, print one object that holds the answer, status, usage and receipt")
        .choices(["text", "json"])
        .conflicts(["json", "detach"]),
    )
    .addOption(
      new Option("--schema <file>", "print the answer as JSON that fits this JSON Schema, or fail").conflicts([
        "json",
        "detach",
      ]),
    )
    .addHelpText("after", NOTES)
    .allowExcessArguments()
    .action(async (prompt: string | undefined, flags: RunFlags) => {
      const result = new Result(flags.output === "json");
      try {
        if (command.args.length > 1)
          throw usageError("There is more than one prompt.", "Put the whole task in quotes.");
        if (flags.schema !== undefined) result.schema = (await import("../run/schema.ts")).loadSchema(flags.schema);
        process.exitCode = result.print(await run(prompt, flags, result, build));
      } catch (error) {
        result.print(exitCodeOf(toFailure(error)), toFailure(error));
        throw error;
      }
    });
}

async function run(argument: string | undefined, flags: RunFlags, result: Result, build: Build): Promise<number> {
  const text = await readPrompt(argument, { needed: !continues(flags) });
  if (!text && (!continues(flags) || argument !== undefined)) {
    throw usageError(
      "There is no prompt.",
      'Give one in quotes, as in belay run "Explain this project", or pipe it in.',
    );
  }

  if (!text && result.schema) throw usageError("--schema needs a prompt to go with.");
  const asked = text && result.schema ? `${text}\n\n${result.schema.instruction}` : text;
  const keyboard = openKeyboard();
  const ending = whenAskedToEnd();
  const { detach = false, json = false } = flags;
  const attended = detach || keyboard !== undefined;
  const options = { ...termsOf(flags), attended, needsServer: detach, detached: detach };

  return withClient(build, options, async (client) => {
    const start = await beginTurn(client, asked, flags, keyboard !== undefined);
    result.conversationId = start.id;
    if (!detach) return attendTurn(client, start, { keyboard, ending, json, ...(result.isWanted && { result }) });

    process.stdout.write(json ? jsonLine({ id: start.id }) : `${start.id}\n`);
    if (process.stderr.isTTY) printNotice(`To follow it: belay attach ${shortId(start.id)}`);
    return EXIT.finished;
  });
}
