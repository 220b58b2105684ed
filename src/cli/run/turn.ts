import { holdsWork } from "../../protocol/draft-work.ts";
import { Approver } from "../approvals/approver.ts";
import type { Client } from "../client/client.ts";
import { shortId } from "../conversations/find.ts";
import { DialogAsker } from "../dialogs/asker.ts";
import { type EndingSignal, EXIT, exitCodeOfSignal } from "../exit.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { Screen } from "../terminal/screen.ts";
import { jsonLine } from "../terminal/text.ts";
import type { TurnStart } from "./begin.ts";
import { askToSpendMore, budgetHolding } from "./budget.ts";
import { Countdown } from "./countdown.ts";
import { FirstQuestion, followTurn, type Watcher, withoutPastQuestions } from "./follow.ts";
import { endJobs, tellOfWakingJobs } from "./jobs.ts";
import { reportDraft, reportOutcome, reportReceipt } from "./outcome.ts";
import { askToCarryOut, endsWithPlan } from "./plan.ts";
import type { Result } from "./result.ts";
import { Transcript } from "./transcript.ts";

export interface TurnOptions {
  keyboard: Keyboard | undefined;
  ending: Promise<EndingSignal>;
  json: boolean;
  result?: Result;
  /** More turns follow in this process, and its jobs go on. */
  inChat?: boolean;
  /** A signal ends only this process, and the turn goes on. */
  onlyWatches?: boolean;
}

const printEvents: Watcher = { onEvent: (event) => process.stdout.write(jsonLine(event)) };

/** Shows a turn and asks its approvals until it ends. Returns the exit code. */
export async function attendTurn(client: Client, start: TurnStart, options: TurnOptions): Promise<number> {
  const { keyboard, ending, json, result, inChat, onlyWatches } = options;
  const { api } = client;
  const params = { conversationId: start.id };
  const screen = new Screen();
  const approver = keyboard && new Approver(api, keyboard, screen);
  const askers = approver ? [approver, new DialogAsker(api, keyboard, screen)] : [];
  const stopAsking = (): Promise<unknown> => Promise.all(askers.map((asker) => asker.close()));
  const shown = json
    ? [printEvents]
    : [new Transcript(screen, !options.inChat || !start.before?.runs.length, result), new Countdown(screen)];
  const question = new FirstQuestion();
  const asking = (keyboard || onlyWatches ? askers : [question]).map((asker) =>
    withoutPastQuestions(asker, start.joined),
  );
  const following = followTurn(client, start, [...shown, ...asking]);
  const leaving = new AbortController();
  let declined = false;

  async function runToEnd(): Promise<undefined> {
    for (;;) {
      await following.end();
      const problem = leaving.signal.aborted ? undefined : result?.takeProblem();
      if (problem) {
        await api.rejectAnswer({ params, body: { problem } });
        continue;
      }

      // A chat has a command for this, and a plan that goes to a file has not been read.
      const canAsk = keyboard && !inChat && !json && !result && process.stdout.isTTY && !leaving.signal.aborted;
      const snapshot = following.current();
      if (canAsk && snapshot && endsWithPlan(snapshot)) {
        const body = await screen.hold(() => askToCarryOut(client, keyboard, snapshot, leaving.signal));
        if (!body) return;
        await api.approvePlan({ params, body });
        continue;
      }

      const budget = budgetHolding(following.current()?.runs.at(-1));
      if (!budget || !keyboard || leaving.signal.aborted) return;

      printNotice(budget.message);
      declined = !(await askToSpendMore(keyboard, budget, leaving.signal));
      if (declined) return;
      await api.renewBudget({ params });
      await api.continueRun({ params });
    }
  }

  let signal: EndingSignal | undefined;
  try {
    const ended = runToEnd();
    signal = await Promise.race([ended, ending, question.asked, ...(approver ? [approver.failed] : [])]);
    leaving.abort();
    await stopAsking();

    // A script's own turn asks nothing. One that it joined, or that was queued behind it, may.
    if (!signal && question.wasAsked) {
      screen.settle();
      printNotice(`The turn waits for your answer. To give it: belay attach ${shortId(start.id)}`);
      return EXIT.denied;
    }
    // A closed terminal is a person who has walked away, not one who wants the turn ended.
    if (signal && (onlyWatches || (client.isServer && signal === "SIGHUP"))) {
      screen.settle();
      printNotice(`The turn goes on. To follow it: belay attach ${shortId(start.id)}`);
      return exitCodeOfSignal(signal);
    }

    if (signal) screen.status("Stopping… Press Ctrl-C again to exit at once.");
    if (signal === "SIGINT" || (signal && client.isServer)) await Promise.all([api.stopRun({ params }), ended]);
    else if (signal) await client.close();
  } catch (error) {
    await stopAsking();
    throw error;
  } finally {
    following.stop();
    screen.settle();
  }

  if (!json) reportReceipt(following.current(), start);
  if (!json) reportDraft(following.current());
  const goOnWith = inChat ? "/continue" : `belay run --conversation ${start.id}`;
  if (declined) printNotice(`Paused. To go on: ${goOnWith}`);
  if (endsWithPlan(following.current()) && !json) {
    printNotice(`To carry out the plan: ${inChat ? "/approve" : `${goOnWith} --mode auto "Go ahead"`}`);
  }
  const exitCode = declined ? EXIT.failed : reportOutcome(following.current(), start, goOnWith);
  const isClosed = signal && signal !== "SIGINT" && !client.isServer;
  const last = following.current()?.runs.at(-1);
  // A person has seen it finish. What a script started may be news to them.
  const isSettled = last?.outcome === "finished" && !holdsWork(following.current()?.conversation.state.draft);
  if (keyboard && isSettled && !isClosed) await api.dismissInbox({ body: { ids: [last.id] } });
  if (!inChat && !start.joined && !isClosed) await endJobs(client, start.id);
  if (start.joined && last?.outcome === "finished") await tellOfWakingJobs(client, start.id);
  return signal ? exitCodeOfSignal(signal) : exitCode;
}
