import pLimit from "p-limit";
import { failureText, toFailure } from "../../../protocol/failure.ts";
import { english, say } from "../../../protocol/phrases/say.ts";
import type { Schedule } from "../../../protocol/schedules.ts";
import type { Log } from "../../base/log/log.ts";
import type { StoredFiring } from "../../store/schedules.ts";
import { addFiring, endFiring, type FiringParts, findEnd, fireDue, startFiring } from "./firings.ts";
import { prepareToMarkSeen } from "./own-changes.ts";
import { compareStamps, Watchers } from "./watching.ts";

const TICK_MS = 1000;
/** After a night's sleep, many are due at once. */
const MOST_AT_WORK = 8;

/** Moves firings on. The store decides what fires, so a tick that is missed, repeated or cut short does no harm. */
export class Scheduler {
  readonly #parts: FiringParts & { log: Log };
  readonly #oneAtATime = pLimit(1);
  readonly #watchers = new Watchers();
  #watching: Schedule[] | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** Whether a firing may be ready to start or to end. */
  #isStirred = true;
  #stopHearing: (() => void)[] = [];

  constructor(parts: FiringParts & { log: Log }) {
    this.#parts = parts;
  }

  /** Only the server does this. */
  start(): void {
    const { feed } = this.#parts.store;
    const stir = (): void => {
      this.#isStirred = true;
    };

    this.#stopHearing = [
      feed.onEvent((event, changed) => (changed || event.type === "conversation.deleted") && stir()),
      feed.onAnnounce((subject) => {
        if (subject !== "schedules") return;
        this.#watching = undefined;
        stir();
      }),
    ];
    this.#timer = setInterval(() => this.#oneAtATime.activeCount === 0 && this.#tickSafely(), TICK_MS).unref();
    this.#tickSafely();
  }

  /** Records the ends of this schedule's firings, and starts the next that waits. */
  advance(scheduleId: string, { starts }: { starts: boolean }): Promise<void> {
    return this.#oneAtATime(async () => {
      await this.#endFirings(this.#parts.store.firings.open(scheduleId));
      if (starts) await this.#startFirings(this.#parts.store.firings.open(scheduleId), Infinity);
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    for (const stop of this.#stopHearing) stop();
    await this.#oneAtATime(() => this.#watchers.follow([]));
  }

  #tickSafely(): void {
    this.#oneAtATime(() => this.#tick()).catch((error) => {
      this.#isStirred = true;
      this.#parts.log.warn({ err: error }, "could not run the schedules yet");
    });
  }

  async #tick(): Promise<void> {
    const { store } = this.#parts;
    const wasStirred = this.#isStirred;
    this.#isStirred = false;

    if (wasStirred) await this.#endFirings(store.firings.open());
    const hasFired = [fireDue(store, Date.now()), await this.#fireForFiles()].includes(true);
    if (hasFired) store.feed.announce("schedules");
    if (wasStirred || hasFired) await this.#startFirings(store.firings.open(), MOST_AT_WORK);
  }

  async #endFirings(open: StoredFiring[]): Promise<void> {
    const { store } = this.#parts;

    for (const firing of open) {
      const end = firing.state === "running" && findEnd(store, firing);
      if (!end) continue;

      const markOwnChangesSeen = await prepareToMarkSeen(this.#parts, firing);
      store.transaction(() => {
        markOwnChangesSeen?.();
        endFiring(store, firing, end.state, end.detail);
      });
      this.#watchers.lookSoon(firing.scheduleId);
      store.feed.announce("schedules");
    }
  }

  /** One at a time for each schedule. A turn that waits for the person, or sleeps, is not at work. */
  async #startFirings(open: StoredFiring[], mostAtWork: number): Promise<void> {
    const { store } = this.#parts;
    let atWork = open.filter(({ state, conversationId }) => {
      const conversation = state === "running" && conversationId ? store.conversations.get(conversationId) : undefined;
      return conversation?.status === "running" && conversation.state.waiting === 0;
    }).length;

    for (const [scheduleId, [firing, ...later]] of Map.groupBy(open, ({ scheduleId }) => scheduleId)) {
      if (atWork >= mostAtWork) return;
      const schedule = firing?.state === "waiting" ? store.schedules.get(scheduleId) : undefined;
      const next = schedule?.paused ? [firing, ...later].find((one) => one && this.#outlastsPause(one)) : firing;
      if (!schedule || next?.state !== "waiting" || later.some(({ state }) => state === "running")) continue;

      await startFiring(this.#parts, schedule, next);
      store.feed.announce("schedules");
      atWork++;
    }
  }

  /** A pause holds back the webhooks and changed files that wait. What had fired for its time, or half started, goes on. */
  #outlastsPause({ cause, conversationId }: StoredFiring): boolean {
    const hasBegun = conversationId !== null && this.#parts.store.conversations.get(conversationId) !== undefined;
    return cause === "person" || cause === "time" || hasBegun;
  }

  /** The firing and the stamps that it answers commit together. Changes during a run wait for its end. */
  async #fireForFiles(): Promise<boolean> {
    const { store } = this.#parts;
    const watching = this.#watching ?? store.schedules.watching();
    if (watching !== this.#watching) {
      this.#watching = watching;
      await this.#watchers.follow(watching);
    }
    let hasFired = false;

    for (const schedule of watching) {
      const { id, name } = schedule;
      if (!this.#watchers.isDue(id) || store.firings.open(id).length > 0) continue;

      const stamps = await this.#watchers
        .look(schedule, () => store.schedules.seen(id) ?? {})
        .catch((error) => {
          const summary = say("away.notWatched", { error: failureText(toFailure(error)) });
          if (!store.problems.list().some((known) => known.summary === english(summary)))
            store.problems.set(`schedule ${id}`, name, summary);
        });
      if (!stamps) continue;
      // It may have been edited during the look.
      if (this.#watching !== watching) {
        this.#watchers.lookSoon(id);
        continue;
      }

      store.transaction(() => {
        const data = JSON.stringify(compareStamps(store.schedules.seen(id) ?? {}, stamps));
        store.schedules.setSeen(id, stamps);
        addFiring(store, id, `files ${crypto.randomUUID()}`, { cause: "files", dueAt: Date.now(), data });
      });
      hasFired = true;
    }
    return hasFired;
  }
}
