import type { Failure } from "../../protocol/failure.ts";
import { isObject } from "../../protocol/json.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { Limits } from "../../protocol/usage.ts";

const HINT = say("agents.lookFirst");

/** In different steps. */
const LONGEST_CYCLE = 8;
const MOST_COMPARED_CALLS = 64;
/** A call that waits before it looks may be repeated so many times as often. */
const POLLING_ALLOWANCE = 10;
/** And one that changes slightly, or whose result does, so many times. */
const ALIKE_ALLOWANCE = 3;
/** The share of their words that two such have in common. */
const CLOSE = 0.75;
const MOST_COMPARED_CHARACTERS = 4000;
const TELLING_CHARACTERS = 60;
/** In arguments as JSON: a comment that ends one, and spaces beyond the first. */
const NEEDLESS = / +# [^"\\]*(?=")|(?<= ) +| +(?=")/g;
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
  /** The result, without what is incidental. */
  gist: string;
  /** The key, without what is needless. */
  bare: string;
  /** The words of the arguments, and of the result. */
  asked: Set<string>;
  answered: Set<string>;
}

interface Repetition {
  /** 0 if there is none. */
  times: number;
  tools: string;
  how: Text;
}

/** Notices a run that goes on and on, or in circles. */
export class LoopGuard {
  readonly #failures = new Map<string, number>();
  #worst = { tool: "", count: 0 };
  #steps: number;
  /** The calls of the step under way. */
  #current: Seen[] = [];
  readonly #same = new Rounds(say("agents.same"), isSame);
  readonly #alike = new Rounds(say("agents.nearlySame"), isAlike);
  #hasWarned = false;

  constructor(earlierSteps = 0) {
    this.#steps = earlierSteps;
  }

