import type { Host } from "../../host/host.ts";
import { EXIT, exitCodeOfSignal, whenAskedToEnd } from "../exit.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice, printProblem } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import { chooseConversation, chooseFiles, chooseGoal, type RewindFlags } from "./goal.ts";
import { describePreview, describeResult, describeRewinds } from "./report.ts";

/** Previews, asks and rewinds. Gives the exit code. */
export async function rewind(host: Host, flags: RewindFlags): Promise<number> {
  const conversation = chooseConversation(host, flags);
  const conversationId = conversation.id;
  const past = host.rewinds.list(conversationId);
  if (flags.list) {
    process.stdout.write(flags.json ? jsonLine(past) : describeRewinds(past));
    return EXIT.finished;
  }

  const unfinished = conversation.state.lastRewind?.unfinished;
  if (unfinished) printNotice(`The latest ${unfinished} was cut short.`);

  const goal = chooseGoal(conversation, flags, past);
  const preview = await host.rewinds.preview(conversationId, goal);
  const choice = chooseFiles(conversation, preview, flags);
  (flags.json ? process.stderr : process.stdout).write(describePreview(goal, preview, choice));

  const refusal = flags.yes ? undefined : await findRefusal();
  if (refusal !== undefined) {
    if (flags.json) process.stdout.write(jsonLine({ conversationId, goal, preview, result: null }));
    return refusal;
  }

  const result = await host.rewinds.rewind(conversationId, { goal, fingerprint: preview.fingerprint, ...choice });
  process.stdout.write(flags.json ? jsonLine({ conversationId, goal, preview, result }) : describeResult(goal, result));
  return result.failed.length > 0 ? EXIT.failed : EXIT.finished;
}

/** The exit code, unless the person agrees. */
async function findRefusal(): Promise<number | undefined> {
  const keyboard = openKeyboard();
  if (!keyboard) {
    printProblem("Nothing was changed, because there is no terminal to ask on. Add --yes to go ahead.");
    return EXIT.usage;
  }

  const ending = new AbortController();
  whenAskedToEnd().then((signal) => ending.abort(signal));
  await keyboard.discardTypeAhead();
  const answer = await keyboard.ask("Go ahead? [y/N] ", ending.signal);
  if (/^y(es)?$/i.test(answer?.trim() ?? "")) return undefined;

  printNotice("Nothing was changed.");
  return ending.signal.aborted ? exitCodeOfSignal(ending.signal.reason) : EXIT.finished;
}
