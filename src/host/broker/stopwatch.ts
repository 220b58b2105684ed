import type { CheckpointTiming } from "../../protocol/traces.ts";

/** Keeps the times of a run's checkpoints until an event takes them along. */
export class Stopwatch {
  readonly #timings: CheckpointTiming[] = [];

  async time<Result>(phase: CheckpointTiming["phase"], work: () => Promise<Result>): Promise<Result> {
    const startedAt = Date.now();
    let failed: true | undefined;
    try {
      return await work();
    } catch (error) {
      failed = true;
      throw error;
    } finally {
      this.#timings.push({ phase, startedAt, durationMs: Date.now() - startedAt, failed });
    }
  }

  take(): CheckpointTiming[] | undefined {
    return this.#timings.length > 0 ? this.#timings.splice(0) : undefined;
  }
}
