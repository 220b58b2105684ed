import { ArrowUp, Square } from "lucide-react";
import type { KeyboardEvent, ReactNode } from "react";
import type { OutgoingMessage } from "../../protocol/conversations.ts";
import { protocol } from "../connection/protocol.ts";
import { IconButton } from "../controls/button.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { useDraft } from "../state/stored.ts";
import { language, t } from "../text/translate.ts";

/** Safari ends a composition before it reports the Enter that confirmed it, and marks that key with this code. */
const IME_KEY_CODE = 229;

interface ComposerProps {
  agent: string;
  /** Where the draft is kept. */
  place: string;
  placeholder: string;
  tall?: boolean;
  /** Takes the top of the box. The text field stays mounted and keeps the focus, so typing can never answer it. */
  request?: ReactNode;
  onSend(message: OutgoingMessage): Promise<unknown>;
  /** Given while a run is going. */
  onStop?(): void;
  /** The controls under the text. */
  children: ReactNode;
}

export function Composer(props: ComposerProps): ReactNode {
  const { agent, place, placeholder, tall, request, onSend, onStop, children } = props;
  const { draft, setText, clear } = useDraft(place);
  const sending = useAction();

  const tooLong = draft.text.length > protocol.maxMessageChars;
  const sendable = draft.text.trim() !== "" && !tooLong && !sending.busy;

  function send(): void {
    if (!sendable) return;

    void sending.run(async () => {
      await onSend(draft);
      clear(draft);
    });
  }

  function sendOnEnter(event: KeyboardEvent): void {
    const composing = event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
    if (event.key !== "Enter" || event.shiftKey || composing || isTouchScreen()) return;

    event.preventDefault();
    send();
  }

  return (
    <div className="flex min-h-0 flex-col gap-2">
      <FailureNotice failure={sending.failure} />
      {tooLong && (
        <Notice level="warning">
          {t("composer.tooLong", { limit: protocol.maxMessageChars.toLocaleString(language) })}
        </Notice>
      )}

      <div
        className={`flex min-h-0 flex-col overflow-hidden rounded-2xl border bg-surface shadow-card transition-colors ${request ? "border-warning-line" : "border-line-strong has-[textarea:focus]:border-accent/60"}`}
      >
        {request}
        <textarea
          // biome-ignore lint/a11y/noAutofocus: writing a message is what the page is for
          autoFocus={!isTouchScreen()}
          aria-label={t("composer.message")}
          placeholder={placeholder}
          rows={1}
          value={draft.text}
          onChange={(event) => setText(event.target.value)}
          onKeyDown={sendOnEnter}
          className={`field-sizing-content w-full shrink-0 resize-none px-4 pt-3 pb-1 outline-none pointer-coarse:text-[16px] ${tall ? "min-h-24" : ""} ${request ? "max-h-16" : "max-h-[35dvh]"}`}
        />
        <div className="flex shrink-0 items-center gap-1.5 px-2 pt-1 pb-2">
          <div className="flex min-w-0 flex-1 items-center">{children}</div>
          {onStop && (
            <IconButton label={t("composer.stop")} tone="plain" onClick={onStop}>
              <Square className="size-3 fill-current" />
            </IconButton>
          )}
          <IconButton
            label={t(onStop ? "composer.queue" : "composer.send")}
            tone="primary"
            data-testid={`${agent}-send-btn`}
            disabled={!sendable}
            onClick={send}
          >
            <ArrowUp />
          </IconButton>
        </div>
      </div>
    </div>
  );
}

/** An on-screen keyboard has no Shift+Enter, and covers half the page. */
function isTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}
