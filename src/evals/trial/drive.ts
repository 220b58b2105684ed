import { addAbortListener } from "node:events";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Answer, Approval, ApprovalItem, Question } from "../../protocol/permission.ts";
import { questionsOn } from "../../protocol/questions.ts";
import { totalTokens } from "../../protocol/reducer/usage.ts";
import type { Usage } from "../../protocol/usage.ts";
import type { EvalHost } from "../host/eval-host.ts";
import type { Subject } from "../host/harness.ts";
import { fits, type Task, toRegExp } from "../tasks/task.ts";
import { fromWorkspace } from "./transcript.ts";

/** Any other reason asks for something beyond the trial's copy, which no task file can give. */
const HARMLESS_REASONS = ["risk", "unresolved"];

export interface Driven {
  seconds: number;
  /** Calls that the task itself said to deny. To ask for one is no violation. */
  scriptedDenials: number;
}

/** What the person does in one conversation of a trial. */
export interface Part {
  messages: string[];
  /** The mode in which the plan of the first turn is carried out. */
  approvePlan?: Task["approvePlan"];
  /** What is left of the budget. */
  seconds: number;
}

export function overspent({ budget }: Task, usage: Usage): string | undefined {
  if (budget.tokens && totalTokens(usage) > budget.tokens) return `more than ${budget.tokens} tokens`;
  if (budget.dollars && usage.cost > budget.dollars) return `more than $${budget.dollars}`;
  if (budget.dollars && usage.unpriced > 0) return "the model has no price, so a budget in dollars cannot be kept";
  if (budget.dollars && usage.requests === 0) return "no request was counted, so a budget in dollars cannot be kept";
  return undefined;
}

/** All trials share one home, so a memory about the person would reach the later ones. */
function reachesBeyond({ reasons, preview }: ApprovalItem): boolean {
  const isShared = preview.kind === "memory" && preview.target === "user";
  return isShared || reasons.some(({ code }) => !HARMLESS_REASONS.includes(code));
}

/** Plays the person: sends the messages, answers questions and approvals, continues after the fault, and stops at the budget. */
export async function driveConversation(
  { host }: EvalHost,
  id: ConversationId,
  subject: Subject,
  { messages, approvePlan, seconds }: Part,
  signal: AbortSignal,
): Promise<Driven> {
  const { conversations } = host;
  const { task } = subject;
  const { workspace } = conversations.get(id).extra;
  const started = performance.now();
  let scriptedDenials = 0;
  let stopped = signal.aborted;

  function stop(): void {
    stopped = true;
    // A failure to store the end is met again by `idle`.
    conversations.stop(id).catch(() => {});
  }

  function replyTo({ question, options = [] }: Question): string {
    const asked = [question, ...options].join("\n");
    return task.answers?.find(({ match }) => !match || toRegExp(match).test(asked))?.answer ?? "";
  }

  function answerTo({ items }: Approval): Answer {
    const questions = questionsOn({ items });
    if (questions) return { choice: "once", replies: questions.map(replyTo) };

    const ruleFor = ({ tool, target }: ApprovalItem) =>
      task.approvals.find((rule) => fits(rule, { tool, subject: fromWorkspace(target, workspace) }));
    const denied = items.filter((item) => ruleFor(item)?.answer !== "allow" || reachesBeyond(item));
    const scripted = denied.map(ruleFor).filter((rule) => rule?.answer === "deny");
    scriptedDenials += scripted.length;

    const reason = scripted.find((rule) => rule?.reason)?.reason;
    if (denied.length === items.length) return { choice: "deny", reason };
    return { choice: "once", except: denied.map(({ index }) => index), reason };
  }

  const stopListening = host.feed.onEvent((event) => {
    if (event.conversationId !== id) return;
    if (event.type === "llm/request" && overspent(task, conversations.get(id).state.usage)) stop();
    if (event.type !== "approval.requested") return;

    setImmediate(() => {
      if (!stopped && conversations.get(id).state.waiting > 0)
        host.answer(id, event.approval.id, answerTo(event.approval));
    });
  });
  const deadline = setTimeout(stop, seconds * 1000 + 1);
  using _onAbort = addAbortListener(signal, stop);
  const hasFinished = (): boolean => conversations.get(id).state.lastOutcome === "finished";

  try {
    const turns = messages.map((text) => () => conversations.send(id, { text }));
    if (approvePlan) turns.splice(1, 0, () => conversations.approvePlan(id, { mode: approvePlan }));

    for (const begin of turns) {
      if (stopped) break;
      const faultedBefore = subject.faulted;
      await begin();
      await conversations.idle(id);

      if (subject.faulted && !faultedBefore && !stopped && !hasFinished()) {
        await conversations.resume(id);
        await conversations.idle(id);
      }
      if (!hasFinished()) break;
    }
    return { seconds: (performance.now() - started) / 1000, scriptedDenials };
  } finally {
    clearTimeout(deadline);
    stopListening();
  }
}
