import type { Host } from "../../host/host.ts";
import { Approver } from "../approvals/approver.ts";
import { DialogAsker } from "../dialogs/asker.ts";
import { type EndingSignal, EXIT, exitCodeOfSignal } from "../exit.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { Screen } from "../terminal/screen.ts";
import { jsonLine } from "../terminal/text.ts";
import type { TurnStart } from "./begin.ts";
import { askToSpendMore, budgetHolding } from "./budget.ts";
import { Countdown } from "./countdown.ts";
import { followTurn, type Watcher } from "./follow.ts";
import { reportEndingJobs } from "./jobs.ts";
import { reportOutcome, reportUsage } from "./outcome.ts";
import { askToCarryOut, endsWithPlan } from "./plan.ts";
import { Transcript } from "./transcript.ts";

export interface TurnOptions {
  keyboard: Keyboard | undefined;
  ending: Promise<EndingSignal>;
  json: boolean;
  /** More turns follow in this process, and its jobs go on. */
  inChat?: boolean;
}

const printEvents: Watcher = { onEvent: (event) => process.stdout.write(jsonLine(event)) };

/** Shows a turn and asks its approvals until it ends. Returns the exit code. */
export async function attendTurn(host: Host, start: TurnStart, options: TurnOptions): Promise<number> {
  const { keyboard, ending, json, inChat } = options;
  const screen = new Screen();
  const approver = keyboard && new Approver(host, keyboard, screen);
  const askers = approver ? [approver, new DialogAsker(host, keyboard, screen)] : [];
  const stopAsking = (): Promise<unknown> => Promise.all(askers.map((asker) => asker.close()));
  const shown = json
    ? [printEvents]
    : [new Transcript(screen, !options.inChat || !start.before?.runs.length), new Countdown(screen)];
  const following = followTurn(host.feed, start, [...shown, ...askers]);
  const leaving = new AbortController();
  let declined = false;

  async function runToEnd(): Promise<undefined> {
    for (;;) {
      await host.conversations.idle(start.id);
      // A chat has a command for this, and a plan that goes to a file has not been read.
      const canAsk = keyboard && !inChat && !json && process.stdout.isTTY && !leaving.signal.aborted;
      if (canAsk && endsWithPlan(following.current())) {
        if (!(await screen.hold(() => askToCarryOut(host, keyboard, leaving.signal)))) return;
        await host.conversations.approvePlan(start.id);
        continue;
      }

      const budget = budgetHolding(following.current()?.runs.at(-1));
      if (!budget || !keyboard || leaving.signal.aborted) return;

      printNotice(budget.message);
      declined = !(await askToSpendMore(keyboard, budget, leaving.signal));
      if (declined) return;
      host.usage.renew(start.id);
      await host.conversations.resume(start.id);
    }
  }

  let signal: EndingSignal | undefined;
  try {
    signal = await Promise.race([runToEnd(), ending, ...(approver ? [approver.failed] : [])]);
    leaving.abort();
    await stopAsking();

    if (signal) screen.status("Stopping… Press Ctrl-C again to exit at once.");
    if (signal) await (signal === "SIGINT" ? host.conversations.stop(start.id) : host.close());
  } catch (error) {
    await stopAsking();
    throw error;
  } finally {
    following.stop();
    screen.settle();
  }

  if (process.stderr.isTTY && !json) reportUsage(following.current(), start);
  const goOnWith = inChat ? "/continue" : `belay run --conversation ${start.id}`;
  if (declined) printNotice(`Paused. To go on: ${goOnWith}`);
  if (endsWithPlan(following.current()) && !json) {
    printNotice(`To carry out the plan: ${inChat ? "/approve" : `${goOnWith} --mode auto "Go ahead"`}`);
  }
  const exitCode = declined ? EXIT.failed : reportOutcome(following.current(), start, goOnWith);
  if (!inChat) reportEndingJobs(host.jobs.list(start.id));
  return signal ? exitCodeOfSignal(signal) : exitCode;
}
