import { ArrowUp, Clock, CornerDownRight, Paperclip, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useState } from "react";
import type { Conversation, QueueChange, QueuedMessage } from "../../protocol/conversations.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { GrowingField } from "../controls/growing-field.tsx";
import { isComposing, isSubmit } from "../controls/keys.ts";
import { FailureNotice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { keep, useKept } from "../state/kept.ts";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";

export function Queue({ conversation, canSteer }: { conversation: Conversation; canSteer: boolean }): ReactNode {
  const { id: conversationId, status, state } = conversation;
  const action = useAction();
  // An editor may show before the request that opened it has its answer.
  const closing = useAction();
  /** An editor that another window opened shows here too, and must not take the focus. */
  const [openedHere, setOpenedHere] = useState<string>();

  const held = status !== "running";
  const inOrder = state.queue.toSorted((one, other) => Number(other.steer ?? false) - Number(one.steer ?? false));

  const edited = inOrder.filter(({ editingSince }) => editingSince !== undefined);

  function change(queuedId: string, body: QueueChange): Promise<unknown> {
    return call("changeQueued", { params: { conversationId, queuedId }, body });
  }

  function remove(queuedId: string): Promise<unknown> {
    return call("unqueueMessage", { params: { conversationId, queuedId } });
  }

  function open(queuedId: string): Promise<unknown> {
    setOpenedHere(queuedId);
    return change(queuedId, { editing: true });
  }

  async function close(queuedId: string, text?: string): Promise<void> {
    await change(queuedId, { text, editing: false });
    keep(`queued.${queuedId}`, undefined);
  }

  function sendNow(queuedId: string): Promise<unknown> {
    return call("sendQueued", { params: { conversationId, queuedId } });
  }

  function renderRow(message: QueuedMessage, index: number): ReactNode {
    const { id, text, editingSince, steer = false, files = [], folders = [] } = message;
    const above = inOrder[index - 1];
    const attached = files.length + folders.length;

    return (
      <li key={id} className="flex items-center">
        <span className={`shrink-0 text-xs ${steer ? "font-medium text-accent" : "text-faint"}`}>
          {t(editingSince !== undefined ? "composer.beingEdited" : steer ? "composer.steering" : "composer.queued")}
        </span>
        <button
          type="button"
          title={t("composer.edit")}
          className="mx-1.5 min-w-0 flex-1 truncate rounded-md px-1.5 py-1 text-left -outline-offset-2 hover:bg-hover"
          onClick={() => action.run(() => open(id))}
        >
          {text}
        </button>
        {attached > 0 && (
          <Paperclip aria-label={t("composer.attachments", { count: attached })} className="mr-1 size-3.5 text-faint" />
        )}
        {above && Boolean(above.steer) === steer && (
          <IconButton
            label={t("composer.moveUp")}
            onClick={() => action.run(() => change(id, { index: state.queue.indexOf(above) }))}
          >
            <ArrowUp />
          </IconButton>
        )}
        {held && state.waiting === 0 && editingSince === undefined && (
          <Button tone="quiet" shape="chip" className="shrink-0" onClick={() => action.run(() => sendNow(id))}>
            {t("composer.sendNow")}
          </Button>
        )}
        {!held && canSteer && (
          <IconButton
            label={t(steer ? "composer.unsteer" : "composer.steer")}
            onClick={() => action.run(() => change(id, { steer: !steer }))}
          >
            {steer ? <Clock /> : <CornerDownRight />}
          </IconButton>
        )}
        <IconButton label={t("composer.unqueue")} onClick={() => action.run(() => remove(id))}>
          <X />
        </IconButton>
      </li>
    );
  }

  return (
    <>
      <FailureNotice failure={closing.failure ?? action.failure} />
      {inOrder.length > 0 && (
        <div className="shrink-0 rounded-xl bg-hover pr-1 pl-4 text-sm">
          {(held || edited.length > 0) && (
            <p className="pt-2 text-faint text-xs">{t(edited.length > 0 ? "composer.heldForEdit" : "composer.held")}</p>
          )}
          <ul aria-label={t("composer.queued")} className="max-h-32 overflow-y-auto">
            {inOrder.map(renderRow)}
          </ul>
        </div>
      )}
      {edited.map((message) => (
        <Editor
          key={message.id}
          message={message}
          takesFocus={message.id === openedHere}
          onSave={(text) => closing.run(() => close(message.id, text))}
          onCancel={() => closing.run(() => close(message.id))}
        />
      ))}
    </>
  );
}

interface EditorProps {
  message: QueuedMessage;
  takesFocus: boolean;
  onSave(text: string): void;
  onCancel(): void;
}

function Editor({ message, takesFocus, onSave, onCancel }: EditorProps): ReactNode {
  const [text = message.text, setText] = useKept<string>(`queued.${message.id}`);
  const blank = text.trim() === "";

  function press(event: KeyboardEvent): void {
    if (event.key === "Escape" && !isComposing(event)) onCancel();
    else if (!isSubmit(event)) return;
    else if (!blank) onSave(text);

    event.preventDefault();
    event.stopPropagation();
  }

  return (
    <div className="flex shrink-0 items-end gap-2">
      <GrowingField
        ref={takesFocus ? focusAtEnd : undefined}
        aria-label={t("composer.editing")}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={press}
        className="input max-h-32"
      />
      <Button onClick={onCancel}>{t("common.cancel")}</Button>
      <Button tone="primary" disabled={blank} onClick={() => onSave(text)}>
        {t("common.save")}
      </Button>
    </div>
  );
}

function focusAtEnd(field: HTMLTextAreaElement | null): void {
  field?.focus();
  field?.setSelectionRange(field.value.length, field.value.length);
}
