import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { Conversation, QueuedMessage } from "../../protocol/conversations.ts";
import { call } from "../connection/api.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { offerDraft } from "../state/stored.ts";
import { t } from "../text/translate.ts";

export function Queue({
  conversation: { id: conversationId, status, state },
}: {
  conversation: Conversation;
}): ReactNode {
  const action = useAction();
  const held = status !== "running";

  function remove(queuedId: string): Promise<unknown> {
    return call("unqueueMessage", { params: { conversationId, queuedId } });
  }

  async function sendNow(message: QueuedMessage): Promise<void> {
    await remove(message.id);
    await call("sendMessage", { params: { conversationId }, body: message }).catch((error) => {
      offerDraft(conversationId, message.text);
      throw error;
    });
  }

  return (
    <>
      <FailureNotice failure={action.failure} />
      {state.queue.length > 0 && (
        <div className="shrink-0 rounded-xl bg-hover pr-1 pl-4 text-sm">
          {held && <p className="pt-2 text-faint text-xs">{t("composer.held")}</p>}
          <ul aria-label={t("composer.queued")} className="max-h-28 overflow-y-auto">
            {state.queue.map((message) => (
              <li key={message.id} className="flex items-center">
                <span className="text-faint text-xs">{t("composer.queued")}</span>
                <span className="mx-3 flex-1 truncate">{message.text}</span>
                {held && (
                  <Button
                    tone="quiet"
                    shape="chip"
                    className="shrink-0"
                    onClick={() => action.run(() => sendNow(message))}
                  >
                    {t("composer.sendNow")}
                  </Button>
                )}
                <IconButton label={t("composer.unqueue")} onClick={() => action.run(() => remove(message.id))}>
                  <X />
                </IconButton>
              </li>
            ))}
          </ul>
        </div>
      )}
    </>
  );
}
