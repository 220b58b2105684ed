import { drawAsker, drawCalls, drawQuestion } from "../../../protocol/card-text.ts";
import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Dialog, DialogAnswer } from "../../../protocol/extensions.ts";
import type { Failure } from "../../../protocol/failure.ts";
import {
  type Answer,
  type Approval,
  MAX_REPLY_CHARS,
  MODE_LABELS,
  type Question,
} from "../../../protocol/permission.ts";
import { modeAfterPlan } from "../../../protocol/plan-mode.ts";
import { questionsOn } from "../../../protocol/questions.ts";
import { parseAnswer } from "../../approvals/answer.ts";
import { budgetHolding } from "../../run/budget.ts";
import { endsWithPlan } from "../../run/plan.ts";
import { paint } from "../../terminal/output.ts";
import { exactLine, prose, proseLine } from "../../terminal/text.ts";
import { type Ask, type Choice, choose, pick, prompt } from "./panels.ts";
import type { Session } from "./session.ts";

const MAX_REASON_CHARS = 4000;
/** As many as there are keys for. */
const NUMBERED = 9;

/** Something that the conversation wants of the person. */
export interface Card {
  /** The same for as long as it is the same question. */
  id: string;
  /** `signal` takes it away, as when it was answered in the page. */
  put(session: Session, signal: AbortSignal): Promise<unknown>;
}

interface Asking {
  /** Unasked, so it waits until the person has stopped typing. */
  card<Reply>(ask: Ask<Reply>): Promise<Reply | undefined>;
  /** Follows from a key that they have just pressed. Esc leads back. */
  next<Reply>(ask: Ask<Reply>): Promise<Reply | undefined>;
  signal: AbortSignal;
}

export function findCard(snapshot: Snapshot): Card | undefined {
  const { id: conversationId, status, state } = snapshot.conversation;
  const { dialog, unresolved } = state;
  const [approval] = snapshot.approvals;
  const run = snapshot.runs.at(-1);
  const budget = budgetHolding(run);
  const card = (id: string, put: (session: Session, asking: Asking) => Promise<unknown>): Card => ({
    id,
    put: (session, signal) =>
      put(session, {
        card: (ask) => session.stage.ask(ask, signal, true),
        next: (ask) => session.stage.ask(ask, signal),
        signal,
      }),
  });

  if (approval) {
    return card(approval.id, async (session, asking) => {
      const questions = questionsOn(approval);
      const body = await (questions ? askQuestions(questions, asking) : askApproval(approval, asking));
      const params = { conversationId: approval.conversationId, approvalId: approval.id };
      if (body) await session.answer(() => session.api.answerApproval({ params, body }));
    });
  }
  if (dialog) {
    return card(dialog.id, async (session, asking) => {
      const body = { answer: await askDialog(dialog, session, asking) };
      const params = { conversationId, dialogId: dialog.id };
      if (!asking.signal.aborted) await session.answer(() => session.api.answerDialog({ params, body }));
    });
  }

  if (status === "running" || !run) return undefined;
  if (unresolved > 0) return card(`${run.id} unknown ${unresolved}`, askOutcome);
  if (budget) return card(`${run.id} budget`, (session, asking) => askToSpend(budget, session, asking));
  const hasPlan = endsWithPlan(snapshot) && state.queue.length === 0;
  return hasPlan ? card(`${run.id} plan`, askToCarryOut) : undefined;
}

async function askApproval(approval: Approval, { card, next, signal }: Asking): Promise<Answer | undefined> {
  const { items } = approval;
  const wants = items[0]?.wants;
  const title = `Approval needed${items.length > 1 ? ` for ${items.length} calls` : wants ? ` to reach ${exactLine(wants)}` : ""}`;
  const scopes = [...new Set(items.flatMap(({ always }) => (always ? [exactLine(always)] : [])))];
  const body = [drawAsker(approval) ?? [], drawCalls(items, paint, scopes.length > 0)].flat();

  const choices: Choice<Answer | "some" | "tell">[] = [
    { key: "y", label: items.length > 1 ? "allow all, once" : "allow once", answer: { choice: "once" } },
  ];
  if (scopes.length > 0) {
    choices.push(
      { key: "a", label: `always allow, in this conversation: ${scopes.join("; ")}`, answer: { choice: "always" } },
      {
        key: "f",
        label: "the same, in every conversation in this folder",
        answer: { choice: "always", for: "folder" },
      },
    );
  }
  if (items.length > 1) choices.push({ key: "s", label: "allow some, and deny the rest", answer: "some" });
  choices.push(
    { key: "n", label: "deny", answer: { choice: "deny" } },
    { key: "t", label: "deny, and tell the agent why", answer: "tell" },
  );

  while (!signal.aborted) {
    const chosen = await card(choose(title, body, choices));
    if (typeof chosen !== "string") return chosen;

    if (chosen === "tell") {
      const reason = (await next(prompt("What should the agent do instead?")))?.trim().slice(0, MAX_REASON_CHARS);
      if (reason !== undefined) return { choice: "deny", reason: reason || undefined };
    } else {
      const numbers = await next(prompt("Allow which calls?", { body, hint: "Their numbers, such as 1 3" }));
      const answer = numbers && /^[\d\s,]+$/.test(numbers) && parseAnswer(numbers, items);
      if (answer) return answer;
    }
  }
  return undefined;
}

