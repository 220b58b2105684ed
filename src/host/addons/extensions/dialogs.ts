import { addAbortListener } from "node:events";
import type { Dialog, DialogAnswer } from "../../../protocol/extensions.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Settings } from "../../base/config/settings.ts";
import { startTimer } from "../../run/approvals/timer.ts";
import type { RunHandle } from "../../run/handle.ts";

interface Waiting {
  dialog: Dialog;
  respond(answer: DialogAnswer): void;
}

/** The questions that extensions have put to a person through this process: one at a time in each conversation. */
export class Dialogs {
  readonly #settings: Settings;
  readonly #attended: boolean;
  readonly #waiting = new Map<ConversationId, Waiting>();

  constructor(settings: Settings, attended: boolean) {
    this.#settings = settings;
    this.#attended = attended;
  }

  /** Whatever ends it other than an answer declines it. */
  async ask(scope: RunHandle, dialog: Dialog, withdrawn: AbortSignal): Promise<DialogAnswer> {
    const ended = AbortSignal.any([scope.signal, withdrawn]);
    if (ended.aborted) return null;
    if (!this.#attended) {
      scope.notice(
        "warning",
        `The extension "${dialog.extension}" asked "${dialog.title}". Nobody could answer, so it was declined.`,
      );
      return null;
    }

    const { promise, resolve } = Promise.withResolvers<DialogAnswer>();
    using _onEnd = addAbortListener(ended, () => resolve(null));
    // As with an approval, the run must not go on from a refusal that nobody made.
    const cancelTimeout = startTimer(this.#settings.current().approvals.timeoutSeconds, () =>
      scope.end({ outcome: "paused" }),
    );
    this.#waiting.set(scope.conversationId, { dialog, respond: resolve });

    try {
      scope.emit({ type: "dialog.opened", dialog });
      const answer = await promise;
      scope.emit({ type: "dialog.closed", dialogId: dialog.id, declined: answer === null });
      return answer;
    } finally {
      this.#waiting.delete(scope.conversationId);
      cancelTimeout();
    }
  }

  answer(conversationId: ConversationId, dialogId: string, answer: DialogAnswer): void {
    const waiting = this.#waiting.get(conversationId);
    if (waiting?.dialog.id !== dialogId) {
      const message = "No such question waits here. It may have been answered, or be asked in another Belay process.";
      throw new BelayError({ layer: "usage", code: "NOT_FOUND", message });
    }

    const { kind, options } = waiting.dialog;
    const fits = {
      confirm: answer === true,
      select: options.some((option) => option === answer),
      input: typeof answer === "string",
      editor: typeof answer === "string",
    };
    if (answer !== null && !fits[kind]) {
      throw new BelayError({
        layer: "usage",
        code: "INVALID_INPUT",
        message: `That is no answer to this ${kind} dialog.`,
      });
    }
    waiting.respond(answer);
  }
}
