import type { Failure } from "../../protocol/failure.ts";
import type { Limits } from "../../protocol/usage.ts";

const HINT = "Look at what the agent has done, then continue or tell it what to do.";

/** Notices a run that goes on and on, or in circles. */
export class LoopGuard {
  readonly #failures = new Map<string, number>();
  #worst = { tool: "", count: 0 };
  #steps = 0;

  /** A call that failed before may work once something has changed, so a change wipes the count. */
  noteCall(tool: string, args: unknown, result: "failed" | "changed" | "other"): void {
    if (result === "changed") {
      this.#failures.clear();
      this.#worst = { tool: "", count: 0 };
    } else if (result === "failed") {
      const key = JSON.stringify([tool, args]);
      const count = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, count);
      if (count > this.#worst.count) this.#worst = { tool, count };
    }
  }

  /** Counts a step, unless the run must pause first. */
  takeStep({ maxSteps, maxIdenticalFailures }: Limits): Failure | undefined {
    const { tool, count } = this.#worst;
    if (count >= maxIdenticalFailures) {
      const message = `The same ${tool} call has failed ${count} times.`;
      return { layer: "agent", code: "REPEATED_FAILURE", message, hint: HINT };
    }
    if (this.#steps >= maxSteps) {
      return { layer: "agent", code: "STEP_LIMIT", message: `The run has taken ${maxSteps} steps.`, hint: HINT };
    }

    this.#steps += 1;
    return undefined;
  }
}
