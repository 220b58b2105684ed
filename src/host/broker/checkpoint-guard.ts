import { BelayError, toFailure } from "../../protocol/failure.ts";
import type { Checkpoints } from "../checkpoints/checkpoints.ts";
import type { RunScope } from "../conversations/scope.ts";
import type { Proposal } from "./broker.ts";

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
    const anywhere = plan.needs.some(({ kind }) => kind === "command");
    const paths = plan.needs.flatMap((need) => (need.kind === "write" ? [need.path] : []));
    if (this.#afterCall || (!anywhere && paths.length === 0)) return false;

    const { store, origin } = this.#scope;
    const { conversationId, runId } = origin;
    const run = { conversationId, id: runId, seq: store.runs.get(runId)?.seq ?? 0, boundary };
    try {
      this.#afterCall = await this.#checkpoints.beforeCall(run, anywhere ? "anywhere" : paths, this.#scope.signal);
      return true;
    } catch (error) {
      throw new NoCheckpoint(toFailure(error, "store"), { cause: error });
    }
  }

  async release(): Promise<void> {
    const afterCall = this.#afterCall;
    this.#afterCall = undefined;
    await afterCall?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
