import type { Snapshot } from "../../protocol/conversations.ts";
import type { Event, Live } from "../../protocol/events.ts";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import { isAtRest } from "../../protocol/reducer/conversation.ts";
import { replay } from "../../protocol/reducer/replay.ts";
import { reduce, reduceLive } from "../../protocol/reducer/snapshot.ts";
import type { Client } from "../client/client.ts";
import type { TurnStart } from "./begin.ts";

/** Each call comes with the conversation as it stands afterwards. */
export interface Watcher {
  onEvent(event: Event, snapshot: Snapshot): void;
  onLive?(live: Live, snapshot: Snapshot): void;
}

export interface Following {
  current(): Snapshot | undefined;
  /**
   * Resolves once a run has ended since it last resolved, and nothing is to follow by itself. Rejects if the end
   * could not be stored, or the server has gone.
   */
  end(): Promise<void>;
  stop(): void;
}

/** Tells the watchers all that has happened since the turn began. */
export function followTurn(client: Client, { id, before, joined }: TurnStart, watchers: Watcher[]): Following {
  const firstSeq = joined?.runs.find(({ turn }) => turn === joined.conversation.state.turn)?.seq ?? 0;
  let snapshot = before;
  let isDeleted = false;
  let ending = Promise.withResolvers<void>();

  function fail(failure: Failure): void {
    ending.reject(new BelayError(failure));
    ending.promise.catch(() => {});
  }

  const stop = client.follow(id, before?.seq ?? 0, {
    onEvent(event) {
      isDeleted = event.type === "conversation.deleted";
      if (isDeleted) return ending.resolve();
      const wasAsleep = snapshot?.conversation.state.resumesAt !== undefined;
      snapshot = snapshot ? reduce(snapshot, event) : replay([event]);
      if (!snapshot) return;

      if (event.seq >= firstSeq) for (const watcher of watchers) watcher.onEvent(event, snapshot);
      // Stop ends a sleep, and so do a rewind and a change of branch.
      const mayBeLast = event.type === "run.ended" || wasAsleep;
      if (mayBeLast && event.seq >= (joined?.runs.at(-1)?.seq ?? 0)) ending.resolve();
    },
    onLive(live) {
      if (live.kind === "fault") fail(live.failure);
      if (!snapshot) return;
      snapshot = reduceLive(snapshot, live);
      for (const watcher of watchers) watcher.onLive?.(live, snapshot);
    },
    onLost: fail,
  });

  return {
    current: () => snapshot,
    async end() {
      do {
        await ending.promise;
        ending = Promise.withResolvers();
      } while (!isDeleted && snapshot && !isAtRest(snapshot.conversation));
    },
    stop,
  };
}

/** Keeps from an asker the questions that were over before the terminal joined the turn. */
export function withoutPastQuestions(asker: Watcher, joined: Snapshot | undefined): Watcher {
  function isPast(event: Event): boolean {
    if (!joined || event.seq > joined.seq) return false;
    if (event.type === "approval.requested") return !joined.approvals.some(({ id }) => id === event.approval.id);
    return event.type !== "dialog.opened" || event.dialog.id !== joined.conversation.state.dialog?.id;
  }
  return { onEvent: (event, snapshot) => isPast(event) || asker.onEvent(event, snapshot) };
}

/** Stands in for an asker where nobody can answer. */
export class FirstQuestion implements Watcher {
  readonly #asked = Promise.withResolvers<undefined>();
  readonly asked: Promise<undefined> = this.#asked.promise;
  wasAsked = false;

  onEvent({ type }: Event): void {
    if (type !== "approval.requested" && type !== "dialog.opened") return;
    this.wasAsked = true;
    this.#asked.resolve(undefined);
  }
}
