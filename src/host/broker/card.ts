import { type ApprovalId, type MessageId, newId } from "../../protocol/ids.ts";
import type { ApprovalItem, Decision, Preview } from "../../protocol/permission.ts";
import type { Response } from "../run/wait-kinds.ts";
import type { CallRequest, Proposal, RunBroker } from "./broker.ts";
import type { Capability } from "./capabilities.ts";
import { describeGrants, type Ruling } from "./policy/ruling.ts";

/** A call that is ready to be shown to a person. */
export interface Question {
  index: number;
  call: CallRequest;
  proposal: Proposal;
  ruling: Extract<Ruling, { kind: "ask" }>;
  preview: Preview;
  basis?: string;
}

/** A decision and, if it allows the call, the capability for just what was decided on. */
export interface Verdict {
  decision: Decision;
  capability?: Capability;
  /** Set when a person saw the call: what they were shown, and what that rested on. */
  shown?: Pick<Question, "preview" | "basis"> & { target: string; reasons: string[] };
}

/** Puts questions to the person as one card, and gives the verdict on each, by its index. */
export async function askInOneCard(
  broker: RunBroker,
  messageId: MessageId,
  questions: Question[],
): Promise<Map<number, Verdict>> {
  const items = questions.map((question) => toItem(broker, question));
  const approval = { id: newId<ApprovalId>(), conversationId: broker.run.conversationId, messageId, items };
  const response = await broker.parts.waits.ask(broker.run, "approval", approval);

  const verdicts = new Map<number, Verdict>();
  for (const { index, proposal, ruling, preview, basis } of questions) {
    const decision = toDecision(response, index, ruling);
    if (decision.allowed && response.answer?.choice === "always") broker.grant(ruling.grants ?? []);

    verdicts.set(index, {
      decision,
      capability: decision.allowed ? broker.capabilities.issue(proposal.claim) : undefined,
      shown: { preview, basis, target: proposal.plan.target, reasons: ruling.reasons.map(({ code }) => code) },
    });
  }
  return verdicts;
}

function toItem(broker: RunBroker, { index, call, proposal, ruling, preview }: Question): ApprovalItem {
  return {
    index,
    callId: call.id,
    tool: proposal.tool.name,
    category: proposal.tool.category,
    description: broker.describe(call),
    target: proposal.plan.target,
    preview,
    reasons: ruling.reasons,
    risk: ruling.risk,
    always: ruling.grants && describeGrants(ruling.grants),
  };
}

function toDecision({ answer, lapse }: Response<"approval">, index: number, { grants }: Question["ruling"]): Decision {
  if (!answer) return { allowed: false, by: lapse };
  if (answer.choice === "deny" || answer.except?.includes(index)) {
    return { allowed: false, by: "person", detail: answer.reason?.trim() || undefined };
  }
  const always = answer.choice === "always" && grants;
  return { allowed: true, by: "person", detail: always ? `always: ${describeGrants(grants)}` : "once" };
}
