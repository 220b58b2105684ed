import { BelayError, toFailure } from "../../protocol/failure.ts";
import type { CheckpointTiming } from "../../protocol/traces.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import { inspect, readSmallFile } from "../sandbox/inspect.ts";
import { MAX_BYTES, MAX_LINES } from "../tools/output.ts";
import type { Proposal, RunBroker } from "./broker.ts";
import type { Touches } from "./checkpoints/checkpoints.ts";

/** A change that could not be rewound is not made. */
export class NoCheckpoint extends BelayError {}

/** The checkpoint round one call. What changes between `take` and `release` counts as that call's doing. */
export class CheckpointGuard {
  readonly #broker: RunBroker;
  readonly #maxBytes: number;
  /** What closes each checkpoint that it holds. */
  readonly #afterCall: (() => Promise<void>)[] = [];
  #giveWayBack: (() => Promise<void>) | undefined;

  /** `maxBytes` is the most that the model gets back from the call. */
  constructor(broker: RunBroker, maxBytes: number = MAX_BYTES) {
    this.#broker = broker;
    this.#maxBytes = maxBytes;
  }

  /** Says whether it took one: not for a call that changes no files, nor when it holds one already. */
  async take({ tool, args, plan, boundary }: Proposal): Promise<boolean> {
    const lent = plan.needs.flatMap((need) => (need.kind === "mount" && need.access === "write" ? [need.path] : []));
    const isOpenEnded = plan.needs.some(({ kind }) => kind === "command" || kind === "mcp");
    const isCovered = this.#broker.spanned !== undefined;
    const anywhere = isOpenEnded && !isCovered;
    const paths = plan.needs.flatMap((need) => (need.kind === "write" ? [need.path] : []));
    const beyond = plan.needs.flatMap((need) => (need.kind === "mcp" && need.writable) || []);
    const draft = this.#broker.parts.checkpoints.ofDraft(this.#broker.run.conversationId);
    if (draft && tool.name === "read" && this.#readsAll(plan.target, Object(args))) await draft.keepRead(plan.target);
    // The person may have changed files since the checkpoint that covers it began.
    if (isOpenEnded && isCovered) await draft?.keepSeen();
    if (this.#afterCall.length > 0) return false;

    const command = plan.needs.find((need) => need.kind === "command")?.command;
    const widened = { ...boundary, writable: [...boundary.writable, ...lent] };
    if (anywhere || paths.length > 0) await this.#take(widened, anywhere ? "anywhere" : paths, command);
    if (beyond.length > 0) await this.#take(this.#broker.spanned ?? widened, { beyond });
    return this.#afterCall.length > 0;
  }

  /** For a call that learns what it writes while it runs. Results known ahead count as its own even after a crash. */
  takeFor(touches: Touches): Promise<void> {
    return this.#take(this.#broker.boundary(), touches);
  }

  /** A call inside it still takes one for the files that it names, which may be ignored or lie elsewhere. */
  async spanRun(boundary: Boundary): Promise<void> {
    await this.#take(boundary, "anywhere");
    this.#broker.spanned = boundary;
  }

  /** For the code of extensions that may write. */
  takeBetweenCalls(boundary: Boundary): Promise<void> {
    return this.#open(boundary, "anywhere");
  }

  /** Whoever reads a part of a file does not know what the person has done to the rest. */
  #readsAll(path: string, { offset = 1, limit = MAX_LINES }: { offset?: number; limit?: number }): boolean {
    if (offset < 0 || offset > 1 || (inspect(path)?.size ?? 0) > this.#maxBytes) return false;
    return readSmallFile(path).trimEnd().split("\n").length <= Math.min(limit, MAX_LINES);
  }

  async #take(boundary: Boundary, paths: Touches, command?: string): Promise<void> {
    this.#giveWayBack ??= await this.#broker.makeWayForCall?.();
    await this.#open(boundary, paths, command);
  }

  async #open(boundary: Boundary, paths: Touches, command?: string): Promise<void> {
    const { parts, stopwatch } = this.#broker;
    const { origin, signal } = this.#broker.run;
    const { conversationId, runId } = origin;
    const run = { conversationId, id: runId, seq: parts.store.runs.get(runId)?.seq ?? 0, boundary };
    try {
      const before = (): Promise<() => Promise<void>> => parts.checkpoints.beforeCall(run, paths, signal, command);
      this.#afterCall.push(await stopwatch.time("before", before));
    } catch (error) {
      throw new NoCheckpoint(toFailure(error, "store"), { cause: error });
    }
  }

  async release(): Promise<void> {
    const held = this.#afterCall.splice(0).reverse();
    const giveWayBack = this.#giveWayBack;
    this.#giveWayBack = undefined;
    for (const afterCall of held) await this.#broker.stopwatch.time("after", afterCall);
    await giveWayBack?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}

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
