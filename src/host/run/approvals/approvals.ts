import { BelayError, toFailure } from "../../../protocol/failure.ts";
import { type ApprovalId, type ConversationId, type MessageId, newId } from "../../../protocol/ids.ts";
import type { Answer, Approval, ApprovalItem, Lapse } from "../../../protocol/permission.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { RunHandle } from "../handle.ts";
import type { AppWindow } from "./presence.ts";
import { Presence } from "./presence.ts";
import { startTimer } from "./timer.ts";

export type Response = { answer: Answer; lapse?: undefined } | { lapse: Lapse; answer?: undefined };

interface Waiting {
  approval: Approval;
  respond(response: Response): void;
}

/** The questions that this process has put to a person. Only it can take their answers, and each only once. */
export class Approvals {
  readonly #settings: Settings;
  readonly #attended: boolean;
  readonly #waiting = new Map<ApprovalId, Waiting>();
  readonly #presence = new Presence();

  constructor(settings: Settings, attended: boolean) {
    this.#settings = settings;
    this.#attended = attended;
  }

  async ask(run: RunHandle, messageId: MessageId, items: ApprovalItem[]): Promise<Response> {
    if (run.ending) return { lapse: lapseOfEndedRun(run) };
    if (!this.#attended) return { lapse: "unattended" };

    const { timeoutSeconds, closeGraceSeconds } = this.#settings.current().approvals;
    const expiresAt = timeoutSeconds === null ? null : Date.now() + timeoutSeconds * 1000;
    const approval = { id: newId<ApprovalId>(), conversationId: run.conversationId, messageId, items, expiresAt };
    const { promise, resolve, reject } = Promise.withResolvers<Response>();

    const respond = (response: Response): void => {
      if (!this.#waiting.delete(approval.id)) return;
      try {
        const indexes = items.map(({ index }) => index);
        run.emit({ type: "approval.ended", approvalId: approval.id, messageId, indexes, ...response });
        // Nobody refused, so the model must not go on to work around a refusal.
        if (response.lapse === "timeout" || response.lapse === "window_closed") run.end({ outcome: "paused" });
        resolve(response);
      } catch (error) {
        run.end({ outcome: "interrupted", failure: toFailure(error, "store") });
        reject(error);
      }
    };

    const onEnd = (): void => respond({ lapse: lapseOfEndedRun(run) });
    const cancelTimeout = startTimer(timeoutSeconds, () => respond({ lapse: "timeout" }));
    const unwatch = this.#presence.watch(run.conversationId, closeGraceSeconds, () =>
      respond({ lapse: "window_closed" }),
    );
    run.signal.addEventListener("abort", onEnd);
    this.#waiting.set(approval.id, { approval, respond });

    try {
      run.emit({ type: "approval.requested", messageId, approval });
      return await promise;
    } finally {
      this.#waiting.delete(approval.id);
      run.signal.removeEventListener("abort", onEnd);
      cancelTimeout();
      unwatch();
    }
  }

  answer(conversationId: ConversationId, id: ApprovalId, answer: Answer): void {
    const waiting = this.#waiting.get(id);
    if (waiting?.approval.conversationId !== conversationId) throw noSuchApproval();

    // A machine that slept past the deadline may deliver the answer ahead of the timer.
    const { expiresAt, items } = waiting.approval;
    if (expiresAt !== null && Date.now() >= expiresAt) {
      waiting.respond({ lapse: "timeout" });
      throw noSuchApproval();
    }

    const stray = answer.except?.find((index) => !items.some((item) => item.index === index));
    if (stray !== undefined) {
      throw new BelayError({ layer: "usage", code: "INVALID_INPUT", message: `The approval has no item ${stray}.` });
    }
    waiting.respond({ answer });
  }

  openWindow(id: string): AppWindow {
    return this.#presence.open(id);
  }
}

function lapseOfEndedRun({ ending }: RunHandle): Lapse {
  return ending?.outcome === "interrupted" ? "restart" : "stop";
}

function noSuchApproval(): BelayError {
  return new BelayError({
    layer: "usage",
    code: "NOT_FOUND",
    message: "No such approval waits in this conversation. It may have been answered, or have expired.",
  });
}
