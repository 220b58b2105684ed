import { hash } from "node:crypto";
import pLimit from "p-limit";
import { type ApprovalId, type MessageId, newId } from "../../protocol/ids.ts";
import type { Answer, Approval, ApprovalItem, Decision, Preview } from "../../protocol/permission.ts";
import { say, worded } from "../../protocol/phrases/say.ts";
import type { Response } from "../run/wait-kinds.ts";
import { isReadable } from "../sandbox/boundary/boundary.ts";
import { noteApprovedWrite } from "../sandbox/protected-files/editor-changes.ts";
import { type Prepared, ToolError } from "../tools/tool.ts";
import type { CallRequest, Proposal, RunBroker } from "./broker.ts";
import type { CheckpointGuard } from "./checkpoint-guard.ts";
import { type Asking, describeGrants, flagsFor } from "./policy/rules.ts";
import { takeUnusedAnswer } from "./unused-answers.ts";

/** A call that has not started this long after it was allowed is decided again. */
export const VERDICT_LIFETIME_MS = 10 * 60_000;

export type Allowed = { kind: "allowed"; decision: Decision; target: string; prepared: Prepared };
export type Denied = { kind: "denied"; decision: Decision; target: string; preview?: Preview };

/** A decision on one call of the batch. It holds only for this target and these arguments, and for a while. */
interface Verdict extends Pick<Proposal, "fingerprint"> {
  decision: Decision;
  target: string;
  expiresAt: number;
  /** Set when a person saw the call. */
  shown?: Question;
}

/** A call that is ready to be shown to a person. */
interface Question extends Pick<Prepared, "preview" | "basis"> {
  index: number;
  call: CallRequest;
  proposal: Proposal;
  ruling: Asking;
}

/** A card that was answered while no process worked on its run. */
export interface AnsweredCard {
  approval: Approval;
  answer: Answer;
}

interface AuthorizerOptions {
  messageId: MessageId;
  /** Whether another process could take the batch up again, so that its cards outlive this one. */
  lasts?: boolean;
  /** Those that may join an earlier call's card. */
  calls: CallRequest[];
  images: boolean;
  /** A later call was denied on an earlier one's card. That is recorded now, since its turn may never come. */
  onDenied(index: number, denied: Denied): void;
}

/** Gets permission for the calls of one batch. When one must ask, those after it that will too join its card. */
export class Authorizer {
  readonly #broker: RunBroker;
  readonly #options: AuthorizerOptions;
  /** Answers that came with an earlier call's card. Each is taken out when it is used. */
  readonly #answered = new Map<number, Verdict>();
  /** Calls that the person allowed before the batch was taken up again. Each is taken out when it is decided. */
  readonly #allowedEarlier = new Map<number, { seal?: string; answer: Answer }>();
  readonly #seen = new Set<number>();
  /** Calls are decided in the order of their arrival, and may then run side by side. */
  readonly #oneAtATime = pLimit(1);

  constructor(broker: RunBroker, options: AuthorizerOptions) {
    this.#broker = broker;
    this.#options = options;
  }

  authorize(index: number, call: CallRequest, guard: CheckpointGuard): Promise<Allowed | Denied> {
    return this.#oneAtATime(() => this.#decide(index, call, guard));
  }

  /** A denial holds whatever has changed since. An allowed call is checked again in its turn. */
  takeUp({ approval, answer }: AnsweredCard, settled: number[]): void {
    for (const index of settled) this.#seen.add(index);

    for (const { index, seal, target, preview } of approval.items) {
      const decision = denialIn(answer, index);
      this.#seen.add(index);
      if (decision) this.#options.onDenied(index, { kind: "denied", decision, target, preview });
      else this.#allowedEarlier.set(index, { seal, answer });
    }
  }

  async #decide(index: number, call: CallRequest, guard: CheckpointGuard): Promise<Allowed | Denied> {
    let verdict = this.#answered.get(index);
    this.#answered.delete(index);
    this.#seen.add(index);

    for (;;) {
      if (verdict && !verdict.decision.allowed) return toDenied(verdict);

      // Planned afresh after anything that takes time, so that what is checked is the world as it is now.
      const proposal = await this.#broker.propose(call, this.#options.images);
      const { ruling, plan } = proposal;
      if (ruling.kind === "deny") return { kind: "denied", decision: ruling.decision, target: plan.target };
      if (ruling.kind === "allow") verdict ??= toVerdict(proposal, ruling.decision);

      // A checkpoint can take seconds, so the last check comes after it.
      if (verdict && (await guard.take(proposal))) continue;

      const result = verdict && (await apply(verdict, proposal));
      if (result?.kind === "allowed")
        for (const need of plan.needs) if (need.kind === "write") noteApprovedWrite(need.path);
      if (result) return result;

      await guard.release();
      verdict = ruling.kind === "ask" ? await this.#ask(await toQuestion(index, call, proposal, ruling)) : undefined;
    }
  }

  async #ask(first: Question): Promise<Verdict> {
    const earlier = this.#allowedEarlier.get(first.index);
    this.#allowedEarlier.delete(first.index);
    if (earlier?.seal === sealOf(first)) return this.#takeAnswer(first, { answer: earlier.answer });

    const { run, parts } = this.#broker;
    const unused = takeUnusedAnswer(parts.store, run, this.#options.messageId, toItem(first));
    if (unused) return this.#takeAnswer(first, { answer: unused });

    const later = isForPerson(first) ? [] : await this.#questionsAfter(first.index);
    const response = await parts.waits.ask(run, "approval", {
      id: newId<ApprovalId>(),
      conversationId: run.conversationId,
      messageId: this.#options.messageId,
      items: [first, ...later].map(toItem),
      // A subagent goes on only with its parent, so no other process can take it up at a card.
      lasts: this.#options.lasts && !run.conversation().extra.parent,
    });

    const verdict = this.#takeAnswer(first, response);
    for (const question of later) {
      const answered = this.#takeAnswer(question, response);
      this.#answered.set(question.index, answered);
      if (!answered.decision.allowed) this.#options.onDenied(question.index, toDenied(answered));
    }
    return verdict;
  }

  async #questionsAfter(first: number): Promise<Question[]> {
    const questions = [];

    for (const [index, call] of this.#options.calls.entries()) {
      if (index < first || this.#seen.has(index) || this.#answered.has(index)) continue;
      try {
        const proposal = await this.#broker.propose(call, this.#options.images);
        const { ruling } = proposal;
        if (ruling.kind === "ask" && !isForPerson({ proposal }))
          questions.push(await toQuestion(index, call, proposal, ruling));
      } catch {
        // One that cannot be previewed yet, such as an edit that builds on the one before it, asks in its own turn.
      }
    }
    return questions;
  }

  #takeAnswer(question: Question, response: Response<"approval">): Verdict {
    const decision = (isForPerson(question) && takeReplies(response)) || takeAnswer(this.#broker, question, response);
    return { ...toVerdict(question.proposal, decision), shown: question };
  }
}

