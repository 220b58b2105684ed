import type { Failure } from "../../protocol/failure.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { Limits, Purpose } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "../models/models.ts";
import { findOverruns } from "../models/usage.ts";
import type { Store } from "../store/store.ts";
import type { RunHandle } from "./handle.ts";

export interface Question extends Omit<ModelRequest, "signal" | "sessionId"> {
  purpose: Purpose;
  /** The same step again, with content left out. It is one request, and is recorded as that. */
  trial?: boolean;
}

/** Where a reply goes while it streams. */
export interface ReplyOutput extends Pick<ReplyListener, "onDelta"> {
  /** What came so far is void, and the reply begins again: from another model, if one is given. */
  restart(model?: ResolvedModel): void;
}

/** Hears each question with its reply. It never throws. */
export type ExchangeListener = (run: RunHandle, messages: Question["messages"], reply: ModelReply) => void;

type CallResult = "failed" | "changed" | "other";

/** Every request of a run comes through here: it is checked against the budgets and limits first, and recorded after. */
export class Meter {
  readonly #store: Store;
  readonly #models: Models;
  readonly #settings: Settings;
  readonly #onExchange: ExchangeListener | undefined;
  readonly #haveAsked = new WeakSet<RunHandle>();
  readonly #loopGuards = new WeakMap<RunHandle, LoopGuard>();

  constructor(store: Store, models: Models, settings: Settings, onExchange?: ExchangeListener) {
    this.#store = store;
    this.#onExchange = onExchange;
    this.#models = models;
    this.#settings = settings;
  }

  /** A run that may not go on is paused, and the reply is an aborted one. */
  async ask(run: RunHandle, { purpose, trial, ...request }: Question, output?: ReplyOutput): Promise<ModelReply> {
    // The budgets must count the request before this one.
    if (this.#haveAsked.has(run)) run.flush();
    this.#haveAsked.add(run);

    const { budgets, limits } = this.#settings.current();
    const conversation = run.conversation();
    const failure =
      findOverruns(this.#store, budgets, conversation, request.model)[0]?.failure ??
      (purpose === "reply" && !trial ? this.#loopGuard(run).takeStep(limits) : undefined);
    if (failure) run.end({ outcome: "paused", failure });
    if (run.ending) return { message: emptyReply(request.model.definition, "aborted") };

    const reply = await this.#models.request(
      { once: trial, ...request, sessionId: conversation.extra.sessionId, signal: run.signal },
      {
        onDelta: (kind, block, text) => output?.onDelta(kind, block, text),
        onAttempt(made) {
          const attempt = trial ? { ...made, cause: "content" as const } : made;
          const event = { type: "llm/request", purpose, attempt } as const;
          // The record of a request that succeeded commits with its reply.
          run.orEnd(() => (attempt.outcome === "ok" ? run.emitSoon(event) : run.emit(event)));
        },
        onRetry(retry) {
          run.orEnd(() => {
            output?.restart();
            run.emit({ type: "llm/retry", ...retry });
          });
        },
        onFallback: (model) => run.orEnd(() => output?.restart(model)),
        onNotice: (text) => run.orEnd(() => run.noticeOnce("warning", text)),
      },
    );
    this.#onExchange?.(run, request.messages, reply);
    return reply;
  }

  /** Hears how each call ended, to notice a run that goes in circles. */
  noteCall(run: RunHandle, tool: string, args: unknown, result: CallResult): void {
    this.#loopGuard(run).noteCall(tool, args, result);
  }

  #loopGuard(run: RunHandle): LoopGuard {
    const guard = this.#loopGuards.get(run) ?? new LoopGuard();
    this.#loopGuards.set(run, guard);
    return guard;
  }
}

const HINT = "Look at what the agent has done, then continue or tell it what to do.";

/** Notices a run that goes on and on, or in circles. */
class LoopGuard {
  readonly #failures = new Map<string, number>();
  #worst = { tool: "", count: 0 };
  #steps = 0;

  /** A call that failed before may work once something has changed, so a change wipes the count. */
  noteCall(tool: string, args: unknown, result: CallResult): void {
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
