import { Puzzle } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Dialog, DialogAnswer } from "../../../protocol/extensions.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Button } from "../../controls/button.tsx";
import { isTyping } from "../../controls/focus.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { WaitingCard } from "../../controls/waiting-card.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse, plainOutput } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";

/** It always says who asks, so that it cannot pass for one of Belay's approvals. */
export function DialogCard({ conversationId, dialog }: { conversationId: ConversationId; dialog: Dialog }): ReactNode {
  const { id: dialogId, extension, kind, title, text, options } = dialog;
  const word = useWords();
  const edited = useKept<string>(`dialog.${dialogId}`);
  // A single line may be a password, so it is not stored.
  const line = useState<string | undefined>("");
  const [typed = text, setTyped] = kind === "editor" ? edited : line;
  const takesText = kind === "input" || kind === "editor";
  const { busy, failure, run } = useAction();
  const heading = t(dialog.fromServer ? "mcp.asks" : "extensions.dialog.asks", { name: defuse(extension) });

  function respond(answer: DialogAnswer): void {
    void run(async () => {
      await call("answerDialog", { params: { conversationId, dialogId }, body: { answer } });
      setTyped(undefined);
    });
  }

  return (
    <WaitingCard
      label={heading}
      className="flex min-h-0 flex-col overflow-hidden rounded-xl border bg-surface text-sm short:max-h-(--card-room)"
    >
      <h2 className="flex shrink-0 items-center gap-2 bg-hover px-4 py-2.5 font-semibold">
        <Puzzle className="text-muted" />
        {heading}
      </h2>

      <form
        className="space-y-3 overflow-y-auto px-4 py-3 wrap-anywhere"
        onSubmit={(event) => {
          event.preventDefault();
          respond(takesText ? typed : true);
        }}
      >
        <p className="whitespace-pre-wrap font-medium">{defuse(title)}</p>
        {text && kind !== "editor" && <p className="whitespace-pre-wrap text-muted">{defuse(word(dialog, "text"))}</p>}
        {kind === "input" && (
          <input
            ref={focusUnlessTyping}
            aria-label={title}
            className="input w-full"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
        {kind === "editor" && (
          <textarea
            ref={focusUnlessTyping}
            aria-label={title}
            rows={5}
            className="input h-auto w-full py-2"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
        <div className="space-y-1.5 empty:hidden">
          {[...new Set(options)].map((option) => (
            <button
              key={option}
              type="button"
              disabled={busy}
              className="block w-full rounded-lg border border-line-strong px-3.5 py-2 text-left font-medium hover:bg-sunken disabled:opacity-40 pointer-coarse:py-3"
              onClick={() => respond(option)}
            >
              {plainOutput(word(dialog, "options", options.indexOf(option)))}
            </button>
          ))}
        </div>
        <FailureNotice failure={failure} />

        <div className="flex flex-wrap gap-2">
          {kind !== "select" && (
            <Button type="submit" tone="primary" disabled={busy}>
              {t(takesText ? "extensions.dialog.submit" : "extensions.dialog.yes")}
            </Button>
          )}
          <Button tone="quiet" disabled={busy} onClick={() => respond(null)}>
            {t(kind === "confirm" ? "extensions.dialog.no" : "extensions.dialog.cancel")}
          </Button>
        </div>
      </form>
    </WaitingCard>
  );
}

/** Otherwise the answer would be typed into the message field. A message that is half written keeps the focus. */
function focusUnlessTyping(field: HTMLInputElement | HTMLTextAreaElement | null): void {
  if (!isTyping() && !document.activeElement?.closest("[data-modal]")) field?.focus();
}
