import { emptyReply } from "../../protocol/reply.ts";
import type { Purpose } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import { findOverrun } from "../models/budgets.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "../models/models.ts";
import { priceEarlierRequests } from "../models/usage.ts";
import type { Store } from "../store/store.ts";
import type { RunHandle } from "./handle.ts";
import { type EndedCall, LoopGuard } from "./loop-guard.ts";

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
    if (budgets.conversation.dollars || budgets.day.dollars) await priceEarlierRequests(this.#store, this.#models);
    const conversation = run.conversation();
    const failure =
      findOverrun(this.#store, budgets, conversation, request.model) ??
      (purpose === "reply" && !trial ? this.#loopGuard(run).takeStep(limits) : undefined);
    if (failure) run.end({ outcome: "paused", failure });
    if (run.ending) return { message: emptyReply(request.model.definition, "aborted") };

    // Another agent's history is its own, so it is warned in this request alone.
    const warning = purpose === "reply" && this.takeWarning(run);
    if (warning) request.messages = [...request.messages, { role: "user", content: warning, timestamp: Date.now() }];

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
  noteCall(run: RunHandle, call: EndedCall): void {
    this.#loopGuard(run).noteCall(call);
  }

  /** What the model must be told, if it has begun to go in circles. */
  takeWarning(run: RunHandle): string | undefined {
    return this.#loopGuard(run).takeWarning(this.#settings.current().limits);
  }

  #loopGuard(run: RunHandle): LoopGuard {
    const guard = this.#loopGuards.get(run) ?? new LoopGuard(run.earlierSteps);
    this.#loopGuards.set(run, guard);
    return guard;
  }
}
