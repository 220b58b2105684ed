import type { ConversationId } from "../../protocol/ids.ts";

export const CAPABILITY_LIFETIME_MS = 10 * 60_000;

/** Exactly one call, with exactly these arguments, on exactly this target. */
export interface Claim {
  toolCallId: string;
  conversationId: ConversationId;
  action: string;
  canonicalTarget: string;
  argsHash: string;
}

export interface Capability extends Claim {
  expiresAt: number;
  remainingUses: number;
}

export type Redemption =
  "valid" | "forged" | "spent" | "misrouted" | "target_changed" | "arguments_changed" | "expired";

/** Issues the right to run a call, and checks it at the last moment. A capability never leaves the host's memory. */
export class Capabilities {
  /** The terms are kept apart from the object that is handed out, so that changing or copying it gains nothing. */
  readonly #terms = new WeakMap<Capability, Capability>();
  readonly #now: () => number;

  constructor(now: () => number = Date.now) {
    this.#now = now;
  }

  issue(claim: Claim): Readonly<Capability> {
    const terms = { ...claim, expiresAt: this.#now() + CAPABILITY_LIFETIME_MS, remainingUses: 1 };
    const capability = Object.freeze({ ...terms });
    this.#terms.set(capability, terms);
    return capability;
  }

  /** Any attempt uses the capability up, a failed one too. */
  redeem(capability: Capability, claim: Claim): Redemption {
    const terms = this.#terms.get(capability);
    if (!terms) return "forged";
    if (terms.remainingUses < 1) return "spent";
    terms.remainingUses -= 1;

    const sameCall = terms.conversationId === claim.conversationId && terms.toolCallId === claim.toolCallId;
    if (!sameCall || terms.action !== claim.action) return "misrouted";
    if (terms.canonicalTarget !== claim.canonicalTarget) return "target_changed";
    if (terms.argsHash !== claim.argsHash) return "arguments_changed";
    return this.#now() < terms.expiresAt ? "valid" : "expired";
  }
}