  noteCall(call: EndedCall): void {
    const seen = see(call);
    const { key } = seen;
    if (this.#current.length < MOST_COMPARED_CALLS) this.#current.push(seen);

    // A call that failed before may work once something has changed, so a change wipes the count.
    if (call.result === "changed" || isWaiting(seen)) {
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
    const { times, tools, how } = this.#repetition(Math.max(2, Math.ceil(maxRepeats / 2)));
    const isNews = times > 0 && !this.#hasWarned;
    this.#hasWarned = times > 0;
    if (!isNews) return undefined;

    return (
      `You are going in circles: you have repeated ${how} calls (${tools}) ${times} times, with ${how} results. ` +
      "Do something else, or end your turn and say what is in the way. If you are waiting for something, sleep before " +
      "you look again. Otherwise the run will be paused."
    );
  }

  /** Counts a step, unless the run must pause first. */
  takeStep({ maxSteps, maxIdenticalFailures, maxRepeats }: Limits): Failure | undefined {
    const pause = (code: string, message: Text): Failure => worded({ layer: "agent", code, message, hint: HINT });
    const { tool, count } = this.#worst;
    const { times, tools, how } = this.#repetition(maxRepeats);

    if (count >= maxIdenticalFailures) return pause("REPEATED_FAILURE", say("agents.keepsFailing", { tool, count }));
    if (times > 0) return pause("REPEATED_CALL", say("agents.circles", { tools, how, times }));
    if (this.#steps >= maxSteps) return pause("STEP_LIMIT", say("agents.stepLimit", { steps: maxSteps }));

    this.#steps += 1;
    return undefined;
  }

  #repetition(atLeast: number): Repetition {
    if (this.#current.length > 0) {
      // Reads end in any order.
      const calls = this.#current.sort((one, other) => (one.key < other.key ? -1 : 1));
      this.#same.add(calls);
      this.#alike.add(calls);
      this.#current = [];
    }
    return this.#same.find(atLeast) ?? this.#alike.find(atLeast * ALIKE_ALLOWANCE) ?? { times: 0, tools: "", how: "" };
  }
}

/** The latest steps, of which those count as one whose calls all match. */
class Rounds {
  readonly #how: Text;
  readonly #matches: (one: Seen, other: Seen) => boolean;
  /** The latest different steps, the newest first, each with the count of steps when it was last taken. */
  #earlier: { calls: Seen[]; last: number }[] = [];
  #count = 0;

  constructor(how: Text, matches: (one: Seen, other: Seen) => boolean) {
    this.#how = how;
    this.#matches = matches;
  }

  add(calls: Seen[]): void {
    const isRepeated = (earlier: Seen[]): boolean =>
      earlier.length === calls.length &&
      earlier.every((seen, index) => !seen.call.isOpaque && this.#matches(seen, calls[index] as Seen));

    this.#count += 1;
    const others = this.#earlier.filter((earlier) => !isRepeated(earlier.calls));
    this.#earlier = [{ calls, last: this.#count }, ...others].slice(0, LONGEST_CYCLE + 1);
  }

  /** The fewest steps that alone, in any order, make up so many rounds. */
  find(atLeast: number): Repetition | undefined {
    for (let size = 1; size <= Math.min(this.#earlier.length, LONGEST_CYCLE); size++) {
      const times = Math.floor((this.#count - (this.#earlier[size]?.last ?? 0)) / size);
      if (times < Math.max(atLeast, 2)) continue;

      const cycle = this.#earlier.slice(0, size).flatMap(({ calls }) => calls);
      if (cycle.some(isWaiting) && times < atLeast * POLLING_ALLOWANCE) continue;
      return { times, tools: [...new Set(cycle.map(({ call }) => call.tool))].join(", "), how: this.#how };
    }
    return undefined;
  }
}

function see(call: EndedCall): Seen {
  const key = keyOf(call);
  const gist = call.output.replace(INCIDENTAL, "");
  const bare = key.slice(0, MOST_COMPARED_CHARACTERS).replace(NEEDLESS, "");
  return { call, key, gist, bare, asked: wordsOf(bare), answered: wordsOf(gist) };
}

/** All words with a digit count as one: counters, ids, times and the names of temporary files. */
function wordsOf(text: string): Set<string> {
  const half = MOST_COMPARED_CHARACTERS / 2;
  const ends = text.length > 2 * half ? `${text.slice(0, half)} ${text.slice(-half)}` : text;
  return new Set(ends.match(/[\p{L}\p{N}]+/gu)?.map((word) => (/\d/.test(word) ? "0" : word)));
}

function areClose(one: Set<string>, other: Set<string>): boolean {
  return one.intersection(other).size >= CLOSE * one.union(other).size;
}

function isSame(one: Seen, other: Seen): boolean {
  return one.key === other.key && one.gist === other.gist;
}

/**
 * Working through a list also makes calls that differ only in a number. So where the arguments differ, the results must
 * show that nothing was gained: the same failure, or the very same answer.
 */
function isAlike(one: Seen, other: Seen): boolean {
  const { tool, args, result } = one.call;
  if (tool !== other.call.tool) return false;
  if (one.bare === other.bare && one.key.length < MOST_COMPARED_CHARACTERS)
    return areClose(one.answered, other.answered);
  if (!areClose(one.asked, other.asked)) return false;
  if (result === "failed" && other.call.result === "failed") return areClose(one.answered, other.answered);

  const pathOf = (given: unknown): unknown => isObject(given) && given.path;
  // A command that has done its work often says nothing, or only "ok". So does every write.
  const isTelling = result === "other" || (!pathOf(args) && one.gist.length >= TELLING_CHARACTERS);
  return one.gist === other.gist && isTelling && pathOf(args) === pathOf(other.call.args);
}

function keyOf({ tool, args }: EndedCall): string {
  if (typeof args !== "object" || args === null) return JSON.stringify([tool, args]);

  const entries = Object.entries(args).filter(([name]) => tool !== "bash" || !ASIDES.includes(name));
  return JSON.stringify([tool, Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)))]);
}

function isWaiting({ key, call: { tool, output } }: Seen): boolean {
  if (tool === "jobs") return /"(?:wait|timeout)":/.test(key) && output.includes(" is running");
  return tool !== "write" && tool !== "edit" && WAITS.test(key);
}
