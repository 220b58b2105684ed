import { BelayError, toFailure } from "../../protocol/failure.ts";
import type { RunScope } from "../run/scope.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import type { Proposal } from "./broker.ts";
import type { Checkpoints } from "./checkpoints/checkpoints.ts";

/** A change that could not be rewound is not made. */
export class NoCheckpoint extends BelayError {}

/** The checkpoint round one call. What changes between `take` and `release` counts as that call's doing. */
export class CheckpointGuard {
  readonly #checkpoints: Checkpoints;
  readonly #scope: RunScope;
  #afterCall: (() => Promise<void>) | undefined;

  constructor(checkpoints: Checkpoints, scope: RunScope) {
    this.#checkpoints = checkpoints;
    this.#scope = scope;
  }

  /** Says whether it took one: not for a call that changes no files, nor when it holds one already. */
  async take({ plan, boundary }: Pick<Proposal, "plan" | "boundary">): Promise<boolean> {
    const anywhere = !this.#scope.spanned && plan.needs.some(({ kind }) => kind === "command" || kind === "mcp");
    const paths = plan.needs.flatMap((need) => (need.kind === "write" ? [need.path] : []));
    if (this.#afterCall || (!anywhere && paths.length === 0)) return false;

    await this.#take(boundary, anywhere ? "anywhere" : paths);
    return true;
  }

  /** A call inside it still takes one for the files that it names, which may be ignored or lie elsewhere. */
  async spanRun(boundary: Boundary): Promise<void> {
    await this.#take(boundary, "anywhere");
    this.#scope.spanned = true;
  }

  async #take(boundary: Boundary, paths: string[] | "anywhere"): Promise<void> {
    const { store, origin, signal, stopwatch } = this.#scope;
    const { conversationId, runId } = origin;
    const run = { conversationId, id: runId, seq: store.runs.get(runId)?.seq ?? 0, boundary };
    try {
      this.#afterCall = await stopwatch.time("before", () => this.#checkpoints.beforeCall(run, paths, signal));
    } catch (error) {
      throw new NoCheckpoint(toFailure(error, "store"), { cause: error });
    }
  }

  async release(): Promise<void> {
    const afterCall = this.#afterCall;
    this.#afterCall = undefined;
    if (afterCall) await this.#scope.stopwatch.time("after", afterCall);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
