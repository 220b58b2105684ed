import { Puzzle } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Dialog, DialogAnswer } from "../../protocol/extensions.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { call } from "../connection/api.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { defuse, plainOutput } from "../text/visible.tsx";

/** It always says which extension asks, so that it cannot pass for one of Belay's approvals. */
export function DialogCard({ conversationId, dialog }: { conversationId: ConversationId; dialog: Dialog }): ReactNode {
  const { id: dialogId, extension, kind, title, text, options } = dialog;
  const [typed, setTyped] = useState("");
  const { busy, failure, run } = useAction();
  const heading = t("extensions.dialog.asks", { name: defuse(extension) });

  function respond(answer: DialogAnswer): void {
    void run(() => call("answerDialog", { params: { conversationId, dialogId }, body: { answer } }));
  }

  return (
    <section
      aria-label={heading}
      className="flex min-h-0 flex-col overflow-hidden rounded-xl border bg-surface text-sm"
    >
      <h2 className="flex shrink-0 items-center gap-2 bg-hover px-4 py-2.5 font-semibold">
        <Puzzle className="text-muted" />
        {heading}
      </h2>

      <form
        className="space-y-3 overflow-y-auto px-4 py-3 wrap-anywhere"
        onSubmit={(event) => {
          event.preventDefault();
          respond(kind === "input" ? typed : true);
        }}
      >
        <p className="whitespace-pre-wrap font-medium">{defuse(title)}</p>
        {text && <p className="whitespace-pre-wrap text-muted">{defuse(text)}</p>}
        {kind === "input" && (
          <input
            aria-label={title}
            className="input w-full"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        )}
        <FailureNotice failure={failure} />

        <div className="flex flex-wrap gap-2">
          {[...new Set(options)].map((option) => (
            <Button key={option} className="max-w-full" title={option} disabled={busy} onClick={() => respond(option)}>
              <span className="truncate">{plainOutput(option)}</span>
            </Button>
          ))}
          {kind !== "select" && (
            <Button type="submit" tone="primary" disabled={busy}>
              {t(kind === "input" ? "extensions.dialog.submit" : "extensions.dialog.yes")}
            </Button>
          )}
          <Button tone="quiet" disabled={busy} onClick={() => respond(null)}>
            {t(kind === "confirm" ? "extensions.dialog.no" : "extensions.dialog.cancel")}
          </Button>
        </div>
      </form>
    </section>
  );
}
