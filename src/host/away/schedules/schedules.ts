import { conflict, notFound, usageError } from "../../../protocol/failure.ts";
import { say, textIn } from "../../../protocol/phrases/say.ts";
import {
  type Firing,
  type ListedSchedule,
  type NewSchedule,
  type Schedule,
  type ScheduleChange,
  type ScheduleDetails,
  ScheduleTerms,
  type Trigger,
  type TriggerInput,
  type TriggerPreview,
} from "../../../protocol/schedules.ts";
import { atField, inField } from "../../base/config/invalid-input.ts";
import type { Log } from "../../base/log/log.ts";
import { titleFrom } from "../../base/title.ts";
import { UNDATED } from "../../store/schedules.ts";
import { addFiring, type FiringParts } from "./firings.ts";
import { Scheduler } from "./scheduler.ts";
import { nextTime, readTrigger, timesFrom } from "./triggers.ts";
import { readStamps } from "./watching.ts";
import { type Delivery, makeSecret, verifyDelivery } from "./webhooks.ts";

const MOST_WAITING_WEBHOOKS = 100;

interface ScheduleParts extends FiringParts {
  log: Log;
  isServer: boolean;
}

/** What a person can do with schedules. Any process can store one, and only the server makes them fire. */
export class Schedules {
  readonly #parts: ScheduleParts;
  readonly #scheduler: Scheduler;

  constructor(parts: ScheduleParts) {
    this.#parts = parts;
    this.#scheduler = new Scheduler(parts);
    if (parts.isServer) this.#scheduler.start();
  }

  async list(): Promise<ListedSchedule[]> {
    const { store, isServer } = this.#parts;
    for (const { scheduleId } of isServer ? [] : store.firings.open()) {
      await this.#scheduler.advance(scheduleId, { starts: false });
    }
    return store.schedules
      .list()
      .map((schedule) => ({ ...schedule, last: store.firings.lastRun(schedule.id) ?? null }));
  }

  details(id: string): ScheduleDetails {
    const { store } = this.#parts;
    const schedule = this.#get(id);
    const secret = store.schedules.secret(id);
    return {
      ...schedule,
      nextTimes: timesFrom(schedule.trigger, schedule.nextAt),
      webhook: secret === undefined ? undefined : { path: `/hooks/${id}`, secret },
      history: store.firings.history(id).map((firing) => ({
        ...firing,
        deliveries: firing.conversationId ? store.deliveries.ofConversation(firing.conversationId) : [],
      })),
    };
  }

  preview(input: TriggerInput): TriggerPreview {
    const now = Date.now();
    const trigger = readTrigger(input, now);
    return { trigger, nextTimes: timesFrom(trigger, nextTime(trigger, now)) };
  }

