import type { Feed } from "../../host/store/feed.ts";
import type { Snapshot } from "../../protocol/conversations.ts";
import type { Event, Live } from "../../protocol/events.ts";
import { replay } from "../../protocol/reducer/replay.ts";
import { reduce, reduceLive } from "../../protocol/reducer/snapshot.ts";
import type { TurnStart } from "./begin.ts";

const PAGE = 500;

/** Each call comes with the conversation as it stands afterwards. */
export interface Watcher {
  onEvent(event: Event, snapshot: Snapshot): void;
  onLive?(live: Live, snapshot: Snapshot): void;
}

export interface Following {
  current(): Snapshot | undefined;
  stop(): void;
}

/** Tells the watchers all that has happened since the turn began. */
export function followTurn(feed: Feed, { id, before }: TurnStart, watchers: Watcher[]): Following {
  let snapshot = before;

  function hear(event: Event): void {
    if (event.conversationId !== id || event.seq <= (snapshot?.seq ?? 0)) return;
    snapshot = snapshot ? reduce(snapshot, event) : replay([event]);
    if (snapshot) for (const watcher of watchers) watcher.onEvent(event, snapshot);
  }

  function catchUp(): void {
    let events = feed.eventsAfter(id, snapshot?.seq ?? 0, PAGE);
    for (let last = events.at(-1); last; last = events.at(-1)) {
      events.forEach(hear);
      events = feed.eventsAfter(id, last.seq, PAGE);
    }
  }

  catchUp();
  const stopEvents = feed.onEvent(hear);
  const stopLive = feed.onLive((live) => {
    if (live.conversationId !== id || !snapshot) return;
    snapshot = reduceLive(snapshot, live);
    for (const watcher of watchers) watcher.onLive?.(live, snapshot);
  });

  return {
    current: () => snapshot,
    stop() {
      stopEvents();
      stopLive();
    },
  };
}