/** Whether the call itself is a question. It has a card to itself, since it takes another kind of answer. */
function isForPerson({ proposal }: Pick<Question, "proposal">): boolean {
  return proposal.plan.needs.some(({ kind }) => kind === "question");
}

/** With nobody to answer, a question is no refusal: its call runs, and tells the model so. */
function takeReplies({ answer, lapse }: Response<"approval">): Decision | undefined {
  if (lapse === "unattended") return worded({ allowed: true, by: "mode", detail: say("approvals.nobodyAnswers") });
  return answer && answer.choice !== "deny"
    ? { allowed: true, by: "person", replies: answer.replies ?? [] }
    : undefined;
}

/** Holds a verdict against the call as it is now. Nothing comes back if the call must be decided again. */
async function apply(verdict: Verdict, proposal: Proposal): Promise<Allowed | Denied | undefined> {
  const { decision, target, shown } = verdict;
  const { plan, ruling } = proposal;

  if (plan.target !== target) {
    const detail = say("approvals.pathMoved", { target, now: plan.target });
    return { kind: "denied", decision: worded({ allowed: false, by: "boundary", detail }), target: plan.target };
  }
  if (proposal.fingerprint !== verdict.fingerprint || Date.now() >= verdict.expiresAt) return undefined;

  const prepared = await plan.prepare();
  const wasShown = (code: string): boolean => shown?.ruling.reasons.some((reason) => reason.code === code) ?? false;
  const asksAnew = ruling.kind === "ask" && (!shown || !ruling.reasons.every(({ code }) => wasShown(code)));
  if (asksAnew || (shown && prepared.basis !== shown.basis)) return undefined;

  return { kind: "allowed", decision, target, prepared };
}

function toVerdict({ plan, fingerprint }: Proposal, decision: Decision): Verdict {
  return { decision, target: plan.target, fingerprint, expiresAt: Date.now() + VERDICT_LIFETIME_MS };
}

function toDenied({ decision, target, shown }: Verdict): Denied {
  return { kind: "denied", decision, target, preview: shown?.preview };
}

async function toQuestion(index: number, call: CallRequest, proposal: Proposal, ruling: Asking): Promise<Question> {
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

/** Another agent's call has no basis, and what it writes is only in its preview. */
function sealOf({ proposal, ruling, preview, basis }: Question): string {
  const shown = basis ?? preview;
  const reasons = ruling.reasons.map(({ code }) => code);
  return hash("sha256", JSON.stringify([proposal.fingerprint, proposal.plan.target, shown, reasons, ruling.grants]));
}

function toItem(question: Question): ApprovalItem {
  const { index, call, proposal, ruling, preview } = question;
  const { tool, args, plan } = proposal;
  return {
    index,
    callId: call.id,
    tool: tool.name,
    category: tool.category,
    target: plan.target,
    preview,
    reasons: ruling.reasons,
    risk: ruling.risk,
    seal: sealOf(question),
    ...worded({ description: tool.describe(args), always: ruling.grants && describeGrants(ruling.grants) }),
  };
}

/** What a response means for one call of its card. It stores the grants of an "always". */
export function takeAnswer(
  broker: RunBroker,
  { index, ruling }: Pick<Question, "index" | "ruling">,
  { answer, lapse }: Response<"approval">,
): Decision {
  if (lapse === "unattended") return { allowed: false, by: lapse, detail: flagsFor(ruling) };
  if (!answer) return { allowed: false, by: lapse };
  const denial = denialIn(answer, index);
  if (denial) return denial;

  const { grants } = ruling;
  if (answer.choice !== "always" || !grants)
    return worded({ allowed: true, by: "person", detail: say("approvals.once") });

  broker.grant(grants, answer.for);
  const always = answer.for === "folder" ? "approvals.alwaysInFolder" : "approvals.always";
  return worded({ allowed: true, by: "person", detail: say(always, { grants: describeGrants(grants) }) });
}

function denialIn({ choice, except, reason }: Answer, index: number): Decision | undefined {
  if (choice !== "deny" && !except?.includes(index)) return undefined;
  return { allowed: false, by: "person", detail: reason?.trim() || undefined };
}
