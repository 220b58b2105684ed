import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../../../protocol/failure.ts";
import type { Cause } from "../../../protocol/usage.ts";
import { type Account, findKeyFault } from "../accounts.ts";
import { attemptRequest, type Outcome, type Step } from "../attempt.ts";
import { failedOutright } from "../replies.ts";
import type { AccountState, Cooldown, Cooldowns } from "./cooldowns.ts";

const RATE_LIMIT_REST_MS = 30_000;
const LONGEST_WAIT_FOR_PROBE_MS = 5000;
const REASONS = { QUOTA: "has spent its quota", RATE_LIMIT: "is rate-limited" };

interface Candidate {
  account: Account | undefined;
  state: AccountState;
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
  readonly #candidates: Candidate[];
  readonly #spent = new Map<Candidate, Cooldown>();

  constructor(step: Step, cooldowns: Cooldowns) {
    const { route, model, listener } = step;
    const usable = route.accounts.filter(({ key, label }) => {
      const fault = findKeyFault(key);
      if (fault) listener.onNotice(`${route.name}: the account ${label} is left out, because its key ${fault}.`);
      return !fault;
    });

    this.#step = step;
    this.#candidates = (usable.length > 0 ? usable : [undefined]).map((account) => {
      return { account, state: cooldowns.stateOf(route.id, account, model.id) };
    });
  }

  /** Asks each account at most once, until one gives anything but a refusal for its quota or its rate. */
  async askRound({ cause, waitedMs, dueAt, hasTimeLeft }: Round): Promise<Outcome> {
    const { route, request, listener } = this.#step;
    const begun = performance.now();
    const refusals = new Map(this.#spent);
    let now = Math.max(Date.now(), dueAt);
    let moved: string | undefined;

    const isResting = ({ state }: Candidate): number => Number(state.cooldownAt(now) !== undefined);
    for (const candidate of this.#candidates.toSorted((a, b) => isResting(a) - isResting(b))) {
      if (refusals.has(candidate)) continue;

      const { account, state } = candidate;
      const isDoubtful = state.isSuspect || (refusals.size > 0 && !state.hasAnsweredSince(begun));
      const queued = performance.now();
      if (isDoubtful && state.probe) await waitForProbe(state.probe, request.signal);

      let cooldown = state.blockingCooldown(now, begun);
      if (!cooldown) {
        if (moved) listener.onNotice(`${route.name}: ${moved}, so the account ${account?.label} takes over.`);
        const waited = (moved ? 0 : waitedMs) + Math.round(performance.now() - queued);
        const sent = await this.#send(candidate, moved ? "account" : cause, waited, isDoubtful);

        cooldown = sent.cooldown;
        if (!cooldown || sent.outcome.hadOutput || !hasTimeLeft()) return sent.outcome;
        now = sent.endedAt;
        moved = `the account ${account?.label} ${REASONS[cooldown.reason]}`;
      }

      refusals.set(candidate, cooldown);
      if (cooldown.reason === "QUOTA") this.#spent.set(candidate, cooldown);
    }
    return this.#allRefused(refusals, now);
  }

  reopen(): void {
    for (const { state } of this.#candidates) state.reopen();
  }

  async #send({ account, state }: Candidate, cause: Cause, waitedMs: number, isDoubtful: boolean): Promise<Sent> {
    const { once } = this.#step.request;
    const sent = performance.now();
    const endProbe = isDoubtful && !once && !state.probe ? state.beginProbe() : undefined;

    function onOutput(): void {
      state.noteAnswer(sent);
      endProbe?.();
    }

    try {
      const outcome = await attemptRequest({ ...this.#step, account, cause, waitedMs, onOutput });
      const endedAt = Date.now();
      const cooldown = once ? undefined : this.#cooldownFor(outcome, endedAt);
      if (cooldown) state.put(cooldown);
      return { outcome, cooldown, endedAt };
    } finally {
      endProbe?.();
    }
  }

  #cooldownFor({ reply: { failure }, retryAfterMs, hadOutput }: Outcome, now: number): Cooldown | undefined {
    if (failure?.code === "QUOTA") {
      const restMs = retryAfterMs ?? this.#step.policy.coolDownSeconds * 1000;
      return { reason: "QUOTA", until: now + restMs, firm: true, failure };
    }
    if (failure?.code !== "RATE_LIMIT" || hadOutput) return undefined;

    const until = now + (retryAfterMs ?? RATE_LIMIT_REST_MS);
    return { reason: "RATE_LIMIT", until, firm: retryAfterMs !== undefined, failure };
  }

  /** Speaks for the account that will be back first. */
  #allRefused(refusals: Map<Candidate, Cooldown>, now: number): Outcome {
    const { route, model } = this.#step;
    const cooldowns = [...refusals.values()];
    const waitFor = ({ firm, until }: Cooldown): number => (firm ? until - now : 0);

    const soonest = cooldowns
      .filter(({ reason }) => reason === "RATE_LIMIT")
      .sort((a, b) => waitFor(a) - waitFor(b))[0];
    if (soonest) {
      const retryAfterMs = waitFor(soonest) > 0 ? waitFor(soonest) : undefined;
      return { reply: failedOutright(model, soonest.failure), hadOutput: false, retryAfterMs };
    }

    let failure: Failure = (cooldowns.at(-1) as Cooldown).failure;
    if (cooldowns.length > 1) {
      const labels = this.#candidates.map(({ account }) => account?.label).join(", ");
      failure = {
        ...failure,
        message: `All ${cooldowns.length} accounts of ${route.name} are spent (${labels}). ${failure.message}`,
        hint: "Top up an account, add another, or pick another route.",
      };
    }
    return { reply: failedOutright(model, failure), hadOutput: false };
  }
}

interface Sent {
  outcome: Outcome;
  cooldown: Cooldown | undefined;
  endedAt: number;
}

/** A refusal comes quickly, so a probe that takes long is most likely being answered. */
async function waitForProbe(probe: Promise<void>, stop: AbortSignal): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([stop, done.signal]);
  await Promise.race([probe, sleep(LONGEST_WAIT_FOR_PROBE_MS, undefined, { signal })]).finally(() => done.abort());
}
