import { MAX_BYTES, startOf } from "../../../tools/output.ts";
import type { Outcome } from "../../../tools/tool.ts";
import { CUT_SHORT, type ForeignCall, type ForeignCallRun, failing, type Permission } from "../../external/call.ts";
import { commandOf, diffsOf, hasBadExit, merge, outputOf, pathsOf, type Report } from "./describe.ts";

interface Recording {
  run: ForeignCallRun;
  name: string;
  /** What it was asked for. Absent while the agent has not asked. */
  subject?: string;
}

interface Recorder {
  describe(report: Report): ForeignCall;
  start(call: ForeignCall, unasked: boolean): ForeignCallRun;
  asksLate: boolean;
  isQuestionOpen(): boolean;
}

/** One tool call of the agent's, from its first mention to its end. */
export class AgentCall {
  report: Report;
  finished = false;
  /** Whether Belay has written a file or run a command for it. A permission covers that only once. */
  readonly served = new Set<string>();
  readonly #recorder: Recorder;
  /** More than one only if the agent asks again under the same id, for something else. */
  readonly #recordings: Recording[] = [];
  readonly #work: Promise<Outcome>[] = [];
  #timer: NodeJS.Timeout | undefined;
  #printed = "";

  constructor(report: Report, recorder: Recorder) {
    this.report = merge(undefined, report);
    this.#recorder = recorder;
  }

  get recorded(): boolean {
    return this.#recordings.length > 0;
  }

  /** Records it as begun unless the agent asks in time. Its question may be in line behind another's. */
  observeWithin(delayMs: number, guard: (write: () => void) => void): void {
    if (delayMs === 0) {
      this.#observe();
      return;
    }

    this.#timer ??= setTimeout(() => {
      if (this.#recorder.asksLate && this.#recorder.isQuestionOpen()) this.#timer?.refresh();
      else guard(() => this.#observe());
    }, delayMs);
  }

  ask(): Promise<Permission> {
    const call = this.#recorder.describe(this.report);
    const input = call.category === "mcp" ? this.report.rawInput : undefined;
    const subject = JSON.stringify([
      call.name,
      commandOf(this.report) ?? pathsOf(this.report),
      call.description,
      input,
      diffsOf(this.report),
    ]);

    let recording = this.#recordings.find(
      (known) => known.name === call.name && (known.subject ?? subject) === subject,
    );
    if (!recording) {
      recording = { run: this.#recorder.start(call, false), name: call.name };
      this.#recordings.push(recording);
    } else if (!recording.subject) {
      recording.run.askAfterAll(call);
    }
    recording.subject = subject;
    return recording.run.permission;
  }

  /** Agents send all output so far, each time. */
  showOutput(): void {
    const output = outputOf(this.report);
    if (!this.recorded || !output.startsWith(this.#printed)) return;
    this.print(output.slice(this.#printed.length));
    this.#printed = output;
  }

  print(text: string): void {
    if (text) this.#recordings.at(-1)?.run.print(text);
  }

  /** The call is not over before what Belay does for it is. */
  waitFor(work: Promise<Outcome>): void {
    this.#work.push(work);
  }

  /** `state` is the agent's word, if it gave one. What Belay saw go wrong counts for more. */
  async finish(state?: "completed" | "failed"): Promise<void> {
    if (this.finished) return;
    this.finished = true;
    clearTimeout(this.#timer);
    const text = startOf(Buffer.from(outputOf(this.report)), MAX_BYTES).toString();
    if (state === "failed" && this.#recorder.asksLate && !this.recorded) {
      // It never got as far as its question, so it did not run.
      return void this.#recorder.start(failing(this.#recorder.describe(this.report), text), false);
    }
    if (state || this.report.status === "in_progress") this.#observe();

    const done = await Promise.all(this.#work);
    const own = done.find((outcome) => outcome.state !== "completed") ?? done.at(-1);
    const told: Outcome = state ? { state: hasBadExit(this.report) ? "failed" : state, text } : CUT_SHORT;
    const outcome = own && (own.state !== "completed" || state !== "failed") ? own : told;
    for (const { run } of this.#recordings) void run.report(outcome);
  }

  #observe(): void {
    if (this.recorded) return;
    const call = this.#recorder.describe(this.report);
    this.#recordings.push({ run: this.#recorder.start(call, true), name: call.name });
  }
}
