import { Check } from "lucide-react";
import { memo, type ReactNode } from "react";
import type { ToolCall } from "../../protocol/messages.ts";
import { hasBody, PreviewBody, placeOf } from "../approvals/preview.tsx";
import { toolLook } from "../approvals/tools.ts";
import { Spinner } from "../controls/button.tsx";
import { DiffSize } from "../diff/diff.tsx";
import { ProtectedAlert } from "../effects/protected-alert.tsx";
import { useOnline } from "../state/host.ts";
import { formatDuration, nameOwnFolder, shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import { describeDecision, type Phase, phaseOf } from "./call-wording.ts";
import { Fold } from "./fold.tsx";
import { Output } from "./output.tsx";

const NOTABLE_MS = 1000;

const TONES: Partial<Record<Phase, string>> = {
  asking: "text-warning",
  indeterminate: "text-warning",
  failed: "text-danger",
};

export const ToolRow = memo(function ToolRow({ id, call }: { id: string; call: ToolCall }): ReactNode {
  const { Icon, verb } = toolLook(call.name);
  const phase = phaseOf(call, useOnline());
  const label = t(`conversation.call.${phase}`);
  const durationMs = call.startedAt && call.endedAt ? call.endedAt - call.startedAt : 0;
  const marked = phase === "completed" || phase === "running";

  const summary = (
    <>
      <Icon className="text-faint" />
      <span className="max-w-1/2 shrink-0 truncate font-medium">{verb}</span>
      <span className="min-w-0 flex-1 truncate font-mono text-code">
        {call.description ? (
          <Visible text={nameOwnFolder(call.description)} />
        ) : (
          phase === "failed" && <span className="font-sans text-faint">{t("conversation.badCall")}</span>
        )}
      </span>
      {call.preview?.kind === "diff" && (!call.state || phase === "completed") && (
        <DiffSize patch={call.preview.patch} />
      )}
      {durationMs >= NOTABLE_MS && <span className="shrink-0 text-faint text-xs">{formatDuration(durationMs)}</span>}
      {phase === "completed" && <Check className="size-3.5 text-accent" />}
      {phase === "running" && <Spinner />}
      <span className={marked ? "sr-only" : `shrink-0 text-xs ${TONES[phase] ?? "text-faint"}`}>{label}</span>
    </>
  );

  return (
    <>
      <Fold id={id} summary={summary}>
        <Details call={call} label={label} />
      </Fold>
      {call.alert && call.operationId && <ProtectedAlert alert={call.alert} operationId={call.operationId} />}
    </>
  );
});

function Details({ call, label }: { call: ToolCall; label: string }): ReactNode {
  const { preview, resultDisplay, decision, outputFile, state } = call;
  const diffSaysAll = preview?.kind === "diff" && state === "completed";
  const facts = [
    preview && placeOf(preview),
    decision && describeDecision(decision),
    call.resolvedByPerson && t("effects.byPerson"),
    outputFile && t("conversation.outputFile", { path: shortPath(outputFile) }),
  ].filter(Boolean);

  return (
    <div className="divide-y overflow-hidden rounded-xl border bg-surface">
      {hasBody(preview) && (
        <div className="max-h-96 overflow-y-auto">
          <PreviewBody preview={preview} />
        </div>
      )}
      {resultDisplay && !diffSaysAll && <Output text={resultDisplay} live={!state} />}
      {!resultDisplay && <p className="px-3 py-2 text-faint text-xs">{state ? t("conversation.noOutput") : label}</p>}
      {facts.length > 0 && (
        <p className="px-3 py-1.5 text-faint text-xs wrap-anywhere">
          <Visible text={facts.join(" · ")} />
        </p>
      )}
    </div>
  );
}
