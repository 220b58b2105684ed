import {
  ChartNoAxesGantt,
  CircleAlert,
  CircleCheck,
  CircleMinus,
  Info,
  MessageSquare,
  TriangleAlert,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Repeats } from "../../../protocol/diagnostic-groups.ts";
import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import { CopyButton } from "../../controls/copy-button.tsx";
import { useHost } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { language, t } from "../../text/translate.ts";
import { defuse, plainOutput } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { tracePath } from "../traces/address.ts";

const LINK = "inline-flex min-h-8 min-w-0 items-center gap-1 font-medium text-accent hover:underline";

/** One diagnostic, and the earlier ones that said the same. */
export function Entry({ repeats: [latest, ...earlier] }: { repeats: Repeats }): ReactNode {
  const word = useWords();
  const [unfolded, setUnfolded] = useState(false);
  const { layer, code, severity, scope, recoverable, resolved, requestId } = latest;

  const facts = [
    code,
    t(`diagnostics.scope.${scope}`),
    t(resolved ? "diagnostics.resolved" : recoverable ? "diagnostics.recoverable" : "diagnostics.lasting"),
    requestId && t("common.requestId", { id: defuse(requestId) }),
  ];

  return (
    <article className="flex gap-2.5 text-sm">
      {resolved ? <StatusIcon status="ok" label={t("diagnostics.resolved")} /> : <StatusIcon status={severity} />}
      <div className="min-w-0 flex-1 space-y-1.5 whitespace-pre-wrap wrap-anywhere">
        <p className="font-medium">{defuse(word(latest, "message"))}</p>

        <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-faint text-xs">
          <span className="rounded-md bg-hover px-1.5 py-0.5 font-medium text-ink">{t(`common.layer.${layer}`)}</span>
          {facts.filter(Boolean).join(" · ")}
        </p>
        <Detail diagnostic={latest} />
        {!resolved && (
          <p className="text-muted">
            <span className="mr-1.5 font-medium text-ink">{t("diagnostics.action")}</span>{" "}
            {defuse(word(latest, "action"))}
          </p>
        )}
        <Occurrence diagnostic={latest} />
        {earlier.length > 0 && (
          <details onToggle={(event) => setUnfolded(event.currentTarget.open)}>
            <summary className="w-fit cursor-pointer text-muted text-xs hover:text-ink pointer-coarse:py-2">
              {t("diagnostics.earlier", { count: earlier.length })}
            </summary>
            {unfolded &&
              earlier.map((diagnostic) => (
                <div key={keyOf(diagnostic)} className="mt-2 border-l-2 pl-3">
                  <Detail diagnostic={diagnostic} />
                  <Occurrence diagnostic={diagnostic} />
                </div>
              ))}
          </details>
        )}
      </div>
    </article>
  );
}

export function keyOf({ correlationId, code, at, toolCallId, messageId }: Diagnostic): string {
  return [correlationId, code, at, toolCallId, messageId].join();
}

function Detail({ diagnostic }: { diagnostic: Diagnostic }): ReactNode {
  const word = useWords();
  const detail = word(diagnostic, "detail");
  if (!detail.trim()) return null;
  const end = plainOutput(detail).trim().split("\n").slice(-6).join("\n");
  return <pre className="whitespace-pre-wrap rounded-lg bg-sunken px-3 py-2 font-mono text-code text-muted">{end}</pre>;
}

function Occurrence({
  diagnostic: { at, correlationId, conversationId, messageId },
}: {
  diagnostic: Diagnostic;
}): ReactNode {
  const conversation = useHost(({ conversations }) => conversations?.find(({ id }) => id === conversationId));

  return (
    <div className="flex flex-wrap items-center gap-x-4 whitespace-nowrap text-faint text-xs">
      <time dateTime={new Date(at).toISOString()}>
        {new Date(at).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" })}
      </time>
      {conversation && (
        <Link href={conversationPath(conversation) + (messageId ? `?message=${messageId}` : "")} className={LINK}>
          <MessageSquare className="size-3.5" />
          <span className="max-w-52 truncate">{conversation.name}</span>
        </Link>
      )}
      <span className="flex items-center gap-1.5">
        <Link href={tracePath(correlationId)} className={LINK}>
          <ChartNoAxesGantt className="size-3.5" />
          {t("diagnostics.trace")}
          <span className="font-mono font-normal">{correlationId.slice(0, 8)}</span>
        </Link>
        <CopyButton text={correlationId} label={t("diagnostics.copyId")} />
      </span>
    </div>
  );
}

const LOOKS = {
  ok: { Icon: CircleCheck, colour: "text-added" },
  warning: { Icon: TriangleAlert, colour: "text-warning" },
  error: { Icon: CircleAlert, colour: "text-danger" },
  info: { Icon: Info, colour: "text-muted" },
  skipped: { Icon: CircleMinus, colour: "text-faint" },
};

export function StatusIcon({ status, label }: { status: keyof typeof LOOKS; label?: string }): ReactNode {
  const { Icon, colour } = LOOKS[status];
  return <Icon role="img" aria-label={label ?? t(`diagnostics.status.${status}`)} className={`mt-0.5 ${colour}`} />;
}
