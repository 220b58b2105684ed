import { addAbortListener } from "node:events";
import type { EventBody } from "../../protocol/events.ts";
import { notFound, toFailure, usageError } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import type { Lapse } from "../../protocol/permission.ts";
import type { Settings } from "../base/config/settings.ts";
import type { TurnSecrets } from "../base/turn-secrets.ts";
import type { Store } from "../store/store.ts";
import type { Ending, RunHandle } from "./handle.ts";
import { type AppWindow, Presence, startTimer } from "./presence.ts";
import { type AnswerOf, type RequestOf, type Response, WAIT_KINDS, type WaitKind } from "./wait-kinds.ts";

/** A wait whose answer is not stored, and so must be given in the process that asked. */
type Deliver<Kind extends WaitKind> = (answer: AnswerOf<Kind>) => void;

interface KeptAnswer<Kind extends WaitKind> {
  seal: string;
  askedIn: MessageId;
  answer: AnswerOf<Kind>;
}

/** The questions that runs put to a person. Each takes one answer. */
export class Waits {
  readonly #store: Store;
  readonly #settings: Settings;
  readonly #secrets: TurnSecrets;
  readonly #inThisProcess = new Map<string, Deliver<WaitKind>>();
  readonly #presence = new Presence();

  constructor(store: Store, settings: Settings, secrets: TurnSecrets) {
    this.#secrets = secrets;
    this.#store = store;
    this.#settings = settings;
  }

