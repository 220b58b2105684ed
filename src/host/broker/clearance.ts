import pLimit from "p-limit";
import type { MessageId } from "../../protocol/ids.ts";
import type { Decision, Preview } from "../../protocol/permission.ts";
import { isReadable } from "../sandbox/boundary/boundary.ts";
import { type Prepared, ToolError } from "../tools/tool.ts";
import type { CallRequest, Proposal, RunBroker } from "./broker.ts";
import { askInOneCard, type Question, type Verdict } from "./card.ts";
import type { CheckpointGuard } from "./checkpoint-guard.ts";

export type Denial = { kind: "denied"; decision: Decision; target: string; preview?: Preview };
export type Clearance = { kind: "cleared"; decision: Decision; target: string; prepared: Prepared } | Denial;

interface ClearerOptions {
  messageId: MessageId;
  calls: CallRequest[];
  images: boolean;
  /** A later call was denied on an earlier one's card. That is recorded now, since its turn may never come. */
  onDenied(index: number, denial: Denial): void;
}

/** Gets permission for the calls of one batch. When one must ask, those after it that will too join its card. */
export class Clearer {
  readonly #broker: RunBroker;
  readonly #options: ClearerOptions;
  /** Answers that came with an earlier call's card. */
  readonly #verdicts = new Map<number, Verdict>();
  readonly #seen = new Set<number>();
  /** Calls are decided one at a time, in the order of their arrival, and may then run side by side. */
  readonly #deciding = pLimit(1);

  constructor(broker: RunBroker, options: ClearerOptions) {
    this.#broker = broker;
    this.#options = options;
  }

  clear(index: number, call: CallRequest, guard: CheckpointGuard): Promise<Clearance> {
    return this.#deciding(() => this.#clear(index, call, guard));
  }

  async #clear(index: number, call: CallRequest, guard: CheckpointGuard): Promise<Clearance> {
    this.#seen.add(index);
    let verdict = this.#verdicts.get(index);

    for (;;) {
      const denial = verdict && denialIn(verdict);
      if (denial) return denial;

      // Planned afresh on each pass, so that what is checked is the world as it is now, not as it was shown.
      const proposal = await this.#propose(call);
      const { ruling, plan } = proposal;
      if (ruling.kind === "deny") return { kind: "denied", decision: ruling.decision, target: plan.target };
      if (!verdict && ruling.kind === "allow") {
        verdict = { decision: ruling.decision, capability: this.#broker.capabilities.issue(proposal.claim) };
      }

      // A checkpoint can take seconds, so the last check comes after it.
      if (verdict && (await guard.take(proposal))) continue;

      const clearance = verdict && (await this.#redeem(verdict, proposal));
      if (clearance) return clearance;

      await guard.release();
      verdict = ruling.kind === "ask" ? await this.#ask(await toQuestion(index, call, proposal, ruling)) : undefined;
    }
  }

  /** Returns nothing when the verdict has been overtaken by events, and the call must be decided again. */
  async #redeem({ decision, capability, shown }: Verdict, proposal: Proposal): Promise<Clearance | undefined> {
    const { claim, plan, ruling } = proposal;
    const redemption = capability ? this.#broker.capabilities.redeem(capability, claim) : "forged";
    if (redemption === "expired" || redemption === "arguments_changed") return undefined;

    if (redemption !== "valid") {
      const detail =
        redemption === "target_changed"
          ? `the approval was for ${capability?.canonicalTarget}, but the path now leads to ${plan.target}. Nothing was done.`
          : `the permission for this call is ${redemption}.`;
      return { kind: "denied", decision: { allowed: false, by: "boundary", detail }, target: plan.target };
    }

    const hasNewReason = ruling.kind === "ask" && ruling.reasons.some(({ code }) => !shown?.reasons.includes(code));
    const prepared = await plan.prepare();
    const isOvertaken = shown ? hasNewReason || prepared.basis !== shown.basis : ruling.kind === "ask";
    if (isOvertaken) return undefined;
    return { kind: "cleared", decision, target: plan.target, prepared };
  }

  async #ask(first: Question): Promise<Verdict | undefined> {
    const questions = [first];
    for (const [index, call] of this.#options.calls.entries()) {
      if (index < first.index || this.#seen.has(index) || this.#verdicts.has(index)) continue;
      const question = await this.#foresee(index, call);
      if (question) questions.push(question);
    }

    const verdicts = await askInOneCard(this.#broker, this.#options.messageId, questions);
    for (const [index, verdict] of verdicts) {
      this.#verdicts.set(index, verdict);
      const denial = denialIn(verdict);
      if (denial && index !== first.index) this.#options.onDenied(index, denial);
    }
    return verdicts.get(first.index);
  }

  /** A call that cannot be previewed yet, such as an edit that builds on the one before it, asks in its own turn. */
  async #foresee(index: number, call: CallRequest): Promise<Question | undefined> {
    try {
      const proposal = await this.#propose(call);
      return proposal.ruling.kind === "ask" ? await toQuestion(index, call, proposal, proposal.ruling) : undefined;
    } catch {
      return undefined;
    }
  }

  #propose(call: CallRequest): Promise<Proposal> {
    return this.#broker.propose(call, this.#options.images);
  }
}

function denialIn({ decision, capability, shown }: Verdict): Denial | undefined {
  return shown && !capability ? { kind: "denied", decision, target: shown.target, preview: shown.preview } : undefined;
}

async function toQuestion(
  index: number,
  call: CallRequest,
  proposal: Proposal,
  ruling: Question["ruling"],
): Promise<Question> {
  const { plan, boundary } = proposal;
  try {
    const { preview, basis } = await plan.prepare();
    return { index, call, proposal, ruling, preview, basis };
  } catch (error) {
    // Why a call fails can tell what a file holds. Outside the conversation's folders, even that needs the approval.
    const outside = plan.needs.some(
      (need) => "path" in need && need.kind !== "mount" && !isReadable(boundary, need.path),
    );
    if (!(error instanceof ToolError) || !outside) throw error;
    return { index, call, proposal, ruling, preview: { kind: "path", path: plan.target }, basis: "unprepared" };
  }
}
