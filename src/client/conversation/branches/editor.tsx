import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { Button } from "../../controls/button.tsx";
import { isTyping } from "../../controls/focus.ts";
import { GrowingField } from "../../controls/growing-field.tsx";
import { isComposing, isSubmit } from "../../controls/keys.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { keep } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { resend } from "./resend.ts";
import { rewriteKey, type TextMessage, useCanBranch } from "./state.ts";

/** Takes the place of a message of the person's while it is being edited. */
export function Editor({ message, text }: { message: TextMessage; text: string }): ReactNode {
  const field = useRef<HTMLTextAreaElement>(null);
  const action = useAction();
  const ready = useCanBranch() && text.trim() !== "" && !action.busy;

  useEffect(() => {
    const end = field.current?.value.length ?? 0;
    // One that comes back into view must not take the keys from where the person is typing.
    if (!isTyping()) field.current?.focus({ preventScroll: true });
    field.current?.setSelectionRange(end, end);
  }, []);

  function submit(): void {
    if (ready) void action.run(() => resend(message, text));
  }

  function cancel(): void {
    keep(rewriteKey(message), undefined);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Escape" && !isComposing(event)) cancel();
    if (!isSubmit(event)) return;

    event.preventDefault();
    submit();
  }

  return (
    <div className="mb-2 w-full space-y-2 rounded-2xl border border-accent bg-surface p-2 shadow-card">
      <GrowingField
        ref={field}
        aria-label={t("conversation.resend.field")}
        value={text}
        onChange={({ target }) => keep(rewriteKey(message), target.value)}
        onKeyDown={onKeyDown}
        className="block max-h-[50dvh] min-h-14 w-full px-2 py-1 outline-none pointer-coarse:text-[16px]"
      />
      <FailureNotice failure={action.failure} />
      <div className="flex items-center gap-2 pl-2">
        <p className="flex-1 text-faint text-xs">{t("conversation.resend.hint")}</p>
        <Button tone="quiet" onClick={cancel}>
          {t("common.cancel")}
        </Button>
        <Button tone="primary" disabled={!ready} onClick={submit}>
          {t("conversation.resend.send")}
        </Button>
      </div>
    </div>
  );
}
