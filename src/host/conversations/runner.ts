import type { QueuedMessage, Rights, Run } from "../../protocol/conversations.ts";
import { conflict, toFailure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import { KeyedLock } from "../base/locks.ts";
import type { Log } from "../base/log/log.ts";
import type { RunBroker } from "../broker/broker.ts";
import type { Checkpoints } from "../broker/checkpoints/checkpoints.ts";
import { type Ending, HOST_DIED, type RunHandle } from "../run/handle.ts";
import { hasExpired } from "../run/waits.ts";
import type { Store } from "../store/store.ts";
import type { Callers } from "./callers.ts";
import { RunCloser } from "./closing.ts";
import type { Ownership } from "./ownership.ts";
import type { Places } from "./places.ts";
import { checkRoom, hasMessage, nextQueued } from "./queue.ts";
import {
  afterCrash,
  afterEnding,
  type Closing,
  cancelResume,
  findSleep,
  maySleep,
  nextStep,
  resumeSettings,
  type Sleep,
} from "./resuming.ts";
import { type OpenRun, openRun, perform, type RunRequest, refuseIfSubagent, reopenRun } from "./runs.ts";
import type { Runtimes } from "./runtimes.ts";

const RUNNING = say("conversations.stopOrWait");

/** A run that cannot sleep after all is closed as interrupted, and goes on as after a restart. */
const LEAVING: Ending = { outcome: "interrupted", failure: HOST_DIED, leavesWait: true };

export interface RunnerParts {
  callers: Callers;
  home: Home;
  checkpoints: Checkpoints;
  store: Store;
  ownership: Ownership;
  places: Places;
  runtimes: Runtimes;
  settings: Settings;
  log: Log;
  /** Only the home's server goes on with turns by itself. */
  isServer: boolean;
}

interface ActiveRun {
  run: RunHandle;
  broker: RunBroker;
  /** Settles when the run is closed and the next queued one, if any, has started. */
  done: Promise<void>;
  /** Stop may come just after the turn has finished by itself. The queue must still not go on. */
  stopRequested?: boolean;
  /** A command or a summary does not set off a queue that was being kept. */
  keepsQueue: boolean;
  /** A person who presses Continue a moment later has got what they wanted. */
  wentOnByItself?: boolean;
}

/** Starts and ends runs. A conversation is owned from the start of a run until its end is stored. */
export class Runner {
  readonly #parts: RunnerParts;
  readonly #active = new Map<ConversationId, ActiveRun>();
  /** The server owns the runs that sleep at a card, whichever process left them, and takes each up at its answer. */
  readonly #asleep = new Map<ConversationId, Sleep>();
  /** Starting, closing and recovering take several steps each, and must not interleave. A run itself does not hold it. */
  readonly #lock = new KeyedLock<ConversationId>();
  readonly #closer: RunCloser;
  #isShuttingDown = false;

  constructor(parts: RunnerParts) {
    this.#parts = parts;
    this.#closer = new RunCloser(parts);
    parts.store.feed.onEvent(({ type, conversationId }) => {
      if (type !== "approval.ended" && type !== "dialog.closed") return;
      if (this.#asleep.has(conversationId)) void this.#tend(conversationId);
      // If this fails, the next round of tending tries again, and logs why.
      else if (parts.isServer && !this.#active.has(conversationId)) this.#goOn(conversationId).catch(() => {});
    });
  }

  /** During a run or behind a card the message is queued, unless it is a terminal's, whose variables it would lose there. */
  async send(id: ConversationId, message: QueuedMessage, window?: string): Promise<void> {
    const { store } = this.#parts;
    await this.#afterStop(id);

    return this.#lock.run(id, async () => {
      refuseIfSubagent(store.conversation(id));
      if (hasMessage(store, id, message.id)) return;
      const { status, state } = store.conversation(id);
      const isBehindCard = this.#parts.isServer && !window && status !== "running" && state.waiting > 0;
      if (!this.#isRunning(id) && !isBehindCard) {
        return this.#claimAndStart(id, () => ({ kind: "message", message, window }));
      }
      if (window) this.#parts.callers.noteQueued(id, window, message.id);

      checkRoom(state.queue, message);
      store.append({ conversationId: id }, { type: "queue.added", message });
    });
  }

  /**
   * Starts a run that cannot wait in the queue. `prepare` commits together with its start. If it adds a message of the
   * person's, `msgId` makes it safe to ask twice.
   */
  async begin(id: ConversationId, msgId: string | undefined, prepare: () => RunRequest): Promise<void> {
    await this.#afterStop(id);

    return this.#lock.run(id, async () => {
      if (msgId && hasMessage(this.#parts.store, id, msgId)) return;
      if (this.#isRunning(id)) throw conflict(RUNNING);
      return this.#claimAndStart(id, prepare);
    });
  }

  /** Goes on with the queue, if all that held it up at the end of a turn was an editor that had been open since then. */
  releaseQueue(id: ConversationId, editingSince: number): Promise<void> {
    const { store, ownership } = this.#parts;

    return this.#lock.run(id, async () => {
      const { state } = store.conversation(id);
      const last = store.runs.last(id);
      const next = nextQueued(state);
      const hasFinished = last?.outcome === "finished" && last.kind === "reply" && !state.lastRewind;
      if (!next || !hasFinished || (last.endedAt ?? 0) < editingSince || ownership.hasOwner(id)) return;
      await this.#claimAndStart(id, () => next);
    });
  }

  /** Picks up the turn, at its card if that has been answered meanwhile. */
  async resume(id: ConversationId, window?: string): Promise<void> {
    await this.#afterStop(id);

    return this.#lock.run(id, async () => {
      if (this.#active.get(id)?.wentOnByItself) return;
      if (this.#isRunning(id)) throw conflict(RUNNING);
      if (!window) await this.#parts.callers.recall(id);
      if (!this.#wake(id)) await this.#claimAndStart(id, () => ({ ...nextStep(this.#parts.store, id), window }));
    });
  }

  async stop(id: ConversationId): Promise<void> {
    const { store, ownership } = this.#parts;

    await this.#lock.run(id, async () => {
      const active = this.#active.get(id);
      if (active) {
        active.stopRequested = true;
        return active.run.end({ outcome: "stopped" });
      }

      ownership.refuseIfElsewhere(id);
      if (findSleep(store, id)) await this.#owning(id, () => {}, { outcome: "stopped" });
      // Whoever calls off a turn that was to go on needs no word of it in the inbox.
      if (store.conversation(id).state.resumesAt !== undefined)
        store.append({ conversationId: id }, { type: "inbox.dismissed" });
      cancelResume(store, id);
    });
    await this.idle(id);
  }

  /** Ends the run that this process has going, and does not wait for that. */
  end(id: ConversationId, ending: Ending): void {
    this.#active.get(id)?.run.end(ending);
  }

  async idle(id: ConversationId): Promise<void> {
    for (let active = this.#active.get(id); active; active = this.#active.get(id)) await active.done;
  }

  /** Does work that no run may overlap, in this process or another. */
  exclusively<Result>(id: ConversationId, work: () => Result | Promise<Result>): Promise<Result> {
    return this.#lock.run(id, async () => {
      if (this.#isRunning(id)) throw conflict(say("conversations.stopFirst"));
      return this.#owning(id, work);
    });
  }

  /**
   * Sees to what no process is at work on: the runs of dead processes, those of this one whose end could not be stored
   * at the time and, in the server, the turns that are due to go on. The server also lets go of runs that only wait.
   */
  async tendAll(): Promise<void> {
    const { store, ownership, settings, isServer } = this.#parts;
    const sleepsOn = (id: ConversationId): boolean => {
      const sleep = this.#asleep.get(id);
      return sleep !== undefined && !hasExpired(sleep.approval);
    };

    // A long rewind in one conversation must not hold up the others.
    const isFree = (id: ConversationId): boolean => !this.#active.has(id) && !this.#lock.isHeld(id);

    for (const id of ownership.abandonedOrOwn()) if (isFree(id) && !sleepsOn(id)) await this.#tend(id);
    if (!isServer) return;

    for (const id of store.conversations.dueToResume(Date.now())) if (isFree(id)) await this.#goOn(id);
    for (const [id, { run }] of this.#active) if (!run.ending && maySleep(store, settings, id)) run.end(LEAVING);
  }

  async close(): Promise<void> {
    this.#isShuttingDown = true;
    await this.#lock.idle();
    for (const { run } of this.#active.values()) run.end(LEAVING);
    await Promise.allSettled([...this.#active.values()].map(({ done }) => done));
  }

  #isRunning(id: ConversationId): boolean {
    return this.#active.has(id) || this.#asleep.has(id);
  }

  async #tend(id: ConversationId): Promise<void> {
    const { store, ownership, callers, isServer, log } = this.#parts;

    const tend = async (): Promise<void> => {
      if (this.#isShuttingDown || this.#active.has(id)) return;
      ownership.refuseIfElsewhere(id);

      const sleep = findSleep(store, id);
      if (!sleep) return this.#owning(id, () => {});
      if (!sleep.answer && hasExpired(sleep.approval)) {
        return this.#owning(id, () => {}, { outcome: "paused", lapse: "timeout" });
      }
      if (!isServer) return;

      // Before the second look, so that an answer which comes in between is not missed.
      ownership.claim(id);
      this.#asleep.set(id, sleep);
      if (!findSleep(store, id)?.answer) return;

      await callers.recall(id);
      this.#wake(id, sleep.run.rights);
    };
    await this.#lock.run(id, tend).catch((error) => {
      this.#asleep.delete(id);
      log.warn({ err: error, conversationId: id }, "could not recover yet");
    });
  }

  /** Takes up a run that sleeps at a card, if that has been answered. */
  #wake(id: ConversationId, rights?: Rights): boolean {
    const { store, runtimes, ownership, callers } = this.#parts;
    const opened = store.transaction(() => {
      ownership.refuseIfElsewhere(id);
      const { run, approval, answer } = findSleep(store, id) ?? {};
      if (!run || !approval || !answer) return undefined;

      ownership.claim(id);
      const caller = callers.assign(id, undefined, true);
      return reopenRun(store, runtimes, run, { approval, answer }, rights ?? caller.rights);
    });
    if (opened) this.#launch(opened);
    return opened !== undefined;
  }

  async #goOn(id: ConversationId): Promise<void> {
    const { store, callers, log } = this.#parts;

    await this.#lock.run(id, async () => {
      const state = store.conversations.get(id)?.state;
      if (this.#isShuttingDown || this.#isRunning(id) || !state || (state.resumesAt ?? Infinity) > Date.now()) return;
      if (state.waiting + state.unresolved > 0) {
        if (store.approvals.waiting(id).some(hasExpired)) cancelResume(store, id, "timeout");
        return;
      }

      try {
        await callers.recall(id);
        await this.#claimAndStart(id, () => {
          const step = nextStep(store, id);
          return step.kind === "continue" ? { ...step, rights: store.runs.last(id)?.rights } : step;
        });
        Object.assign(this.#active.get(id) ?? {}, { wentOnByItself: true });
      } catch (error) {
        const { code, layer } = toFailure(error);
        if (code === "BUSY" || layer === "store") return;
        log.warn({ err: error, conversationId: id }, "could not go on with a turn");
        cancelResume(store, id);
      }
    });
  }

  /** Claims the conversation and closes what an earlier owner left open. The claim outlasts `work` if it starts a run. */
  async #owning<Result>(id: ConversationId, work: () => Result | Promise<Result>, ending?: Ending): Promise<Result> {
    const { store, ownership, settings } = this.#parts;
    ownership.claim(id);
    this.#asleep.delete(id);
    // The subagents of a run that died are closed first, so that its receipt is whole.
    for (const subagent of store.conversations.subagentsOf(store.conversation(id))) {
      if (subagent.status === "running") await this.#tend(subagent.id);
    }
    await this.#closer.close(id, (run) => ending ?? afterCrash(store, run, resumeSettings(settings)));
    try {
      return await work();
    } finally {
      if (!this.#active.has(id)) ownership.release(id);
    }
  }

  /** What follows Stop is meant to start a turn, not to wait in the queue of the one that is ending. */
  async #afterStop(id: ConversationId): Promise<void> {
    if (this.#active.get(id)?.stopRequested) await this.idle(id);
  }

  /** The claim commits with the start, unless an earlier owner has left a run to be closed in between. */
  async #claimAndStart(id: ConversationId, prepare: () => RunRequest): Promise<void> {
    const { store, ownership } = this.#parts;
    if (this.#isShuttingDown) throw conflict(say("conversations.shuttingDown"));

    const run = store.transaction(() => {
      ownership.claim(id);
      return store.runs.last(id)?.outcome === null ? undefined : this.#open(id, prepare());
    });
    if (run) this.#launch(run);
    else await this.#owning(id, () => this.#start(id, prepare));
  }

  #start(id: ConversationId, prepare: () => RunRequest): void {
    this.#launch(this.#parts.store.transaction(() => this.#open(id, prepare())));
  }

  #open(id: ConversationId, request: RunRequest): OpenRun {
    const { store, runtimes, callers } = this.#parts;
    if (!request.rights) refuseIfSubagent(store.conversation(id));
    const endsSleep = request.kind === "continue" && Boolean(request.woken ?? store.conversation(id).state.resumesAt);
    const queuedBy = request.kind === "message" ? callers.whoQueued(id, request.message.id) : undefined;
    const caller = callers.assign(id, request.window ?? queuedBy, endsSleep);
    return openRun(store, runtimes, id, request, request.rights ?? caller.rights);
  }

  #launch(opened: OpenRun): void {
    const { run } = opened;
    const id = run.conversationId;

    const caller = this.#parts.callers.of(id);
    const broker = caller.broker.forRun(run);
    const finish = (ending: Ending): Promise<void> => this.#lock.run(id, () => this.#finish(run, ending));
    const done = this.#parts.places.inside(id, () => perform(broker, caller.resourceSources, opened).then(finish));
    done.catch((error) => this.#parts.log.error({ err: error, ...run.origin }, "could not store the end of a run"));
    const keepsQueue = run.kind !== "reply" && run.conversation().state.queue.length > 0;
    this.#asleep.delete(id);
    this.#active.set(id, { run, broker, done, keepsQueue });
  }

  /** The queue goes on only after a turn that finished. Otherwise it is kept, since the person may want to step in. */
  async #finish({ origin, isAsleep }: RunHandle, ending: Ending): Promise<void> {
    const { store, runtimes, ownership, checkpoints, settings, isServer } = this.#parts;
    const id = origin.conversationId;
    const active = this.#active.get(id);
    const isSubagent = store.conversations.get(id)?.extra.parent !== undefined;
    const goesOn = ending.outcome === "finished" && !isSubagent && !active?.stopRequested && !active?.keepsQueue;
    const findNext = (): RunRequest | undefined => (goesOn ? nextQueued(store.conversation(id).state) : undefined);
    let isReleased = false;

    const closing = (run: Run): Closing => {
      // If this process does not get as far as the next message, the server does.
      if (findNext()) return { ...ending, resumesAt: Date.now() };
      // The message that was to take over has been taken back, so the turn is left to be continued.
      if (ending.steered) return { outcome: "stopped" };
      if (active?.stopRequested) return isAsleep ? { outcome: "stopped" } : ending;
      // Whoever ends a terminal's own process means its turn to end too, and whoever started it waits for the result.
      return isServer ? afterEnding(store, run, ending, resumeSettings(settings)) : ending;
    };

    try {
      const sleep = isAsleep && !active?.stopRequested && findSleep(store, id);
      if (sleep) {
        checkpoints.leaveRun({ id: origin.runId, conversationId: id });
        // Waking then opens the next generation, which is what lets a card be taken up only once.
        runtimes.close(id);
        this.#asleep.set(id, sleep);
        if (sleep.answer) void this.#tend(id);
        return;
      }

      // With nothing to go on with, the release shares the commit of the end.
      const onEnd = (): void => {
        isReleased = this.#isShuttingDown || !findNext();
        if (isReleased) ownership.release(id);
      };
      await this.#closer.close(id, closing, { stopwatch: active?.broker.stopwatch, onEnd });
    } finally {
      this.#active.delete(id);
      runtimes.release(id);
    }
    if (isReleased) return;

    const next = findNext();
    if (next && !this.#isShuttingDown) this.#start(id, () => next);
    else ownership.release(id);
  }
}
