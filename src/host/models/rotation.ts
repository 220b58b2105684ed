import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../../protocol/failure.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say, sentences, textIn, worded } from "../../protocol/phrases/say.ts";
import type { Cause } from "../../protocol/usage.ts";
import { type Account, findKeyFault } from "./accounts.ts";
import { attemptRequest, type Outcome, type Step } from "./attempt.ts";
import type { AccountState, Cooldown } from "./cooldowns.ts";
import { failedOutright } from "./replies.ts";

const RATE_LIMIT_REST_MS = 30_000;
const FAILING_REST_MS = 60_000;
const LONGEST_WAIT_FOR_PROBE_MS = 5000;
const REASONS: Record<Cooldown["reason"], Text> = {
  QUOTA: say("models.quotaSpent"),
  RATE_LIMIT: say("models.rateLimited"),
  AUTH: say("models.accessRefused"),
  SERVER: say("models.keepsFailing"),
};
const FAULTS = ["SERVER", "TIMEOUT", "TRANSPORT"];

interface Candidate {
  account: Account | undefined;
  state: AccountState;
}

interface Round {
  cause: Cause;
  waitedMs: number;
  /** When the wait before it was due to end. A timer may fire a little early. */
  dueAt: number;
  /** No retry will follow it. */
  isLast: boolean;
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
  /** Those that have had a fault. One is no reason to leave an account, and its cache, behind. */
  readonly #faulty = new Set<Candidate>();

