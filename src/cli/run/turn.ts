import type { Host } from "../../host/host.ts";
import { Approver } from "../approvals/approver.ts";
import { type EndingSignal, exitCodeOfSignal } from "../exit.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { Screen } from "../terminal/screen.ts";
import { jsonLine } from "../terminal/text.ts";
import type { TurnStart } from "./begin.ts";
import { followTurn, type Watcher } from "./follow.ts";
import { reportEndingJobs } from "./jobs.ts";
import { reportOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export interface TurnOptions {
  keyboard: Keyboard | undefined;
  ending: Promise<EndingSignal>;
  json: boolean;
}

const printEvents: Watcher = { onEvent: (event) => process.stdout.write(jsonLine(event)) };

/** Shows a turn and asks its approvals until it ends. Returns the exit code. */
export async function attendTurn(host: Host, start: TurnStart, options: TurnOptions): Promise<number> {
  const { keyboard, ending, json } = options;
  const screen = new Screen();
  const approver = keyboard && new Approver(host, keyboard, screen);
  const watchers = [json ? printEvents : new Transcript(screen), ...(approver ? [approver] : [])];
  const stopFollowing = followTurn(host.feed, start, watchers);

  let signal: EndingSignal | undefined;
  try {
    const idle = host.conversations.idle(start.id).then(() => undefined);
    signal = await Promise.race([idle, ending, ...(approver ? [approver.failed] : [])]);
    await approver?.close();

    if (signal) screen.status("Stopping… Press Ctrl-C again to exit at once.");
    if (signal) await (signal === "SIGINT" ? host.conversations.stop(start.id) : host.close());
  } catch (error) {
    stopFollowing();
    await approver?.close();
    throw error;
  } finally {
    screen.settle();
  }

  const exitCode = reportOutcome(stopFollowing(), start);
  reportEndingJobs(host.jobs.list(start.id));
  return signal ? exitCodeOfSignal(signal) : exitCode;
}
