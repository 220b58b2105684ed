import { Hand } from "lucide-react";
import { type KeyboardEvent, lazy, type ReactNode, Suspense, useState } from "react";
import type { Answer, Approval, ApprovalItem } from "../../../protocol/permission.ts";
import { questionsOn } from "../../../protocol/questions.ts";
import { Button } from "../../controls/button.tsx";
import { isComposing } from "../../controls/keys.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { WaitingCard } from "../../controls/waiting-card.tsx";
import { call } from "../../state/connection/api.ts";
import { useOnline } from "../../state/host.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { nameOwnFolder } from "../../state/short-path.ts";
import { formatTime } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { Visible, WithCode } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { ApprovalStep } from "./approval-step.tsx";
import { StepList } from "./step-list.tsx";

const QuestionCard = lazy(() => import("./question-card.tsx"));

interface CardProps {
  approval: Approval;
  /** Whether the person picked the conversation's folder, so that others can work there too. */
  inFolder: boolean;
}

/** It never takes the focus and has no single-key shortcut. Key it by the approval's id. */
export function ApprovalCard(props: CardProps): ReactNode {
  const questions = questionsOn(props.approval);
  if (!questions) return <PermissionCard {...props} />;

  return (
    <Suspense>
      <QuestionCard approval={props.approval} questions={questions} />
    </Suspense>
  );
}

function PermissionCard({ approval, inFolder }: CardProps): ReactNode {
  const word = useWords();
  const { id: approvalId, conversationId, items, expiresAt } = approval;
  const [except, setExcept] = useState<number[]>([]);
  const [reason = "", setReason] = useKept<string>(`reason.${approvalId}`);
  const action = useAction();
  const disabled = !useOnline() || action.busy;

  const included = items.filter(({ index }) => !except.includes(index));
  const scopes = [...new Set(included.flatMap((item) => word(item, "always") || []))];
  const only = items.length === 1 ? items[0] : undefined;

  function answer(event: { detail: number }, choice: Answer["choice"], holder?: Answer["for"]): void {
    // The second half of a double click may land on the next card, which the person has not read.
    if (event.detail > 1) return;

    const body = {
      choice,
      for: holder,
      reason: reason.trim() || undefined,
      except: choice === "deny" ? undefined : except,
    };
    void action.run(async () => {
      await call("answerApproval", { params: { conversationId, approvalId }, body });
      setReason(undefined);
    });
  }

  function denyOnEnter(event: KeyboardEvent): void {
    if (event.key === "Enter" && !event.repeat && !isComposing(event) && !disabled) answer(event, "deny");
  }

  function toggle(index: number): void {
    setExcept(except.includes(index) ? except.filter((other) => other !== index) : [...except, index]);
  }

  return (
    <WaitingCard label={t("approval.label")} className="flex min-h-0 flex-col border-b short:max-h-(--card-room)">
      <div className="flex shrink-0 items-center gap-2 bg-warning-soft px-4 py-2.5 short:py-1.5">
        <Hand className="text-warning" />
        <h2 className="min-w-0 flex-1 font-semibold text-sm wrap-anywhere">
          {approval.subagent !== undefined && (
            <span className="block truncate font-normal text-muted text-xs">
              <Visible text={t("team.asks", { name: approval.subagent })} />
            </span>
          )}
          <Visible text={titleOf(items)} />
        </h2>
        {expiresAt && (
          <span className="text-warning text-xs">{t("approval.expires", { time: formatTime(expiresAt) })}</span>
        )}
      </div>

      <StepList>
        {items.map((item) => (
          <ApprovalStep
            key={item.index}
            item={item}
            included={!except.includes(item.index)}
            onToggle={only ? undefined : () => toggle(item.index)}
          />
        ))}
      </StepList>

      <div className="shrink-0 space-y-2 px-4 py-3 short:space-y-1 short:py-2">
        <FailureNotice failure={action.failure} />
        <div className="flex flex-wrap gap-2">
          <input
            aria-label={t("approval.reason")}
            placeholder={t("approval.reason")}
            maxLength={4000}
            enterKeyHint="send"
            onKeyDown={denyOnEnter}
            className="input text-ellipsis sm:w-auto sm:flex-1 sm:basis-40 short:w-auto short:flex-1 short:basis-48 short:sm:basis-24"
            value={reason}
            onChange={(event) => setReason(event.target.value)}
          />
          <Button className="max-sm:grow" disabled={disabled} onClick={(event) => answer(event, "deny")}>
            {t("approval.deny")}
          </Button>
          {scopes.length > 0 && (
            <Button className="max-sm:grow" disabled={disabled} onClick={(event) => answer(event, "always")}>
              {t("approval.always")}
            </Button>
          )}
          {scopes.length > 0 && inFolder && (
            <Button className="max-sm:grow" disabled={disabled} onClick={(event) => answer(event, "always", "folder")}>
              {t("approval.inFolder")}
            </Button>
          )}
          <Button
            tone="primary"
            className="max-sm:w-full short:w-auto short:max-sm:grow"
            disabled={disabled || included.length === 0}
            onClick={(event) => answer(event, "once")}
          >
            {except.length > 0
              ? t("approval.some", { count: included.length, total: items.length })
              : t("approval.once")}
          </Button>
        </div>
        {scopes.length > 0 && (
          <p className="text-faint text-xs wrap-anywhere short:max-h-8 short:overflow-y-auto">
            <WithCode text={describeAlways(included, scopes)} />{" "}
            {inFolder && <span className="max-sm:hidden short:hidden">{t("approval.inFolderScope")}</span>}
          </p>
        )}
      </div>
    </WaitingCard>
  );
}

function titleOf(items: ApprovalItem[]): string {
  const [first] = items;
  if (!first || items.length > 1) return t("approval.batchTitle", { count: items.length });
  if (first.wants) return t("approval.wantsTitle", { wants: first.wants });
  if (first.preview.kind === "task") return t("team.allow");
  if (first.preview.kind === "schedule") return t("approval.scheduleTitle");
  if (first.preview.kind === "memory") return t(first.preview.added ? "memory.keepTitle" : "memory.forgetTitle");
  if (first.preview.kind === "search") return t("webSearch.cardTitle");

  const leaves = first.reasons.some(({ code }) => code === "outside_sandbox");
  return t(leaves ? "approval.outsideTitle" : `approval.title.${first.category}`);
}

function describeAlways(included: ApprovalItem[], scopes: string[]): string {
  const scope = new Intl.ListFormat(language).format(scopes.map(nameOwnFolder));
  const sentence = t("approval.alwaysScope", { scope, count: included.length });
  return included.every(({ always }) => always) ? sentence : `${sentence} ${t("approval.alwaysPartly")}`;
}