  async add({ name, prompt, trigger: typed, interactive, ...terms }: NewSchedule): Promise<ScheduleDetails> {
    const createdAt = Date.now();
    const trigger = inField("trigger", () => readTrigger(typed, createdAt));
    const schedule = {
      ...(await this.#resolve({ ...terms, interactive }, trigger)),
      ...{ id: crypto.randomUUID(), name: name ?? titleFrom(prompt), prompt, trigger, createdAt },
      ...{ paused: false, nextAt: null, failuresInRow: 0 },
    };
    return this.#arm(schedule, () => schedule);
  }

  /** What was missed during a pause is not made up for, but webhooks that were accepted before it still run. */
  async change(id: string, { trigger: typed, ...change }: ScheduleChange): Promise<ScheduleDetails> {
    const { store } = this.#parts;
    const before = this.#get(id);
    const trigger = typed ? inField("trigger", () => readTrigger(typed, Date.now())) : before.trigger;
    const given: Partial<Schedule> = Object.fromEntries(
      Object.entries(change).filter(([, value]) => value !== undefined),
    );
    if (change.workspace === null) given.workspace = undefined;
    if (change.model === null) given.model = undefined;
    // A name that was made from the task follows it.
    const isMadeUp = before.name === titleFrom(before.prompt) && (change.name ?? before.name) === before.name;
    if (change.prompt && isMadeUp) given.name = titleFrom(change.prompt);

    // A schedule that is broken must still be able to pause.
    const onlyPauses = change.paused === true && !typed && Object.keys(given).length === 1;
    const terms = onlyPauses ? {} : await this.#resolve(ScheduleTerms.strip().parse({ ...before, ...given }), trigger);
    const edited = (): Schedule => ({ ...this.#get(id), ...given, ...terms, trigger });

    const resumes = before.paused && change.paused === false;
    if (
      resumes ||
      JSON.stringify([trigger, edited().workspace]) !== JSON.stringify([before.trigger, before.workspace])
    ) {
      return this.#arm(edited(), () => ({ ...edited(), failuresInRow: 0 }));
    }
    store.transaction(() => store.schedules.save({ ...edited(), ...(change.paused && { nextAt: null }) }));
    store.feed.announce("schedules");
    return this.details(id);
  }

  remove(id: string): void {
    const { store } = this.#parts;
    store.transaction(() => {
      store.schedules.remove(this.#get(id).id);
      store.problems.remove(`schedule ${id}`);
    });
    store.feed.announce("schedules");
  }

  /** Resolves once its turn has started. */
  async runNow(id: string): Promise<Firing> {
    const { store } = this.#parts;
    await this.#scheduler.advance(id, { starts: false });

    const firingId = store.transaction(() => {
      const { paused } = this.#get(id);
      const going = store.firings.open(id).find(({ state }) => state === "running" || !paused);
      if (going) throw conflict(say("away.stillRunning"), say("away.follow", { id: String(going.conversationId) }));
      return addFiring(store, id, `person ${crypto.randomUUID()}`, { cause: "person", dueAt: Date.now(), data: null });
    });
    await this.#scheduler.advance(id, { starts: true });

    const firing = store.firings.history(id).find((stored) => stored.id === firingId);
    if (!firing || firing.state === "not_started")
      throw conflict(say("away.notStarted", { detail: (firing && textIn(firing, "detail")) ?? "" }));
    return firing;
  }

  /** It is stored before this returns. Says whether it is new, or one that was sent again. */
  takeWebhook(id: string, delivery: Delivery): boolean {
    const { store } = this.#parts;
    const secret = store.schedules.secret(id);
    const key = secret && verifyDelivery(secret, delivery);
    if (!key) throw usageError("UNAUTHORIZED", say("away.noWebhook"));

    const isNew = store.transaction(() => {
      if (store.firings.has(id, key)) {
        // The same body may be news, so its sender must not take it for accepted. Nor should it try again, as after a 409.
        if (key.startsWith(UNDATED)) throw usageError("REPEATED_BODY", say("away.sameBody"));
        return false;
      }
      if (this.#get(id).paused) throw conflict(say("away.paused"));
      if (store.firings.open(id).length > MOST_WAITING_WEBHOOKS) {
        throw usageError("TOO_MANY", say("away.tooManyDeliveries", { limit: MOST_WAITING_WEBHOOKS }));
      }
      addFiring(store, id, key, { cause: "webhook", dueAt: Date.now(), data: delivery.body.toString() });
      return true;
    });
    if (isNew) store.feed.announce("schedules");
    return isNew;
  }

  close(): Promise<void> {
    return this.#scheduler.close();
  }

  #get(id: string): Schedule {
    const schedule = this.#parts.store.schedules.get(id);
    if (!schedule) throw notFound(say("away.noSchedule", { id }));
    return schedule;
  }

  /** The folder and the mode are fixed now, so that a later change of the defaults cannot widen them. */
  async #resolve(input: ScheduleTerms & Pick<NewSchedule, "interactive">, trigger: Trigger): Promise<ScheduleTerms> {
    const { interactive: _, ...terms } = input;
    const { workspace, ownWorkspace, sessionMode: mode, attachedDirs } = await this.#parts.conversations.foresee(input);
    if (ownWorkspace && trigger.kind === "watch")
      throw atField("trigger", usageError("INVALID_INPUT", say("away.watchNeedsFolder")));
    return { ...terms, mode, workspace: ownWorkspace ? undefined : workspace, folders: attachedDirs };
  }

  /** Stores it, counting times and changed files from now. */
  async #arm({ id, workspace = "", trigger }: Schedule, latest: () => Schedule): Promise<ScheduleDetails> {
    const { store } = this.#parts;
    const stamps =
      trigger.kind === "watch" ? await inField("trigger", () => readStamps(workspace, trigger.glob)) : undefined;

    store.transaction(() => {
      const now = Date.now();
      const schedule = latest();
      // One whose single time has passed while it was being stored, or paused, fires at once unless it has fired.
      const nextAt = trigger.kind === "once" ? trigger.at : nextTime(trigger, now);
      store.schedules.save({ ...schedule, nextAt: schedule.paused ? null : nextAt }, now);
      store.schedules.setSeen(id, stamps);
      store.schedules.setSecret(
        id,
        trigger.kind === "webhook" ? (store.schedules.secret(id) ?? makeSecret()) : undefined,
      );
      store.problems.remove(`schedule ${id}`);
    });
    store.feed.announce("schedules");
    return this.details(id);
  }
}
