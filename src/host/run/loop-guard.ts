import type { Failure } from "../../protocol/failure.ts";
import type { Limits } from "../../protocol/usage.ts";

const HINT = "Look at what the agent has done, then continue or tell it what to do.";

/** In different steps. */
const LONGEST_CYCLE = 8;
const MOST_COMPARED_CALLS = 64;
/** A call that waits before it looks may be repeated so many times as often. */
const POLLING_ALLOWANCE = 10;
const WAITS = /\bsleep\s+\.?\d|^\["[^"]*(?:wait|sleep)[^"]*"/i;
/** What differs between two results that say the same: durations, the time of day, and the ids of jobs and saved output. */
const INCIDENTAL =
  /\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b|\d\d:\d\d:\d\d(?:\.\d+)?|\bjob-\w{6}\b|\b[\da-f]{8}-[\da-f-]{27}\b/g;
/** Arguments of a command that do not change what it does. */
const ASIDES = ["description", "explanation", "timeout"];

export interface EndedCall {
  tool: string;
  args: unknown;
  result: "failed" | "changed" | "other";
  output: string;
  /** Set where `args` tell too little for two calls to be compared, as of another agent's edit. */
  isOpaque?: boolean;
}

interface Seen {
  key: string;
  call: EndedCall;
}

/** Notices a run that goes on and on, or in circles. */
export class LoopGuard {
  readonly #failures = new Map<string, number>();
  #worst = { tool: "", count: 0 };
  #steps: number;
  /** The calls of the step under way. */
  #current: Seen[] = [];
  /** The latest different steps, the newest first, each with the count of steps when it was last taken. */
  #earlier: { calls: Seen[]; last: number }[] = [];
  #closed = 0;
  #hasWarned = false;

  constructor(earlierSteps = 0) {
    this.#steps = earlierSteps;
  }

  noteCall(call: EndedCall): void {
    const key = keyOf(call);
    if (this.#current.length < MOST_COMPARED_CALLS) this.#current.push({ key, call });

    // A call that failed before may work once something has changed, so a change wipes the count.
    if (call.result === "changed" || isWaiting({ key, call })) {
      this.#failures.clear();
      this.#worst = { tool: "", count: 0 };
    } else if (call.result === "failed") {
      const count = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, count);
      if (count > this.#worst.count) this.#worst = { tool: call.tool, count };
    }
  }

  /** What the model is told, once, when it is halfway to a pause. */
  takeWarning({ maxRepeats }: Limits): string | undefined {
    const { times, tools } = this.#repetition(Math.max(2, Math.ceil(maxRepeats / 2)));
    const isNews = times > 0 && !this.#hasWarned;
    this.#hasWarned = times > 0;
    if (!isNews) return undefined;

    return (
      `You are going in circles: you have repeated the same calls (${tools}) ${times} times, with the same results. ` +
      "Do something else, or end your turn and say what is in the way. If you are waiting for something, sleep before " +
      "you look again. Otherwise the run will be paused."
    );
  }

  /** Counts a step, unless the run must pause first. */
  takeStep({ maxSteps, maxIdenticalFailures, maxRepeats }: Limits): Failure | undefined {
    const pause = (code: string, message: string): Failure => ({ layer: "agent", code, message, hint: HINT });
    const { tool, count } = this.#worst;
    const { times, tools } = this.#repetition(maxRepeats);

    if (count >= maxIdenticalFailures)
      return pause("REPEATED_FAILURE", `The same ${tool} call has failed ${count} times.`);
    if (times > 0)
      return pause("REPEATED_CALL", `The same calls (${tools}) have given the same results ${times} times.`);
    if (this.#steps >= maxSteps) return pause("STEP_LIMIT", `The run has taken ${maxSteps} steps.`);

    this.#steps += 1;
    return undefined;
  }

  /** The fewest steps that alone, in any order, make up so many rounds. Without any, `times` is 0. */
  #repetition(atLeast: number): { times: number; tools: string } {
    this.#closeStep();

    for (let size = 1; size <= Math.min(this.#earlier.length, LONGEST_CYCLE); size++) {
      const times = Math.floor((this.#closed - (this.#earlier[size]?.last ?? 0)) / size);
      if (times < Math.max(atLeast, 2)) continue;

      const cycle = this.#earlier.slice(0, size).flatMap(({ calls }) => calls);
      if (cycle.some(isWaiting) && times < atLeast * POLLING_ALLOWANCE) continue;
      return { times, tools: [...new Set(cycle.map(({ call }) => call.tool))].join(", ") };
    }
    return { times: 0, tools: "" };
  }

  #closeStep(): void {
    if (this.#current.length === 0) return;

    // Reads end in any order.
    const calls = this.#current.sort((one, other) => (one.key < other.key ? -1 : 1));
    const others = this.#earlier.filter((earlier) => !isSame(calls, earlier.calls));
    this.#closed += 1;
    this.#earlier = [{ calls, last: this.#closed }, ...others].slice(0, LONGEST_CYCLE + 1);
    this.#current = [];
  }
}

function keyOf({ tool, args }: EndedCall): string {
  if (typeof args !== "object" || args === null) return JSON.stringify([tool, args]);

  const entries = Object.entries(args).filter(([name]) => tool !== "bash" || !ASIDES.includes(name));
  return JSON.stringify([tool, Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)))]);
}

function isSame(one: Seen[], other: Seen[]): boolean {
  const gist = (seen: Seen | undefined): string | undefined => seen?.call.output.replace(INCIDENTAL, "");
  return (
    one.length === other.length &&
    one.every(({ key, call }, index) => key === other[index]?.key && !call.isOpaque) &&
    one.every((seen, index) => gist(seen) === gist(other[index]))
  );
}

function isWaiting({ key, call: { tool, output } }: Seen): boolean {
  if (tool === "jobs") return /"(?:wait|timeout)":/.test(key) && output.includes(" is running");
  return tool !== "write" && tool !== "edit" && WAITS.test(key);
}
