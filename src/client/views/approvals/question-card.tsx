import { MessageCircleQuestion } from "lucide-react";
import { type ReactNode, useId } from "react";
import type { Approval, Question } from "../../../protocol/permission.ts";
import { Button } from "../../controls/button.tsx";
import { isComposing } from "../../controls/keys.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { WaitingCard } from "../../controls/waiting-card.tsx";
import { call } from "../../state/connection/api.ts";
import { useOnline } from "../../state/host.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { StepList } from "./step-list.tsx";

/** The agent's questions. It looks unlike an approval, since no answer here allows anything. */
export default function QuestionCard({
  approval,
  questions,
}: {
  approval: Approval;
  questions: Question[];
}): ReactNode {
  const { id: approvalId, conversationId } = approval;
  const [given = questions.map((): Reply => ({ typed: "" })), setGiven] = useKept<Reply[]>(`replies.${approvalId}`);
  const replies = given.map(({ chosen, typed }) => chosen ?? typed);
  const action = useAction();
  const disabled = !useOnline() || action.busy;
  const isEmpty = replies.every((reply) => !reply.trim());

  function send(texts: string[]): void {
    const body = { choice: "once" as const, replies: texts.map((reply) => reply.trim()) };
    void action.run(async () => {
      await call("answerApproval", { params: { conversationId, approvalId }, body });
      setGiven(undefined);
    });
  }

  return (
    <WaitingCard
      label={t("approval.question.title")}
      className="flex min-h-0 flex-col border-b short:max-h-(--card-room)"
    >
      <h2 className="flex shrink-0 items-center gap-2 bg-accent-soft px-4 py-2.5 font-semibold text-sm">
        <MessageCircleQuestion className="text-accent" />
        {t("approval.question.title")}
      </h2>

      <StepList>
        {questions.map((question, index) => (
          <Asked
            // biome-ignore lint/suspicious/noArrayIndexKey: a card's questions never change
            key={index}
            question={question}
            reply={given[index] ?? { typed: "" }}
            onChange={(reply) => setGiven(given.with(index, reply))}
            onEnter={() => !disabled && replies.every((reply) => reply.trim()) && send(replies)}
          />
        ))}
      </StepList>

      <div className="shrink-0 space-y-2 px-4 py-3">
        <FailureNotice failure={action.failure} />
        <div className="flex justify-end gap-2">
          {/* The second half of a double click may land on the next card, which the person has not read. */}
          <Button tone="quiet" disabled={disabled} onClick={({ detail }) => detail < 2 && send([])}>
            {t("approval.question.skip")}
          </Button>
          <Button tone="primary" disabled={disabled || isEmpty} onClick={() => send(replies)}>
            {t("approval.question.send")}
          </Button>
        </div>
      </div>
    </WaitingCard>
  );
}

interface Reply {
  chosen?: string;
  typed: string;
}

interface AskedProps {
  question: Question;
  reply: Reply;
  onChange(reply: Reply): void;
  onEnter(): void;
}

function Asked({
  question: { question, options = [] },
  reply: { chosen, typed },
  onChange,
  onEnter,
}: AskedProps): ReactNode {
  const name = useId();
  const label = t(options.length > 0 ? "approval.question.other" : "approval.question.answer");

  return (
    <li className="pb-1">
      <fieldset className="min-w-0 space-y-1.5 text-sm wrap-anywhere">
        <legend className="mb-2 whitespace-pre-wrap font-medium">{defuse(question)}</legend>
        {[...new Set(options)].map((option) => (
          <label
            key={option}
            className="flex cursor-pointer items-start gap-2.5 rounded-lg border border-line-strong px-3 py-2 hover:bg-sunken has-checked:border-accent has-checked:bg-accent-soft pointer-coarse:py-3"
          >
            <input
              type="radio"
              name={name}
              className="mt-0.5 size-4 shrink-0 accent-accent"
              checked={chosen === option}
              onChange={() => onChange({ chosen: option, typed: "" })}
            />
            {defuse(option)}
          </label>
        ))}
        <input
          aria-label={label}
          placeholder={label}
          maxLength={10_000}
          className="input w-full"
          value={typed}
          onChange={({ target }) => onChange({ typed: target.value })}
          onKeyDown={(event) => event.key === "Enter" && !isComposing(event) && onEnter()}
        />
      </fieldset>
    </li>
  );
}
