import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../../protocol/failure.ts";
import type { Cause } from "../../protocol/usage.ts";
import { type Account, findKeyFault } from "./accounts.ts";
import { attemptRequest, type Outcome, type Step } from "./attempt.ts";
import { failedOutright } from "./replies.ts";

const RATE_LIMIT_REST_MS = 30_000;
const LONGEST_WAIT_FOR_PROBE_MS = 5000;
const REASONS = { QUOTA: "has spent its quota", RATE_LIMIT: "is rate-limited" };

interface Candidate {
  account: Account | undefined;
  state: AccountState;
}

interface Round {
  cause: Cause;
  waitedMs: number;
  /** When the wait before it was due to end. A timer may fire a little early. */
  dueAt: number;
  /** Asked after each refusal. */
  hasTimeLeft(): boolean;
}

interface Sent {
  outcome: Outcome;
  cooldown: Cooldown | undefined;
  endedAt: number;
}

/** One step's way through the accounts of one route. */
export class Rotation {
  readonly #step: Step;
  readonly #candidates: Candidate[];
  readonly #spent = new Map<Candidate, Cooldown>();

  constructor(step: Step) {
    const { route, model, listener, cooldowns } = step;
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

/** A refusal comes quickly, so a probe that takes long is most likely being answered. */
async function waitForProbe(probe: Promise<void>, stop: AbortSignal): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([stop, done.signal]);
  await Promise.race([probe, sleep(LONGEST_WAIT_FOR_PROBE_MS, undefined, { signal })]).finally(() => done.abort());
}

/** Why an account rests, and for how long. */
interface Cooldown {
  reason: "QUOTA" | "RATE_LIMIT";
  /** Milliseconds since 1970. */
  until: number;
  /** A firm cooldown bars the account. Any other only puts it behind the rest. */
  firm: boolean;
  failure: Failure;
}

/**
 * What all conversations know of one account with one model, since providers count their limits by model.
 * A moment is a reading of `performance.now()`, and serves only to tell what came first.
 */
class AccountState {
  /** Present while one request finds out, for all, whether the account works. */
  probe: Promise<void> | undefined;
  #cooldown: Cooldown | undefined;
  #refusedMoment = 0;
  #answeredMoment = 0;
  #reopenedMoment = Number.POSITIVE_INFINITY;

  cooldownAt(now: number): Cooldown | undefined {
    return this.#cooldown && this.#cooldown.until > now ? this.#cooldown : undefined;
  }

  /** The cooldown that keeps a round of requests, begun at that moment, from this account. */
  blockingCooldown(now: number, begun: number): Cooldown | undefined {
    if (this.#refusedMoment > begun) return this.#cooldown;
    const cooldown = this.cooldownAt(now);
    return cooldown?.firm && begun < this.#reopenedMoment ? cooldown : undefined;
  }

  /** Whether it was refused and has not answered since. */
  get isSuspect(): boolean {
    return this.#cooldown !== undefined;
  }

  hasAnsweredSince(moment: number): boolean {
    return this.#answeredMoment > moment;
  }

  put(cooldown: Cooldown): void {
    this.#cooldown = cooldown;
    this.#refusedMoment = performance.now();
    this.#reopenedMoment = Number.POSITIVE_INFINITY;
  }

  /** The answer to a request that is older than the cooldown says nothing against it. */
  noteAnswer(sent: number): void {
    this.#answeredMoment = performance.now();
    if (sent > this.#refusedMoment) this.#cooldown = undefined;
  }

  /** Lets later requests through. A person who was shown the failure may have topped up, and will want to retry. */
  reopen(): void {
    this.#reopenedMoment = Math.min(this.#reopenedMoment, performance.now());
  }

  /** Returns the function that ends the probe. It can be called twice. */
  beginProbe(): () => void {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.probe = promise;
    return () => {
      if (this.probe === promise) this.probe = undefined;
      resolve();
    };
  }
}

/** The cooldowns of this process. They follow the key, so a replaced key starts afresh. */
export class Cooldowns {
  readonly #accounts = new Map<string, Map<string, AccountState>>();

  stateOf(routeId: string, account: Account | undefined, modelId: string): AccountState {
    const byModel = this.#byModel(routeId, account);
    const state = byModel.get(modelId) ?? new AccountState();
    byModel.set(modelId, state);
    return state;
  }

  /** The account's longest cooldown, with any model. */
  cooldownOf(routeId: string, account: Account): Pick<Cooldown, "reason" | "until"> | undefined {
    const cooldowns = [...this.#byModel(routeId, account).values()].flatMap((one) => one.cooldownAt(Date.now()) ?? []);
    const longest = cooldowns.sort((a, b) => b.until - a.until)[0];
    return longest && { reason: longest.reason, until: longest.until };
  }

  #byModel(routeId: string, account: Account | undefined): Map<string, AccountState> {
    const id = JSON.stringify([routeId, account?.key, account?.endpoint, account?.headers]);
    const byModel = this.#accounts.get(id) ?? new Map<string, AccountState>();
    this.#accounts.set(id, byModel);
    return byModel;
  }
}