  /** Records the question, and resolves once its end is recorded. `withdrawn` ends it and lets the run go on. */
  async ask<Kind extends WaitKind>(
    run: RunHandle,
    kind: Kind,
    request: RequestOf<Kind>,
    withdrawn?: AbortSignal,
  ): Promise<Response<Kind>> {
    const { opened, closed, stored, answerIn, unattended } = WAIT_KINDS[kind];
    const ended = withdrawn ? AbortSignal.any([run.signal, withdrawn]) : run.signal;
    if (ended.aborted) return { lapse: lapseOf(run.ending) };

    const kept = this.#takeKept(run, kind, request);
    if (kept) return kept;

    // A subagent's approvals reach whoever watches its parent. Its other questions would reach nobody.
    const { name, extra } = run.conversation();
    const shown = extra.parent ? { ...request, subagent: name } : request;
    const watched = extra.parent?.id ?? run.conversationId;
    if (!run.rights.attended || (extra.parent && kind !== "approval")) {
      if (unattended) run.notice("warning", unattended(request));
      return { lapse: "unattended" };
    }

    const { timeoutSeconds, closeGraceSeconds } = this.#settings.current().approvals;
    const key = keyOf(run.conversationId, kind, request.id);
    const { promise, resolve, reject } = Promise.withResolvers<Response<Kind>>();

    /** Does nothing if another process has just stored an answer. That is heard by the feed. */
    const close = (response: Response<Kind>): void => {
      try {
        const wasOpen = run.commit(() => {
          const isOpen = stored(this.#store, run.conversationId).some(({ id }) => id === request.id);
          if (isOpen) run.emit(closed(request, response));
          return isOpen;
        });
        if (wasOpen || ended.aborted) resolve(response);
        // Nobody refused, so the run must not go on as if someone had.
        if (wasOpen && (response.lapse === "timeout" || response.lapse === "window_closed")) {
          run.end({ outcome: "paused" });
        }
      } catch (error) {
        reject(error);
        run.end({ outcome: "interrupted", failure: toFailure(error, "store") });
      }
    };

    using cleanUp = new DisposableStack();
    cleanUp.use(
      addAbortListener(ended, () => {
        run.isAsleep ||= run.ending?.leavesWait === true;
        if (run.isAsleep) resolve({ lapse: "restart" });
        else close({ lapse: lapseOf(run.ending) });
      }),
    );
    cleanUp.defer(startTimer(timeoutSeconds, () => close({ lapse: "timeout" })));
    cleanUp.defer(this.#presence.watch(watched, closeGraceSeconds, () => close({ lapse: "window_closed" })));
    cleanUp.defer(() => this.#inThisProcess.delete(key));
    if (answerIn) {
      cleanUp.defer(
        this.#store.feed.onEvent((event) => {
          const answer = answerIn(event, request);
          if (answer !== undefined) resolve({ answer });
        }),
      );
    } else {
      this.#inThisProcess.set(key, (answer) => close({ answer } as Response<Kind>));
    }

    run.emit(opened(shown, timeoutSeconds === null ? null : Date.now() + timeoutSeconds * 1000));
    return await promise;
  }

  /** Of two answers at once, from whichever processes, the second finds nothing waiting. */
  answer<Kind extends WaitKind>(where: ConversationId, kind: Kind, id: string, answer: AnswerOf<Kind>): void {
    const { stored, closed, check, answerIn, seal, told, missing } = WAIT_KINDS[kind];
    const store = this.#store;
    const asker = store.conversations.get(store.approvals.askerOf(id) ?? where);
    const conversationId = asker?.extra.parent?.id === where ? asker.id : where;
    const deliver = this.#inThisProcess.get(keyOf(conversationId, kind, id));

    store.transaction(() => {
      const request =
        store.conversations.get(conversationId) && stored(store, conversationId).find((one) => one.id === id);
      const run = store.runs.last(conversationId);
      const isLeft = Boolean(run?.outcome);
      // A machine that slept past the deadline may deliver the answer ahead of the timer.
      if (!request || hasExpired(request) || !(answerIn || deliver || isLeft)) throw notFound(missing);

      const mistake = check(request, answer);
      if (mistake) throw usageError("INVALID_INPUT", mistake);
      if (deliver) return;

      const origin = isLeft ? { conversationId } : { conversationId, runId: run?.id, turn: run?.turn };
      store.append(origin, closed(request, { answer }));
      if (!isLeft) return;

      store.append(origin, { type: "note.added", text: told(request, answer) });
      if (seal) this.#secrets.write(conversationId, "answer", { seal: seal(request), askedIn: run?.askedIn, answer });
    });
    deliver?.(answer);
  }

  openWindow(id: string): AppWindow {
    return this.#presence.open(id);
  }

  /** The answer that the same question got in this turn, after its asker had died. It counts once. */
  #takeKept<Kind extends WaitKind>(run: RunHandle, kind: Kind, request: RequestOf<Kind>): Response<Kind> | undefined {
    const seal = WAIT_KINDS[kind].seal?.(request);
    const id = run.conversationId;
    const kept = seal && (this.#secrets.read(id, "answer") as KeptAnswer<Kind> | null | undefined);
    if (!kept || kept.seal !== seal || kept.askedIn !== this.#store.runs.last(id)?.askedIn) return undefined;

    this.#secrets.remove(id, "answer");
    return { answer: kept.answer };
  }
}

/** The events that close what a run left waiting when its process died. */
export function closeAbandonedWaits(store: Store, id: ConversationId, lapse: Lapse): EventBody[] {
  function isOfWorkingSubagent(request: RequestOf<WaitKind>): boolean {
    const asker = "conversationId" in request ? request.conversationId : id;
    return asker !== id && store.conversation(asker).status === "running";
  }

  function closeAll<Kind extends WaitKind>(kind: Kind): EventBody[] {
    const { stored, closed } = WAIT_KINDS[kind];
    return stored(store, id).flatMap((request) => (isOfWorkingSubagent(request) ? [] : closed(request, { lapse })));
  }
  return (Object.keys(WAIT_KINDS) as WaitKind[]).flatMap(closeAll);
}

/** Closes those that have outlasted their run, for whoever goes on in another way. */
export function closeLeftWaits(store: Store, id: ConversationId, lapse: Lapse = "stop"): void {
  const { status, state } = store.conversation(id);
  if (status === "running" || state.waiting === 0) return;
  for (const event of closeAbandonedWaits(store, id, lapse)) store.append({ conversationId: id }, event);
}

function keyOf(conversationId: ConversationId, kind: WaitKind, id: string): string {
  return `${conversationId} ${kind} ${id}`;
}

export function hasExpired(request: RequestOf<WaitKind>): boolean {
  return "expiresAt" in request && Date.now() >= (request.expiresAt ?? Infinity);
}

/** What ends a wait that is open when its run ends so. */
export function lapseOf(ending: Ending | undefined): Lapse {
  return ending?.lapse ?? (ending?.outcome === "interrupted" ? "restart" : "stop");
}
