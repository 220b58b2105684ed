import type { Failure } from "../../protocol/failure.ts";
import type { Account } from "./accounts.ts";
import type { Complaint } from "./complaints.ts";
import type { ModelReply } from "./models.ts";

/** How long an exhausted model is passed over, so that not every step of a run sits through its retries. */
const OUTAGE_MS = 60_000;

/** Why an account rests, and for how long. */
export interface Cooldown {
  reason: "QUOTA" | "RATE_LIMIT" | "AUTH" | "SERVER";
  /** Milliseconds since 1970. */
  until: number;
  /** A firm cooldown bars the account. Any other only puts it behind the rest. */
  firm: boolean;
  failure: Failure;
  complaint: Complaint | undefined;
}

/**
 * What all conversations know of one account with one model, since providers count their limits by model.
 * A moment is a reading of `performance.now()`, and serves only to tell what came first.
 */
export class AccountState {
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
  /** By `ROUTE/MODEL`. */
  readonly #outages = new Map<string, { until: number; reply: ModelReply }>();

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

  /** After the account has passed a test. A model that is still limited will say so again. */
  clear(routeId: string, account: Account | undefined): void {
    for (const state of this.#byModel(routeId, account).values()) state.noteAnswer(performance.now());
    this.endOutages((ref) => ref.startsWith(`${routeId}/`));
  }

  /** The failure with which the model's retries ran out, if that was a moment ago. */
  outageOf(ref: string): ModelReply | undefined {
    const outage = this.#outages.get(ref);
    return outage && outage.until > Date.now() ? outage.reply : undefined;
  }

  noteOutage(ref: string, reply: ModelReply): void {
    this.#outages.set(ref, { until: Date.now() + OUTAGE_MS, reply });
  }

  endOutages(isMeant: (ref: string) => boolean): void {
    for (const ref of this.#outages.keys()) if (isMeant(ref)) this.#outages.delete(ref);
  }

  #byModel(routeId: string, account: Account | undefined): Map<string, AccountState> {
    const id = JSON.stringify([routeId, account?.key, account?.endpoint, account?.headers]);
    const byModel = this.#accounts.get(id) ?? new Map<string, AccountState>();
    this.#accounts.set(id, byModel);
    return byModel;
  }
}
