import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../../../protocol/failure.ts";
import type { Cause } from "../../../protocol/usage.ts";
import { type Account, findKeyFault } from "../accounts.ts";
import { attemptRequest, type Outcome, type Step } from "../attempt.ts";
import { failedOutright } from "../replies.ts";
import type { Hold, Holds, Standing } from "./holds.ts";

const RATE_LIMIT_REST_MS = 30_000;
const LONGEST_WAIT_FOR_PROBE_MS = 5000;
const REASONS = { QUOTA: "has spent its quota", RATE_LIMIT: "is rate-limited" };

interface Seat {
  account: Account | undefined;
  standing: Standing;
}

export interface Round {
  cause: Cause;
  waitedMs: number;
  /** When the wait before it was due to end. A timer may fire a little early. */
  dueAt: number;
  /** Asked after each refusal. */
  hasTimeLeft(): boolean;
}

/** One step's way through the accounts of one route. */
export class Rotation {
  readonly #step: Step;
  readonly #seats: Seat[];
  readonly #spent = new Map<Seat, Hold>();

  constructor(step: Step, holds: Holds) {
    const { route, model, listener } = step;
    const usable = route.accounts.filter(({ key, label }) => {
      const fault = findKeyFault(key);
      if (fault) listener.onNotice(`${route.name}: the account ${label} is left out, because its key ${fault}.`);
      return !fault;
    });

    this.#step = step;
    this.#seats = (usable.length > 0 ? usable : [undefined]).map((account) => {
      return { account, standing: holds.standingOf(route.id, account, model.id) };
    });
  }

  /** Asks each account at most once, until one gives anything but a refusal for its quota or its rate. */
  async askRound({ cause, waitedMs, dueAt, hasTimeLeft }: Round): Promise<Outcome> {
    const { route, request, listener } = this.#step;
    const begun = performance.now();
    const refusals = new Map(this.#spent);
    let now = Math.max(Date.now(), dueAt);
    let moved: string | undefined;

    const isResting = ({ standing }: Seat): number => Number(standing.holdAt(now) !== undefined);
    for (const seat of this.#seats.toSorted((a, b) => isResting(a) - isResting(b))) {
      if (refusals.has(seat)) continue;

      const { account, standing } = seat;
      const isDoubtful = standing.isSuspect || (refusals.size > 0 && !standing.hasAnsweredSince(begun));
      const queued = performance.now();
      if (isDoubtful && standing.probe) await waitForProbe(standing.probe, request.signal);

      let hold = standing.barrier(now, begun);
      if (!hold) {
        if (moved) listener.onNotice(`${route.name}: ${moved}, so the account ${account?.label} takes over.`);
        const waited = (moved ? 0 : waitedMs) + Math.round(performance.now() - queued);
        const sent = await this.#send(seat, moved ? "account" : cause, waited, isDoubtful);

        hold = sent.hold;
        if (!hold || sent.outcome.hadOutput || !hasTimeLeft()) return sent.outcome;
        now = sent.endedAt;
        moved = `the account ${account?.label} ${REASONS[hold.reason]}`;
      }

      refusals.set(seat, hold);
      if (hold.reason === "QUOTA") this.#spent.set(seat, hold);
    }
    return this.#allRefused(refusals, now);
  }

  reopen(): void {
    for (const { standing } of this.#seats) standing.reopen();
  }

  async #send({ account, standing }: Seat, cause: Cause, waitedMs: number, isDoubtful: boolean): Promise<Sent> {
    const { once } = this.#step.request;
    const sent = performance.now();
    const endProbe = isDoubtful && !once && !standing.probe ? standing.beginProbe() : undefined;

    function onOutput(): void {
      standing.noteAnswer(sent);
      endProbe?.();
    }

    try {
      const outcome = await attemptRequest({ ...this.#step, account, cause, waitedMs, onOutput });
      const endedAt = Date.now();
      const hold = once ? undefined : this.#holdFor(outcome, endedAt);
      if (hold) standing.put(hold);
      return { outcome, hold, endedAt };
    } finally {
      endProbe?.();
    }
  }

  #holdFor({ reply: { failure }, retryAfterMs, hadOutput }: Outcome, now: number): Hold | undefined {
    if (failure?.code === "QUOTA") {
      const restMs = retryAfterMs ?? this.#step.policy.coolDownSeconds * 1000;
      return { reason: "QUOTA", until: now + restMs, firm: true, failure };
    }
    if (failure?.code !== "RATE_LIMIT" || hadOutput) return undefined;

    const until = now + (retryAfterMs ?? RATE_LIMIT_REST_MS);
    return { reason: "RATE_LIMIT", until, firm: retryAfterMs !== undefined, failure };
  }

  /** Speaks for the account that will be back first. */
  #allRefused(refusals: Map<Seat, Hold>, now: number): Outcome {
    const { route, model } = this.#step;
    const holds = [...refusals.values()];
    const waitFor = ({ firm, until }: Hold): number => (firm ? until - now : 0);

    const soonest = holds.filter(({ reason }) => reason === "RATE_LIMIT").sort((a, b) => waitFor(a) - waitFor(b))[0];
    if (soonest) {
      const retryAfterMs = waitFor(soonest) > 0 ? waitFor(soonest) : undefined;
      return { reply: failedOutright(model, soonest.failure), hadOutput: false, retryAfterMs };
    }

    let failure: Failure = (holds.at(-1) as Hold).failure;
    if (holds.length > 1) {
      const labels = this.#seats.map(({ account }) => account?.label).join(", ");
      failure = {
        ...failure,
        message: `All ${holds.length} accounts of ${route.name} are spent (${labels}). ${failure.message}`,
        hint: "Top up an account, add another, or pick another route.",
      };
    }
    return { reply: failedOutright(model, failure), hadOutput: false };
  }
}

interface Sent {
  outcome: Outcome;
  hold: Hold | undefined;
  endedAt: number;
}

/** A refusal comes quickly, so a probe that takes long is most likely being answered. */
async function waitForProbe(probe: Promise<void>, stop: AbortSignal): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([stop, done.signal]);
  await Promise.race([probe, sleep(LONGEST_WAIT_FOR_PROBE_MS, undefined, { signal })]).finally(() => done.abort());
}
