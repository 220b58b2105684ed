import type { Failure } from "../../../protocol/failure.ts";
import type { Account } from "../accounts.ts";

/** Why an account rests, and for how long. */
export interface Hold {
  reason: "QUOTA" | "RATE_LIMIT";
  /** Milliseconds since 1970. */
  until: number;
  /** A firm hold bars the account. Any other only puts it behind the rest. */
  firm: boolean;
  failure: Failure;
}

/**
 * What all conversations know of one account with one model, since providers count their limits by model.
 * A moment is a reading of `performance.now()`, and serves only to tell what came first.
 */
export class Standing {
  /** Present while one request finds out, for all, whether the account works. */
  probe: Promise<void> | undefined;
  #hold: Hold | undefined;
  #heldMoment = 0;
  #answeredMoment = 0;
  #reopenedMoment = Number.POSITIVE_INFINITY;

  holdAt(now: number): Hold | undefined {
    return this.#hold && this.#hold.until > now ? this.#hold : undefined;
  }

  /** The hold that keeps a round of requests, begun at that moment, from this account. */
  barrier(now: number, begun: number): Hold | undefined {
    if (this.#heldMoment > begun) return this.#hold;
    const hold = this.holdAt(now);
    return hold?.firm && begun < this.#reopenedMoment ? hold : undefined;
  }

  /** Whether it has been held and has not answered since. */
  get isSuspect(): boolean {
    return this.#hold !== undefined;
  }

  hasAnsweredSince(moment: number): boolean {
    return this.#answeredMoment > moment;
  }

  put(hold: Hold): void {
    this.#hold = hold;
    this.#heldMoment = performance.now();
    this.#reopenedMoment = Number.POSITIVE_INFINITY;
  }

  /** The answer to a request that is older than the hold says nothing against it. */
  noteAnswer(sent: number): void {
    this.#answeredMoment = performance.now();
    if (sent > this.#heldMoment) this.#hold = undefined;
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

/** The cool-downs of this process. They follow the key, so a replaced key starts afresh. */
export class Holds {
  readonly #accounts = new Map<string, Map<string, Standing>>();

  standingOf(routeId: string, account: Account | undefined, modelId: string): Standing {
    const byModel = this.#byModel(routeId, account);
    const standing = byModel.get(modelId) ?? new Standing();
    byModel.set(modelId, standing);
    return standing;
  }

  /** The account's longest hold, with any model. */
  holdOf(routeId: string, account: Account): Pick<Hold, "reason" | "until"> | undefined {
    const holds = [...this.#byModel(routeId, account).values()].flatMap((one) => one.holdAt(Date.now()) ?? []);
    const longest = holds.sort((a, b) => b.until - a.until)[0];
    return longest && { reason: longest.reason, until: longest.until };
  }

  #byModel(routeId: string, account: Account | undefined): Map<string, Standing> {
    const id = JSON.stringify([routeId, account?.key, account?.endpoint, account?.headers]);
    const byModel = this.#accounts.get(id) ?? new Map<string, Standing>();
    this.#accounts.set(id, byModel);
    return byModel;
  }
}
