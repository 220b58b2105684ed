import { ArrowUp, Clock, CornerDownRight, Paperclip, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useState } from "react";
import type { Conversation, QueueChange, QueuedMessage } from "../../protocol/conversations.ts";
import { isComposing, isSubmit } from "../composer/keys.ts";
import { offerUnsent } from "../composer/unsent.ts";
import { call } from "../connection/api.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";

export function Queue({ conversation, canSteer }: { conversation: Conversation; canSteer: boolean }): ReactNode {
  const { id: conversationId, status, state } = conversation;
  const action = useAction();
  // Kept apart from the list, so that what was typed stays if its message starts meanwhile.
  const [editing, setEditing] = useState<QueuedMessage>();

  const held = status !== "running";
  const inOrder = state.queue.toSorted((one, other) => Number(other.steer ?? false) - Number(one.steer ?? false));

  function change(queuedId: string, body: QueueChange): Promise<unknown> {
    return call("changeQueued", { params: { conversationId, queuedId }, body });
  }

  function remove(queuedId: string): Promise<unknown> {
    return call("unqueueMessage", { params: { conversationId, queuedId } });
  }

  async function save({ id }: QueuedMessage, text: string): Promise<void> {
    await change(id, { text });
    setEditing(undefined);
  }

  async function sendNow(message: QueuedMessage): Promise<void> {
    await remove(message.id);
    await call("sendMessage", { params: { conversationId }, body: message }).catch((error) => {
      offerUnsent(conversationId, message.text, message);
      throw error;
    });
  }

  function renderRow(message: QueuedMessage, index: number): ReactNode {
    const { id, text, steer = false, files = [], folders = [] } = message;
    const above = inOrder[index - 1];
    const attached = files.length + folders.length;

    return (
      <li key={id} className="flex items-center">
        <span className={`shrink-0 text-xs ${steer ? "font-medium text-accent" : "text-faint"}`}>
          {t(steer ? "composer.steering" : "composer.queued")}
        </span>
        <button
          type="button"
          title={t("composer.edit")}
          className="mx-1.5 min-w-0 flex-1 truncate rounded-md px-1.5 py-1 text-left -outline-offset-2 hover:bg-hover"
          onClick={() => setEditing(message)}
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
        {held && (
          <Button tone="quiet" shape="chip" className="shrink-0" onClick={() => action.run(() => sendNow(message))}>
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
      <FailureNotice failure={action.failure} />
      {inOrder.length > 0 && (
        <div className="shrink-0 rounded-xl bg-hover pr-1 pl-4 text-sm">
          {held && <p className="pt-2 text-faint text-xs">{t("composer.held")}</p>}
          <ul aria-label={t("composer.queued")} className="max-h-32 overflow-y-auto">
            {inOrder.map(renderRow)}
          </ul>
        </div>
      )}
      {editing && (
        <Editor
          key={editing.id}
          initial={editing.text}
          onSave={(text) => action.run(() => save(editing, text))}
          onCancel={() => setEditing(undefined)}
        />
      )}
    </>
  );
}

interface EditorProps {
  initial: string;
  onSave(text: string): void;
  onCancel(): void;
}

function Editor({ initial, onSave, onCancel }: EditorProps): ReactNode {
  const [text, setText] = useState(initial);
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
      <textarea
        ref={focusAtEnd}
        aria-label={t("composer.editing")}
        rows={1}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={press}
        className="input field-sizing-content max-h-32 resize-none"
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