  constructor(step: Step) {
    const { route, model, listener, cooldowns } = step;
    const usable = route.accounts.filter(({ key, label }) => {
      const fault = findKeyFault(key);
      if (fault) listener.onNotice(say("models.accountLeftOut", { name: route.name, label, fault }));
      return !fault;
    });

    this.#step = step;
    this.#candidates = (usable.length > 0 ? usable : [undefined]).map((account) => {
      return { account, state: cooldowns.stateOf(route.id, account, model.id) };
    });
  }

  /** Asks each account at most once, until one gives anything that the next would not mend. */
  async askRound({ cause, waitedMs, dueAt, isLast, hasTimeLeft }: Round): Promise<Outcome> {
    const { route, request, listener, policy } = this.#step;
    const begun = performance.now();
    const refusals = new Map(this.#spent);
    let now = Math.max(Date.now(), dueAt);
    let moved: Text | undefined;

    const isResting = ({ state }: Candidate): number => Number(state.cooldownAt(now) !== undefined);
    for (const candidate of this.#candidates.toSorted((a, b) => isResting(a) - isResting(b))) {
      if (refusals.has(candidate)) continue;

      const { account, state } = candidate;
      const isDoubtful = state.isSuspect || (refusals.size > 0 && !state.hasAnsweredSince(begun));
      const queued = performance.now();
      if (isDoubtful && state.probe) await waitForProbe(state.probe, request.signal);

      let cooldown = state.blockingCooldown(now, begun);
      if (!cooldown) {
        if (moved)
          listener.onNotice(say("models.accountTakesOver", { name: route.name, moved, label: String(account?.label) }));
        const waited = (moved ? 0 : waitedMs) + Math.round(performance.now() - queued);
        if (isLast) this.#faulty.add(candidate);
        const sent = await this.#send(candidate, moved ? "account" : cause, waited, isDoubtful);

        cooldown = sent.cooldown;
        if (!cooldown || sent.outcome.hadOutput || !hasTimeLeft()) return sent.outcome;
        now = sent.endedAt;
        moved = say("models.account", { label: String(account?.label), trouble: REASONS[cooldown.reason] });
      }

      refusals.set(candidate, cooldown);
      if (!policy.codes.includes(cooldown.reason)) this.#spent.set(candidate, cooldown);
    }
    return this.#allRefused(refusals, now);
  }

  reopen(): void {
    for (const { state } of this.#candidates) state.reopen();
  }

  async #send(candidate: Candidate, cause: Cause, waitedMs: number, isDoubtful: boolean): Promise<Sent> {
    const { account, state } = candidate;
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
      const cooldown = once ? undefined : this.#cooldownFor(candidate, outcome, endedAt);
      if (cooldown) state.put(cooldown);
      return { outcome, cooldown, endedAt };
    } finally {
      endProbe?.();
    }
  }

  #cooldownFor(candidate: Candidate, { reply, complaint, hadOutput }: Outcome, now: number): Cooldown | undefined {
    const { failure } = reply;
    if (!failure) return undefined;

    const longRestMs = this.#step.policy.coolDownSeconds * 1000;
    const askedMs = complaint?.waitMs;
    const rest = (reason: Cooldown["reason"], forMs: number, firm: boolean): Cooldown => {
      return { reason, until: now + forMs, firm, failure, complaint };
    };

    // Gemini names a wait of some seconds even when the day's quota is spent.
    const isForTheDay = complaint?.codes.some((code) => code.includes("PerDay"));
    if (failure.code === "QUOTA") return rest("QUOTA", (!isForTheDay && askedMs) || longRestMs, true);
    if (hadOutput) return undefined;
    if (failure.code === "RATE_LIMIT") return rest("RATE_LIMIT", askedMs ?? RATE_LIMIT_REST_MS, askedMs !== undefined);

    if (this.#candidates.length === 1) return undefined;
    if (failure.code === "AUTH") return rest("AUTH", longRestMs, false);
    if (!FAULTS.includes(failure.code)) return undefined;

    const isLasting = this.#faulty.has(candidate);
    this.#faulty.add(candidate);
    return isLasting ? rest("SERVER", askedMs ?? FAILING_REST_MS, askedMs !== undefined) : undefined;
  }

  /** Speaks for the account that will be back first. */
  #allRefused(refusals: Map<Candidate, Cooldown>, now: number): Outcome {
    const { route, model, policy } = this.#step;
    const cooldowns = [...refusals.values()];
    const waitFor = ({ firm, until }: Cooldown): number => (firm ? until - now : 0);

    const soonest = cooldowns
      .filter(({ reason }) => policy.codes.includes(reason))
      .sort((a, b) => waitFor(a) - waitFor(b))[0];
    if (soonest) {
      const waitMs = waitFor(soonest) > 0 ? waitFor(soonest) : undefined;
      const complaint = soonest.complaint && { ...soonest.complaint, waitMs };
      return { reply: failedOutright(model, soonest.failure), hadOutput: false, complaint };
    }

    const spent = cooldowns.filter(({ reason }) => reason === "QUOTA");
    let failure: Failure = ((spent.at(-1) ?? cooldowns.at(-1)) as Cooldown).failure;
    if (spent.length > 1 && spent.length === cooldowns.length) {
      const labels = this.#candidates.map(({ account }) => account?.label).join(", ");
      failure = worded({
        ...failure,
        message: say("models.allSpent", {
          count: cooldowns.length,
          name: route.name,
          labels,
          message: textIn(failure, "message"),
        }),
        hint: say("models.topUpOrAdd"),
      });
    } else if (cooldowns.length > 1) {
      const each = [...refusals].map(([{ account }, { reason }]) => sentences(account?.label, REASONS[reason]));
      failure = worded({
        ...failure,
        message: say("models.noAccountWorks", { name: route.name, each, message: textIn(failure, "message") }),
      });
    }

    // A plan that says when its allowance comes back lets the run go on then.
    const [first] = spent.filter(({ complaint }) => complaint?.waitMs).sort((a, b) => a.until - b.until);
    const complaint = first?.complaint && { ...first.complaint, waitMs: waitFor(first) };
    return { reply: failedOutright(model, failure), hadOutput: false, complaint };
  }
}

/** A refusal comes quickly, so a probe that takes long is most likely being answered. */
async function waitForProbe(probe: Promise<void>, stop: AbortSignal): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([stop, done.signal]);
  await Promise.race([probe, sleep(LONGEST_WAIT_FOR_PROBE_MS, undefined, { signal })]).finally(() => done.abort());
}
