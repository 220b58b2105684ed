import { emptyReply } from "../../protocol/reply.ts";
import type { Purpose } from "../../protocol/usage.ts";
import type { Settings } from "../base/config/settings.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "../models/models.ts";
import { findOverruns } from "../models/usage/budgets.ts";
import type { RunScope } from "./scope.ts";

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
export type ExchangeListener = (scope: RunScope, messages: Question["messages"], reply: ModelReply) => void;

/** Every request of a run comes through here: it is checked against the budgets and limits first, and recorded after. */
export class Meter {
  readonly #models: Models;
  readonly #settings: Settings;
  readonly #onExchange: ExchangeListener | undefined;

  constructor(models: Models, settings: Settings, onExchange?: ExchangeListener) {
    this.#onExchange = onExchange;
    this.#models = models;
    this.#settings = settings;
  }

  /** A run that may not go on is paused, and the reply is an aborted one. */
  async ask(scope: RunScope, { purpose, trial, ...request }: Question, output?: ReplyOutput): Promise<ModelReply> {
    const { budgets, limits } = this.#settings.current();
    const conversation = scope.conversation();
    const failure =
      findOverruns(scope.store, budgets, conversation, request.model)[0]?.failure ??
      (purpose === "reply" && !trial ? scope.loopGuard.takeStep(limits) : undefined);
    if (failure) scope.end({ outcome: "paused", failure });
    if (scope.ending) return { message: emptyReply(request.model.definition, "aborted") };

    const reply = await this.#models.request(
      { once: trial, ...request, sessionId: conversation.extra.sessionId, signal: scope.signal },
      {
        onDelta: (kind, block, text) => output?.onDelta(kind, block, text),
        onAttempt(made) {
          const attempt = trial ? { ...made, cause: "content" as const } : made;
          scope.orEnd(() => scope.emit({ type: "llm/request", purpose, attempt }));
        },
        onRetry(retry) {
          scope.orEnd(() => {
            output?.restart();
            scope.emit({ type: "llm/retry", ...retry });
          });
        },
        onFallback: (model) => scope.orEnd(() => output?.restart(model)),
        onNotice: (text) => scope.orEnd(() => scope.noticeOnce("warning", text)),
      },
    );
    this.#onExchange?.(scope, request.messages, reply);
    return reply;
  }
}
