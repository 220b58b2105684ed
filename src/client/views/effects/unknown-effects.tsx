import { CircleHelp } from "lucide-react";
import { type MouseEvent, type ReactNode, useCallback } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { Effect, Finding } from "../../../protocol/effects.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { WaitingCard } from "../../controls/waiting-card.tsx";
import { call } from "../../state/connection/api.ts";
import { useOnline } from "../../state/host.ts";
import { useKept } from "../../state/kept.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { toolLook } from "../approvals/tools.ts";
import { Output } from "../calls/output.tsx";

/** Asks about one at a time. They come from the ledger, as a call may be on an earlier page or a rewound branch. */
export function UnknownEffects({
  conversation: { id: conversationId, state },
}: {
  conversation: Conversation;
}): ReactNode {
  const { value: effects, failure } = useLoaded(
    useCallback(() => call("listEffects", { query: { conversationId, state: "indeterminate" } }), [conversationId]),
    state.unresolved,
  );
  const first = effects?.[0];

  return first ? (
    <EffectCard key={first.operationId} effect={first} total={effects.length} />
  ) : (
    <FailureNotice failure={failure} />
  );
}

export function EffectCard({
  effect: { operationId, tool, target, output },
  total,
}: {
  effect: Effect;
  total: number;
}): ReactNode {
  const [note = "", setNote] = useKept<string>(`finding.${operationId}`);
  const action = useAction();
  const disabled = !useOnline() || action.busy;

  function resolve(event: MouseEvent, done: Finding["done"]): void {
    // The second half of a double click may land on the next card.
    if (event.detail > 1) return;
    void action.run(async () => {
      await call("resolveEffect", { params: { operationId }, body: { done, note } });
      setNote(undefined);
    });
  }

  return (
    <WaitingCard
      label={t("effects.label")}
      className="min-h-24 overflow-y-auto rounded-2xl border border-warning-line bg-surface"
    >
      <div className="flex items-center gap-2 bg-warning-soft px-4 py-2.5">
        <CircleHelp className="text-warning" />
        <h2 className="flex-1 font-semibold text-sm">{t("effects.title")}</h2>
        {total > 1 && <span className="text-warning text-xs">{t("effects.more", { count: total - 1 })}</span>}
      </div>
      <div className="space-y-2 px-4 py-3">
        <div className="flex gap-2 text-sm">
          <span className="font-medium">{toolLook(tool).verb}</span>
          <span className="max-h-28 min-w-0 flex-1 overflow-y-auto whitespace-pre-wrap font-mono text-code wrap-anywhere">
            <Visible text={tool === "bash" ? target : shortPath(target)} />
          </span>
        </div>
        {output && (
          <figure>
            <figcaption className="text-faint text-xs">{t("effects.output")}</figcaption>
            <div className="mt-1 overflow-hidden rounded-lg border bg-page *:max-h-28 short:*:max-h-20">
              <Output text={output} live />
            </div>
          </figure>
        )}
        <p className="text-muted text-xs">{t("effects.text")}</p>
        <FailureNotice failure={action.failure} />
        <div className="flex flex-wrap gap-2">
          <input
            aria-label={t("effects.note")}
            placeholder={t("effects.note")}
            maxLength={4000}
            className="input text-ellipsis sm:w-auto sm:flex-1 sm:basis-40"
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
          <Button className="max-sm:grow" disabled={disabled} onClick={(event) => resolve(event, false)}>
            {t("effects.notDone")}
          </Button>
          <Button className="max-sm:grow" disabled={disabled} onClick={(event) => resolve(event, "partly")}>
            {t("effects.partly")}
          </Button>
          <Button className="max-sm:grow" disabled={disabled} onClick={(event) => resolve(event, true)}>
            {t("effects.done")}
          </Button>
        </div>
      </div>
    </WaitingCard>
  );
}
