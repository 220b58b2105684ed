import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { needsDescription } from "../../../protocol/card-text.ts";
import type { ApprovalItem, Risk } from "../../../protocol/permission.ts";
import { t } from "../../text/translate.ts";
import { Visible, WithCode } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { DiffSize } from "../diff/diff.tsx";
import { hasBody, PreviewBody, placeOf } from "./preview.tsx";
import { toolLook } from "./tools.ts";

const BADGE = "shrink-0 rounded-full px-2 py-0.5 text-xs";

const SHORT_COMMAND = /^[ -~]{0,64}$/;

const RISK_TONES: Record<Risk, string> = {
  read_only: "bg-accent-soft text-accent",
  changing: "bg-hover text-muted",
  destructive: "bg-danger-soft font-medium text-danger",
  unknown: "bg-warning-soft text-warning",
};

interface StepProps {
  item: ApprovalItem;
  included: boolean;
  /** Given when the step is one of several. */
  onToggle?(): void;
}

export function ApprovalStep({ item, included, onToggle }: StepProps): ReactNode {
  const word = useWords();
  const { tool, preview, reasons, risk } = item;
  const description = word(item, "description");
  const { Icon, verb } = toolLook(tool);
  const body = hasBody(preview) && (
    <div className="overflow-hidden rounded-lg border bg-page">
      <PreviewBody preview={preview} />
    </div>
  );
  // On a small screen the warnings would push a short command out of sight, and a long one would do that to them.
  // Where there is room for only one of the two, it is the command.
  const isBodyFirst = preview.kind === "command" && SHORT_COMMAND.test(preview.command);

  return (
    <li className={`flex flex-col gap-2 ${included ? "" : "opacity-55"}`}>
      <div className="flex items-start gap-2 text-sm">
        {onToggle ? (
          <label className="flex shrink-0 pointer-coarse:-m-2 pointer-coarse:p-2">
            <input
              type="checkbox"
              aria-label={t("approval.include", { description })}
              className="mt-0.5 size-4 shrink-0 accent-accent pointer-coarse:mt-0 pointer-coarse:size-5"
              checked={included}
              onChange={onToggle}
            />
          </label>
        ) : (
          <Icon className="mt-0.5 text-muted" />
        )}
        <span className="font-medium">{verb}</span>
        <span className="min-w-0 flex-1 font-mono text-code text-muted wrap-anywhere">
          {needsDescription(item) && (
            <span className="block text-ink">
              <Visible text={description} />
            </span>
          )}
          <Visible text={placeOf(preview)} />
        </span>
        {preview.kind === "diff" && preview.created && (
          <span className={`${BADGE} bg-hover`}>{t("approval.newFile")}</span>
        )}
        {preview.kind === "diff" && <DiffSize patch={preview.patch} />}
        {risk && <span className={`${BADGE} ${RISK_TONES[risk]}`}>{t(`approval.risk.${risk}`)}</span>}
      </div>

      {isBodyFirst && body}

      {reasons.map((reason) => (
        <p
          key={reason.code + reason.text}
          className={`flex gap-2 text-sm text-warning wrap-anywhere ${preview.kind === "command" ? "short:order-last" : ""}`}
        >
          <TriangleAlert className="mt-0.5" />
          <span>
            <WithCode text={word(reason, "text")} />
          </span>
        </p>
      ))}

      {!isBodyFirst && body}
    </li>
  );
}
