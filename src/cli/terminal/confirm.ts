import { EXIT, exitCodeOfSignal, whenAskedToEnd } from "../exit.ts";
import { openKeyboard } from "./keyboard.ts";
import { printNotice, printProblem } from "./output.ts";

/** The exit code, unless the person agrees. */
export async function findRefusal(question = "Go ahead? [y/N] "): Promise<number | undefined> {
  const keyboard = openKeyboard();
  if (!keyboard) {
    printProblem("Nothing was changed, because there is no terminal to ask on. Add --yes to go ahead.");
    return EXIT.usage;
  }

  const ending = new AbortController();
  whenAskedToEnd().then((signal) => ending.abort(signal));
  await keyboard.discardTypeAhead();
  const answer = await keyboard.ask(question, ending.signal);
  if (/^y(es)?$/i.test(answer?.trim() ?? "")) return undefined;

  printNotice("Nothing was changed.");
  return ending.signal.aborted ? exitCodeOfSignal(ending.signal.reason) : EXIT.finished;
}