async function askQuestions(questions: Question[], { card, next, signal }: Asking): Promise<Answer | undefined> {
  const replies: string[] = [];

  for (let question = questions[0]; question && !signal.aborted; question = questions[replies.length]) {
    const title = `The agent asks${questions.length > 1 ? ` (${replies.length + 1} of ${questions.length})` : ""}`;
    const body = drawQuestion({ question: question.question }, paint);
    const ownWords = prompt(title, { body, hint: "With no text, Enter leaves it to the agent" });
    const options = numbered(question.options ?? []);

    const others: Choice<string | null>[] = [
      { key: "t", label: "type an answer", answer: null },
      { key: "s", label: "leave it to the agent", answer: "" },
    ];
    const chosen = await card(options.length > 0 ? choose(title, body, [...options, ...others]) : ownWords);
    const reply = chosen === null ? await next(ownWords) : chosen;
    if (reply !== undefined) replies.push(reply.trim().slice(0, MAX_REPLY_CHARS));
  }
  return signal.aborted ? undefined : { choice: "once", replies };
}

async function askDialog(dialog: Dialog, session: Session, { card, next }: Asking): Promise<DialogAnswer> {
  const { extension, fromServer, kind, text, options } = dialog;
  const title = `The ${fromServer ? "MCP server" : "extension"} "${proseLine(extension)}" asks`;
  const body = drawQuestion({ question: prose([dialog.title, text].filter(Boolean).join("\n")) }, paint);
  const decline = { key: "n", label: "decline", answer: null };

  if (kind === "input") return (await card(prompt(title, { body }))) ?? null;
  if (kind === "confirm") {
    return (await card(choose<DialogAnswer>(title, body, [{ key: "y", label: "yes", answer: true }, decline]))) ?? null;
  }
  if (kind === "select" && options.length <= NUMBERED) {
    return (await card(choose<DialogAnswer>(title, body, [...numbered(options), decline]))) ?? null;
  }

  const open = { key: "e", label: kind === "select" ? "choose from the list" : "edit it", answer: true as const };
  const keep = kind === "editor" ? [{ key: "y", label: "keep it as it is", answer: text }] : [];
  const chosen = (await card(choose<DialogAnswer>(title, body, [...keep, open, decline]))) ?? null;
  if (chosen !== true) return chosen;
  if (kind === "editor") return session.edit(text, "text.md");

  const listed = options.map((option) => ({ label: option, answer: option }));
  return (await next(pick(title, listed))) ?? null;
}

function numbered(options: string[]): Choice<string>[] {
  return options
    .slice(0, NUMBERED)
    .map((text, index) => ({ key: `${index + 1}`, label: exactLine(text), answer: text }));
}

async function askOutcome({ api, id }: Session, { card }: Asking): Promise<void> {
  const [effect] = await api.listEffects({ query: { conversationId: id, state: "indeterminate" } });
  if (!effect) return;

  const body = drawQuestion({ question: `${effect.tool} ${effect.target}` }, paint);
  const done = await card(
    choose("This call was cut short, and may have happened. Please check", body, [
      { key: "y", label: "it happened", answer: true },
      { key: "n", label: "it did not", answer: false },
    ]),
  );
  if (done !== undefined) await api.resolveEffect({ params: { operationId: effect.operationId }, body: { done } });
}

async function askToSpend({ code }: Failure, session: Session, { card }: Asking): Promise<void> {
  const label = code === "BUDGET_SPENT" ? "allow as much again" : "go on without counting it";
  const choices = [
    { key: "y", label, answer: true },
    { key: "n", label: "stay paused", answer: false },
  ];
  if (!(await card(choose("The budget has paused the turn", [], choices)))) return;

  const params = { conversationId: session.id };
  await session.api.renewBudget({ params });
  await session.attend(() => session.api.continueRun({ params }));
}

async function askToCarryOut(session: Session, { card }: Asking): Promise<void> {
  const mode = MODE_LABELS[modeAfterPlan((await session.api.getStatus({})).defaultMode)];
  const { draft, ownWorkspace } = session.snapshot.conversation.extra;
  const asDraft = { key: "d", label: "carry it out in a draft, to review before it is applied", answer: "draft" };

  const words = await card(
    choose(
      "Approve the plan?",
      [],
      [
        { key: "y", label: `carry it out in ${mode} mode`, answer: "" },
        ...(draft || ownWorkspace ? [] : [asDraft]),
        { key: "e", label: "edit it, then carry it out", answer: "edit" },
        { key: "n", label: "keep planning", answer: undefined },
      ],
    ),
  );
  if (words !== undefined) await session.take(`/approve ${words}`.trim());
}
