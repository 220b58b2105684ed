import { addAbortListener } from "node:events";
import type { EventBody } from "../../protocol/events.ts";
import { BelayError, toFailure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Lapse } from "../../protocol/permission.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Store } from "../store/store.ts";
import type { RunHandle } from "./handle.ts";
import { type AppWindow, Presence, startTimer } from "./presence.ts";
import { type AnswerOf, type RequestOf, type Response, WAIT_KINDS, type WaitKind } from "./wait-kinds.ts";

interface OpenWait<Kind extends WaitKind> {
  request: RequestOf<Kind>;
  expiresAt: number | null;
  close(response: Response<Kind>): void;
}

/** The questions that this process's runs have put to a person. Only it can take their answers, and each only once. */
export class Waits {
  /** Whether anybody can answer. */
  readonly attended: boolean;
  readonly #settings: Settings;
  readonly #open = new Map<string, OpenWait<WaitKind>>();
  readonly #presence = new Presence();

  constructor(settings: Settings, attended: boolean) {
    this.#settings = settings;
    this.attended = attended;
  }

  /** Records the question, and resolves once its end is recorded. `withdrawn` ends it and lets the run go on. */
  async ask<Kind extends WaitKind>(
    run: RunHandle,
    kind: Kind,
    request: RequestOf<Kind>,
    withdrawn?: AbortSignal,
  ): Promise<Response<Kind>> {
    const { opened, closed, unattended } = WAIT_KINDS[kind];
    const ended = withdrawn ? AbortSignal.any([run.signal, withdrawn]) : run.signal;
    if (ended.aborted) return { lapse: lapseOnEnd(run) };
    if (!this.attended) {
      if (unattended) run.notice("warning", unattended(request));
      return { lapse: "unattended" };
    }

    const { timeoutSeconds, closeGraceSeconds } = this.#settings.current().approvals;
    const expiresAt = timeoutSeconds === null ? null : Date.now() + timeoutSeconds * 1000;
    const key = keyOf(run.conversationId, kind, request.id);
    const { promise, resolve, reject } = Promise.withResolvers<Response<Kind>>();

    const close = (response: Response<Kind>): void => {
      if (!this.#open.delete(key)) return;
      try {
        run.emit(closed(request, response));
        // Nobody refused, so the run must not go on as if someone had.
        if (response.lapse === "timeout" || response.lapse === "window_closed") run.end({ outcome: "paused" });
        resolve(response);
      } catch (error) {
        run.end({ outcome: "interrupted", failure: toFailure(error, "store") });
        reject(error);
      }
    };

    using _onEnd = addAbortListener(ended, () => close({ lapse: lapseOnEnd(run) }));
    const cancelTimeout = startTimer(timeoutSeconds, () => close({ lapse: "timeout" }));
    const unwatch = this.#presence.watch(run.conversationId, closeGraceSeconds, () =>
      close({ lapse: "window_closed" }),
    );
    this.#open.set(key, { request, expiresAt, close });

    try {
      run.emit(opened(request, expiresAt));
      return await promise;
    } finally {
      this.#open.delete(key);
      cancelTimeout();
      unwatch();
    }
  }

  answer<Kind extends WaitKind>(conversationId: ConversationId, kind: Kind, id: string, answer: AnswerOf<Kind>): void {
    const { check, notFound } = WAIT_KINDS[kind];
    const wait = this.#open.get(keyOf(conversationId, kind, id)) as OpenWait<Kind> | undefined;

    // A machine that slept past the deadline may deliver the answer ahead of the timer.
    const expired = Date.now() >= (wait?.expiresAt ?? Infinity);
    if (expired) wait?.close({ lapse: "timeout" });
    if (!wait || expired) throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: notFound });

    const mistake = check(wait.request, answer);
    if (mistake) throw new BelayError({ layer: "usage", code: "INVALID_INPUT", message: mistake });
    wait.close({ answer });
  }

  openWindow(id: string): AppWindow {
    return this.#presence.open(id);
  }
}

/** The events that close what a run left waiting when its process died. */
export function closeAbandonedWaits(store: Store, id: ConversationId): EventBody[] {
  function closeAll<Kind extends WaitKind>(kind: Kind): EventBody[] {
    const { stored, closed } = WAIT_KINDS[kind];
    return stored(store, id).map((request) => closed(request, { lapse: "restart" }));
  }
  return (Object.keys(WAIT_KINDS) as WaitKind[]).flatMap(closeAll);
}

function keyOf(conversationId: ConversationId, kind: WaitKind, id: string): string {
  return `${conversationId} ${kind} ${id}`;
}

function lapseOnEnd({ ending }: RunHandle): Lapse {
  return ending?.outcome === "interrupted" ? "restart" : "stop";
}
