import { Check } from "lucide-react";
import { memo, type ReactNode, useRef } from "react";
import type { FinalState } from "../../protocol/effects.ts";
import type { ToolCall } from "../../protocol/messages.ts";
import type { Decision } from "../../protocol/permission.ts";
import { DiffSize } from "../approvals/diff.tsx";
import { hasBody, PreviewBody, placeOf } from "../approvals/preview.tsx";
import { toolLook } from "../approvals/tools.ts";
import { Spinner } from "../controls/button.tsx";
import { useOnline } from "../state/host.ts";
import { formatDuration, shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { plainOutput, Visible } from "../text/visible.tsx";
import { Fold } from "./fold.tsx";
import { useFollowing } from "./following.ts";

const NOTABLE_MS = 1000;

type Phase = FinalState | "asking" | "queued" | "running" | "unknown";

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
        <Visible text={call.description} />
      </span>
      {call.preview?.kind === "diff" && <DiffSize patch={call.preview.patch} />}
      {durationMs >= NOTABLE_MS && <span className="shrink-0 text-faint text-xs">{formatDuration(durationMs)}</span>}
      {phase === "completed" && <Check className="size-3.5 text-accent" />}
      {phase === "running" && <Spinner />}
      <span className={marked ? "sr-only" : `shrink-0 text-xs ${TONES[phase] ?? "text-faint"}`}>{label}</span>
    </>
  );

  return (
    <Fold id={id} summary={summary}>
      <Details call={call} label={label} />
    </Fold>
  );
});

function Details({ call, label }: { call: ToolCall; label: string }): ReactNode {
  const { preview, resultDisplay, decision, outputFile, state } = call;
  const diffSaysAll = preview?.kind === "diff" && state === "completed";
  const facts = [
    preview && placeOf(preview),
    decision && describeDecision(decision),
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

function Output({ text, live }: { text: string; live: boolean }): ReactNode {
  const scroller = useRef<HTMLElement>(null);
  const startedLive = useRef(live);
  useFollowing(scroller);

  return (
    <section
      ref={startedLive.current ? scroller : undefined}
      aria-label={t("conversation.output")}
      className="max-h-72 overflow-y-auto"
    >
      <pre className="whitespace-pre-wrap px-3 py-2 font-mono text-code text-muted wrap-anywhere">
        {plainOutput(text)}
      </pre>
    </section>
  );
}

function phaseOf({ state, status, startedAt }: ToolCall, online: boolean): Phase {
  if (state) return state;
  if (!online) return "unknown";
  if (status === "Confirming") return "asking";
  return startedAt ? "running" : "queued";
}

function describeDecision({ allowed, by, detail }: Decision): string {
  const who = t(`conversation.decider.${by}`);
  const sentence = t(allowed ? "conversation.allowedBy" : "conversation.deniedBy", { who });
  return detail ? `${sentence} (${detail})` : sentence;
}
