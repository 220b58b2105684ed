import { Menu } from "@base-ui/react/menu";
import { GitFork } from "lucide-react";
import type { ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import type { ForkRequest } from "../../../protocol/library.ts";
import type { Message } from "../../../protocol/messages.ts";
import { IconButton } from "../../controls/button.tsx";
import { MenuPopup } from "../../controls/menu-popup.tsx";
import { call } from "../../state/connection/api.ts";
import { conversationPath } from "../../state/navigation.ts";
import type { Action } from "../../state/requests.ts";
import { offerUnsent } from "../../state/unsent.ts";
import { t } from "../../text/translate.ts";

const PLACES = ["before", "at"] as const;

/** Copies the conversation as far as a message into a new one, and opens that. */
export async function fork({ conversationId, id: messageId }: Message, where: ForkRequest["where"]): Promise<void> {
  const { conversation, draft } = await call("forkConversation", {
    params: { conversationId },
    body: { messageId, where, mark: t("conversation.fork.mark") },
  });
  if (draft) offerUnsent(conversation.id, draft.text, draft);
  navigate(conversationPath(conversation));
}

/** For a message of the person's. */
export function ForkMenu({ message, action }: { message: Message; action: Action }): ReactNode {
  return (
    <Menu.Root>
      <Menu.Trigger disabled={action.busy} render={<IconButton label={t("conversation.fork.menu")} />}>
        <GitFork className="size-3.5" />
      </Menu.Trigger>
      <MenuPopup align="end">
        {PLACES.map((where) => (
          <Menu.Item key={where} className="option" onClick={() => action.run(() => fork(message, where))}>
            <span>
              {t(`conversation.fork.${where}`)}
              <span className="block text-faint text-xs">{t(`conversation.fork.${where}Hint`)}</span>
            </span>
          </Menu.Item>
        ))}
      </MenuPopup>
    </Menu.Root>
  );
}
